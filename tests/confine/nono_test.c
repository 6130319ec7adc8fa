/* Profiles that were written for nono: what loads, and that it grants no more than it does there.
 */
#include "scenario.h"

/* clang-format off */
static const struct scenario scenarios[] = {
    {"what_asks_for_nothing_changes_nothing",
     "digest() { profile \"{'dialect': 'nono', $1}\"; \"$AS\" profile check --json ../p.json; }\n"
     "plain=$(digest)\n"
     "for keys in \"'env_credentials': {}, 'packs': [], 'session_hooks': {'before': null}\" \\\n"
     "  \"'network': {'block': false, 'credentials': [], 'upstream_proxy': null, 'open_port': [0]}\" \\\n"
     "  \"'commands': {'deny': []}, 'linux': {'af_unix_mediation': 'off'}, 'allow_gpu': true\" \\\n"
     "  \"'platform_overrides': {'macos': {'filesystem': {'allow': ['/']}}}\" \\\n"
     "  \"'filesystem': {'allow': [{'path': '/', 'when': 'macos:>=15'}], 'unix_socket_dir': []}\" \\\n"
     "  \"'groups': {'include': ['vscode_macos', 'deny_credentials', 'linux_runtime_state']}\"; do\n"
     "  [ \"$(digest \"$keys\")\" = \"$plain\" ] && echo same; done | uniq -c | tr -d ' '\n",
     "6same\n"},

    {"what_cannot_be_enforced_is_refused_by_name",
     "refused() { profile \"{$2}\"; says \"$1\" run true; }\n"
     "refused session_hooks \"'session_hooks': {'before': {'script': '/x'}}\"\n"
     "refused commands.deny \"'commands': {'deny': ['rm']}\"\n"
     "refused af_unix_mediation \"'linux': {'af_unix_mediation': 'pathname'}\"\n"
     "refused endpoints \"'network': {'allow_domain': [{'domain': 'a.example', 'endpoints': [{}]}]}\"\n"
     "refused 'left out' \"'groups': {'exclude': ['system_read_linux_core']}\"\n"
     "refused linux:fedora \"'filesystem': {'deny': [{'path': 'a', 'when': 'linux:fedora'}]}\"\n"
     "refused 'unknown key' \"'security': {'signal_mod': null}\"\n"
     "refused 'only the proxy' \"'network': {'allow_all': true, 'deny_domain': ['a.example']}\"\n",
     "125\n125\n125\n125\n125\n125\n125\n125\n"},

    {"the_dialect_decides_how_wide_the_defaults_are",
     "repo; mkdir sub ~/.volta ~/.config ~/.config/op; cd sub; export PYTHONPATH=/x\n"
     "for keys in '' \"'meta': {'name': 'a'},\" \"'undo': {},\" \"'dialect': 'nono',\" \\\n"
     "  \"'undo': {}, 'dialect': 'agent-sandbox',\"; do\n"
     "  profile \"{$keys 'workdir': {'access': 'readwrite'}, 'groups': {'include': ['node_runtime']},\n"
     "    'filesystem': {'read': ['~/.config']}, 'environment': {'allow_vars': ['*']}}\"\n"
     "  echo $(for line in 'touch f' 'touch ../f' 'cat /etc/passwd' 'ls ~/.volta' 'ls ~/.config/op/.' \\\n"
     "    'printenv PYTHONPATH'; do try \"$line\"; done); done\n",
     "yes yes yes yes yes yes\nyes yes yes yes yes yes\nyes no no no no no\nyes no no no no no\n"
     "yes yes yes yes yes yes\n"},

    {"bases_groups_and_older_keys_grant",
     "mkdir -p ~/go ~/.cache/go-build ~/.bun ~/.config/nono/packages ../r ../l; touch ../r/no\n"
     "profile \"{'extends': 'go-dev', 'workdir': {'access': 'none'},\n"
     "  'security': {'groups': ['bun_runtime']}, 'filesystem': {'read': ['\\$NONO_PACKAGES']},\n"
     "  'policy': {'add_allow_read': ['../r'], 'add_deny_access': ['../r/no']},\n"
     "  'platform_overrides': {'linux': {'policy': {'add_allow_readwrite': ['../l']}}}}\"\n"
     "try 'ls ~/go ~/.bun ~/.config/nono/packages ../r && touch f ~/.cache/go-build/f ../l/f'\n"
     "try 'cat ../r/no'; try 'touch ~/go/f'\n"
     "mkdir ~/.config/nono/profiles; echo '{\"extends\": \"claude\"}' >~/.config/nono/profiles/claude.json\n"
     "for base in claude nolabs-ai/codex; do profile \"{'extends': '$base'}\"; try 'touch f'; done\n",
     "yes\nno\nno\nyes\nyes\n"},

    {"a_protected_path_stays_closed_with_a_note",
     "mkdir -p ~/.config/gh; touch ~/.config/gh/hosts.yml\n"
     "profile \"{'dialect': 'nono', 'filesystem': {'read': ['~/.config/gh']}}\"\n"
     "says 'stays closed' run 'cat ~/.config/gh/hosts.yml'\n",
     "1\n"},

    {"a_profile_cannot_lift_its_bases_restrictions",
     "over() { profile \"{$1}\"; mv ../p.json ../base.json\n"
     "  for dialect in nono agent-sandbox; do\n"
     "    profile \"{'extends': './base.json', 'dialect': '$dialect', $2}\"; try \"$3\"; done; }\n"
     "over \"'network': {'block': true}\" \"'network': {'block': false, 'allow_domain': ['a.example']}\" :\n"
     "edge() { echo \"'command_policies': {'commands': {'uname': {'from': {'session': $1}}}}\"; }\n"
     "over \"$(edge \"'deny'\")\" \"$(edge '{}')\" uname\n"
     "over \"$(edge \"{'sandbox': {}, 'invocation_policy': {}}\")\" \\\n"
     "  \"$(edge \"{'sandbox': {}, 'invocation_policy': {'default': 'allow'}}\")\" uname\n",
     "fault\nyes\nno\nyes\nno\nyes\n"},

    {"why_knows_the_denied_hosts",
     "profile \"{'dialect': 'nono', 'network': {'proxy_allow': ['*.example', '169.254.0.0/16'],\n"
     "  'deny_domain': ['*.ads.example']}}\"\n"
     "why() { says \"$1\" \"$AS\" why --profile ../p.json \"https://$2\"; }\n"
     "why allowed ads.example; why 'deny_domain *.ads.example' X.Ads.example.\n"
     "why deny_domain 169.254.1.1\n",
     "0\n1\n1\n"},
};
/* clang-format on */

int main(int argc, char **argv)
{
    return scenarios_run(scenarios, COUNT_OF(scenarios), argc, argv);
}
