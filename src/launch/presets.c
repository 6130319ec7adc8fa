/* Agents' profiles, with ' for ". doc/launch.md gives the keys. */
#include "profile.h"

const char launch_base_profile[] =
    "{'environment': {'allow_vars': ['*'],"
    "  'deny_vars': ['TMPDIR', 'TMP', 'TEMP', 'XDG_RUNTIME_DIR', 'DISPLAY', 'WAYLAND_DISPLAY',"
    "                'SSH_AUTH_SOCK', 'DBUS_SESSION_BUS_ADDRESS', 'TMUX', 'TMUX_PANE']}}";

const struct launch_preset launch_presets[] = {
    {"claude",
     "{'environment': {'set_vars': {'DISABLE_AUTOUPDATER': '1'}},"
     " 'agent': {"
     "  'state': '~/.claude', 'state_variable': 'CLAUDE_CONFIG_DIR',"
     "  'writes': ['.credentials.json', '*.lock', '.last-*', '*-cache.json', 'cache', 'debug',"
     "             'file-history', 'history.jsonl', 'paste-cache', 'plans', 'projects', 'statsig',"
     "             'tasks', 'telemetry', 'todos', 'agent-memory', 'image-cache', 'usage-data'],"
     "  'settings': ['settings.json', 'CLAUDE.md', 'agents/', 'commands/', 'daemon/', 'hooks/',"
     "               'jobs/', 'output-styles/', 'plugins/', 'rm-guard/', 'rules/', 'skills/',"
     "               'workflows/'],"
     "  'absent': ['.claude.json', '.config.json', 'settings.local.json', 'remote-settings.json'],"
     "  'scratch': ['backups', 'session-env', 'sessions', 'shell-snapshots'],"
     "  'own': ['~/.claude.json']}}"},
    /* Its own sandbox cannot start inside ours. */
    {"codex",
     "{'agent': {"
     "  'state': '~/.codex', 'state_variable': 'CODEX_HOME',"
     "  'writes': ['auth.json', '*.jsonl', '*.sqlite*', '*_cache.json', 'archived_sessions',"
     "             'cache', 'installation_id', 'log', 'memories', 'sessions', 'version.json'],"
     "  'settings': ['config.toml', 'hooks.json', '.env', 'plugins/', 'prompts/', 'rules/',"
     "               'skills/'],"
     "  'scratch': ['.tmp', 'tmp', 'shell_snapshots'],"
     "  'shells': ['bash', 'dash', 'sh', 'zsh'],"
     "  'args': ['--sandbox', 'danger-full-access']}}"},
    {"gemini",
     "{'agent': {"
     "  'state': '~/.gemini',"
     "  'writes': ['oauth_creds.json', 'google_accounts.json', '*oauth-tokens*.json', '*.lock',"
     "             'history', 'installation_id', 'projects.json', 'state.json', 'tmp'],"
     "  'settings': ['settings.json', 'trustedFolders.json', 'agents/', 'commands/',"
     "               'extensions/', 'policies/', 'skills/'],"
     "  'absent': ['.env'],"
     "  'shells': ['bash']}}"},
    {0},
};
