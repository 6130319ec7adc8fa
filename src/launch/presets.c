/* Agents' profiles, with ' for ". doc/launch.md gives the keys. */
#include "profile.h"

/* Without a runtime directory, sockets would go in the /tmp that commands share. */
const char launch_base_profile[] =
    "{'environment': {'allow_vars': ['*'],"
    "  'deny_vars': ['TMPDIR', 'TMP', 'TEMP', 'DISPLAY', 'WAYLAND_DISPLAY',"
    "                'SSH_AUTH_SOCK', 'DBUS_SESSION_BUS_ADDRESS', 'TMUX', 'TMUX_PANE'],"
    "  'set_vars': {'XDG_RUNTIME_DIR': '" AGENT_OWN_PATH "'}}}";

const struct launch_preset launch_presets[] = {
    {"claude",
     "{'environment': {'set_vars': {'DISABLE_AUTOUPDATER': '1'}},"
     " 'agent': {"
     "  'state': '~/.claude', 'state_variable': 'CLAUDE_CONFIG_DIR',"
     "  'writes': ['.credentials.json', '*.lock', '.last-*', '*-cache.json', 'cache', 'debug',"
     "             'file-history', 'history.jsonl', 'paste-cache', 'plans', 'projects', 'statsig',"
     "             'tasks', 'telemetry', 'todos', 'agent-memory', 'image-cache', 'usage-data'],"
     "  'settings': ['settings.json', 'CLAUDE.md', 'agents/', 'commands/', 'hooks/', 'local/',"
     "               'output-styles/', 'plugins/', 'rm-guard/', 'rules/', 'skills/',"
     "               'workflows/'],"
     "  'absent': ['.claude.json', '.config.json', 'settings.local.json', 'remote-settings.json'],"
     "  'scratch': ['backups', 'daemon', 'jobs', 'session-env', 'sessions', 'shell-snapshots'],"
     "  'own': ['~/.claude.json']}}"},
    /* Its own sandbox cannot start inside ours, and its server would listen in /tmp. */
    {"codex",
     "{'agent': {"
     "  'state': '~/.codex', 'state_variable': 'CODEX_HOME',"
     "  'writes': ['auth.json', '*.jsonl', '*.sqlite*', '*_cache.json', '*-locks', 'cache', 'log',"
     "             'archived_sessions', 'installation_id', 'memories', 'sessions', 'version.json'],"
     "  'settings': ['config.toml', 'hooks.json', '.env', 'AGENTS.md', 'packages/', 'plugins/',"
     "               'prompts/', 'rules/', 'skills/'],"
     "  'scratch': ['.tmp', 'app-server-control', 'app-server-daemon', 'shell_snapshots', 'tmp'],"
     "  'shells': ['bash', 'dash', 'sh', 'zsh'],"
     "  'args': ['--no-daemon', '--sandbox', 'danger-full-access']}}"},
    {"gemini",
     "{'agent': {"
     "  'state': '~/.gemini',"
     "  'writes': ['oauth_creds.json', 'google_accounts.json', '*oauth-tokens*.json', '*.lock',"
     "             'history', 'installation_id', 'projects.json', 'state.json', 'tmp'],"
     "  'settings': ['settings.json', 'trustedFolders.json', 'GEMINI.md', 'agents/',"
     "               'commands/',"
     "               'extensions/', 'policies/', 'skills/'],"
     "  'absent': ['.env'],"
     "  'shells': ['bash']}}"},
    {0},
};
