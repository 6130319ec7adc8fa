/* Profiles: how they are read, what their floor grants, and how they are explained. */
#include "scenario.h"

/* clang-format off */
static const struct scenario scenarios[] = {
    {"errors_name_the_place_and_the_nearest_key",
     "check() { profile \"$1\"; \"$AS\" profile check ../p.json 2>&1 | sed 's/.*p.json://'; }\n"
     "check \"{\n"
     "  'filesystem': {'alow': []}}\"\n"
     "check \"{'meta': {}, 'meta': {}}\"\n"
     "check \"{'network': {'open_port': [70000]}}\"\n"
     "check \"{'network': {'allow_all': 'yes'}}\"\n"
     "check \"{'packs': ['a']}\"\n"
     "check \"{'groups': {'include': ['node_runtim']}}\"\n"
     "check \"{'filesystem': {'read': ['\\$WORKDRI']}}\"\n"
     "check \"{'a' 1}\"\n"
     "check \"[]\"\n",
     "2:18: filesystem.alow: unknown key; did you mean \"allow\"?\n"
     "1:14: meta: duplicate key; the first is on line 1\n"
     "1:28: network.open_port: must be from 0 to 65535\n"
     "1:14: network.allow_all: expected true or false\n"
     "1:2: packs: agent-sandbox does not enforce this key of nono's\n"
     "1:25: groups.include: unknown group \"node_runtim\"; did you mean \"node_runtime\"?\n"
     "1:26: filesystem.read: unknown variable $WORKDRI; did you mean \"WORKDIR\"?\n"
     "1:6: expected : after the key\n1:1: expected an object\n"},

    {"a_file_as_editors_save_it_loads_like_a_clean_one",
     "digest() { printf \"$1\" >../p.json; \"$AS\" profile check --json ../p.json; }\n"
     "clean=$(digest '{\"filesystem\":{\"read\":[\"/srv\"]}}')\n"
     "[ \"$(digest '\\xef\\xbb\\xbf// a\\r\\n{/* b */\"filesystem\":{\"read\":[\"\\\\/srv\",],},}\\r\\n// c')\" = \\\n"
     "  \"$clean\" ] && echo same\n"
     "[ \"$(digest '{\"filesystem\":{\"allow\":[\"/srv\"]}}')\" != \"$clean\" ] && echo other\n"
     "says UTF-8 digest '\\xff\\xfe{\\0}\\0'; says 'ends where' digest ''\n"
     "says 'limit of 32' digest \"$(printf '[%.0s' {1..99})\"; says '1 MiB' digest '%2000000s'\n",
     "same\nother\n125\n125\n125\n125\n"},

    {"default_grants_no_workdir_but_jobs_start_there",
     "touch f; profile '{}'; run 'pwd' | cmp - <(pwd); try 'cat f'; try 'touch /tmp/x'\n"
     "profile \"{'workdir': {'access': 'read'}}\"; try 'cat f'; try 'touch f'\n",
     "no\nyes\nyes\nno\n"},

    {"each_list_grants_its_access",
     "mkdir ../r ../w ../a; for f in r/f w/f a/f rf wf af other; do echo x >../$f; done\n"
     "profile \"{'filesystem': {'read': ['../r'], 'write': ['../w'], 'allow': ['../a'],\n"
     "  'read_file': ['../rf', '../missing'], 'write_file': ['../wf'], 'allow_file': ['../af']}}\"\n"
     "for f in r/f w/f a/f rf wf af other; do\n"
     "  echo $f $(try \"cat ../$f\") $(try \"echo y >>../$f\") \\\n"
     "    $(\"$AS\" why --profile ../p.json \"$PWD/../$f\" | grep -oE 'allowed|denied'); done\n",
     "r/f yes no allowed denied\nw/f no yes denied allowed\na/f yes yes allowed allowed\n"
     "rf yes no allowed denied\nwf no yes denied allowed\naf yes yes allowed allowed\n"
     "other no no denied denied\n"},

    {"a_denial_holds_inside_a_grant",
     "mkdir -p keys deep/er; for f in .env keys/k deep/er/a.pem ok; do echo s >$f; done\n"
     "profile \"{'extends': 'workspace', 'filesystem': {'read': ['keys/k'],\n"
     "  'deny': ['\\$WORKDIR/.env', 'keys', '**/*.pem', 'absent']}}\"\n"
     "for line in 'cat .env' 'echo >.env' 'rm .env' 'mv .env e' 'ln .env e' 'cat keys/k' \\\n"
     "  'touch keys/new' 'cat deep/er/a.pem' 'mv deep d' 'chmod 777 .env'; do\n"
     "  try \"$line\"; done | uniq -c | tr -d ' '\n"
     "run 'cat ok; ls -A'\n",
     "10no\ns\n.env\ndeep\nkeys\nok\n"},

    {"a_job_cannot_hide_what_is_denied_from_the_next_sandbox",
     "[ $UID != 0 ] || exit 77\n"
     "mkdir -p keys ~/.config/{gh,pip} ~/.pyenv/versions/3; echo S3CR3T | tee keys/a.pem >~/.config/gh/hosts.yml\n"
     "printf '[a]\\npassword=S3CR3T\\n' | tee ~/.config/pip/pip.conf >~/.pyenv/versions/3/pip.conf\n"
     "pry() { for mode in 0 300 400; do run \"${@:3}\" \"chmod $mode $1\"\n"
     "  run \"${@:3}\" \"chmod 700 $1; cat $1/$2\" 2>&1 || :; chmod 700 $1; done; }\n"
     "{ pry ~/.config gh/hosts.yml --allow ~; pry ~/.config/pip pip.conf --allow ~\n"
     "  pry ~/.pyenv/versions 3/pip.conf --allow ~\n"
     "  for denied in keys/a.pem 'keys/*.pem' '**/*.pem' '*/a.pem'; do\n"
     "    profile \"{'extends': 'workspace', 'filesystem': {'deny': ['$denied']}}\"; pry keys a.pem\n"
     "  done; } >../said; grep -c S3CR3T ../said || :\n"
     "chmod 0 keys; run 'echo works'; chmod 300 .; says 'work is locked' run true; chmod 700 . keys\n",
     "0\nworks\n125\n"},

    {"a_locked_directory_stops_no_revocation",
     "[ $UID != 0 ] || exit 77; mkdir keys ../y; echo S3CR3T >keys/a\n"
     "profile \"{'extends': 'workspace', 'filesystem': {'deny': ['keys/a']}}\"; mv ../p.json ../q.json\n"
     "serve --profile ../q.json; \"$AS\" grant --allow ../y >&3; run 'chmod 0 keys'\n"
     "\"$AS\" revoke --allow ../y >&3; status \"$AS\" held; try 'touch ../y/a'; try 'chmod 700 keys; cat keys/a'\n"
     "unset AGENT_SANDBOX_EXECD_SOCKET; says 'keys is locked' run --profile ../q.json true; chmod 700 keys\n",
     "0\nno\nno\n125\n"},

    {"a_grant_spares_nothing_that_a_locked_link_leads_to",
     "[ $UID != 0 ] || exit 77; mkdir -p keys ../y/keys; echo S3CR3T >real\n"
     "ln -s ../real keys/a.pem; ln -s $PWD/real ../y/keys/a.pem\n"
     "for row in 'keys keys/a.pem' 'keys **/*.pem' '../y/keys ../y/keys/a.pem'; do read keys denied <<<$row\n"
     "  profile \"{'extends': 'workspace', 'filesystem': {'deny': ['$denied']}}\"; mv ../p.json ../q.json\n"
     "  serve --profile ../q.json; \"$AS\" grant --allow ../y >&3; run \"chmod 0 $keys\"\n"
     "  for change in revoke grant; do \"$AS\" $change --allow ../y >&3; try 'cat real'; done\n"
     "  chmod 700 $keys; touch $keys/b; \"$AS\" grant --env A=1 >&3; try \"cat $keys/b\"; kill $!; wait $!\n"
     "done\n",
     "no\nno\nyes\nno\nno\nyes\nno\nno\nyes\n"},

    {"protected_paths_need_bypass_protection",
     "mkdir ~/.ssh; touch ~/.ssh/config ~/.ssh/id\n"
     "profile \"{'filesystem': {'read_file': ['~/.ssh/config']}}\"; says bypass_protection run true\n"
     "profile \"{'filesystem': {'read': ['~'], 'read_file': ['~/.ssh/config'],\n"
     "  'bypass_protection': ['~/.ssh/config']}}\"\n"
     "try 'cat ~/.ssh/config'; try 'cat ~/.ssh/id'\n",
     "125\nyes\nno\n"},

    {"a_link_in_the_workdir_cannot_redirect_a_grant",
     "mkdir ~/private; ln -s ~/private out\n"
     "profile \"{'filesystem': {'allow': ['\\$WORKDIR/out']}}\"; says 'is a link' run true\n",
     "125\n"},

    {"bases_merge_in_order",
     "mkdir -p ~/.config/agent-sandbox/profiles; touch ../a ../b\n"
     "echo '{\"filesystem\": {\"read\": [\"../a\"]}, \"environment\": {\"set_vars\": {\"A\": \"1\", \"B\": \"1\"}}}' \\\n"
     "  >~/.config/agent-sandbox/profiles/base.json\n"
     "echo '{\"extends\": \"base\", \"environment\": {\"set_vars\": {\"B\": \"~/2\"}}}' >../next.json\n"
     "profile \"{'extends': ['base', './next.json'],\n"
     "  'filesystem': {'read': [{'path': '../b', 'when': 'linux'}, {'path': '.', 'when': 'macos'}]}}\"\n"
     "run 'cat ../a ../b && echo $A ${B#$HOME}'\n"
     "echo '{\"extends\": \"./p.json\"}' >../next.json; says 'extend each other' run true\n"
     "echo {} >local.json; profile \"{'extends': 'local'}\"; says 'no profile is named' run true\n",
     "1 /2\n125\n125\n"},

    {"groups_and_git_tokens_expand",
     "mkdir ~/.nvm ~/go; touch ~/.nvm/f ~/go/f; repo ../main\n"
     "git -C ../main worktree add -q ../tree; cd ../tree\n"
     "profile \"{'groups': {'include': ['node_runtime', 'go_runtime', 'git_config'],\n"
     "  'exclude': ['go_runtime']}, 'filesystem': {'read': ['@git:toplevel', '@git:common-dir']}}\"\n"
     "try 'cat ~/.nvm/f ~/.gitconfig'; try 'cat ~/go/f'; run 'git log --format=%s'\n",
     "yes\nno\n1\n"},

    {"variables_pass_by_pattern",
     "export AWS_A=a AWS_TOKEN=t TERM=x\n"
     "profile \"{'environment': {'allow_vars': ['PATH', 'A*'], 'deny_vars': ['*_TOKEN']}}\"\n"
     "run 'echo \"$AWS_A,$AWS_TOKEN\"; env | grep -c ^TERM' || :\n"
     "run --allow-domain example.com 'echo $https_proxy $no_proxy'\n",
     "a,\n0\nhttp://127.0.0.1:3128 localhost,127.0.0.1,::1,0.0.0.0\n"},

    {"contradictory_networks_are_refused",
     "for network in \"'allow_all': true, 'allow_domain': ['a.example']\" \\\n"
     "  \"'block': true, 'allow_all': true\" \"'tcp_connect_ports': [1], 'open_port': [2]\" \\\n"
     "  \"'allow_domain': ['https://a.example/']\"; do\n"
     "  profile \"{'network': {$network}}\"; says network run true; done\n",
     "125\n125\n125\n125\n"},

    {"tcp_connect_ports_reaches_only_those_ports",
     "need python3; \"$AS\" doctor | grep -q 'yes.*TCP ports' || exit 77\n"
     "python3 -c 'import socket, time\n"
     "servers = [socket.create_server((\"127.0.0.1\", 0)) for _ in range(2)]\n"
     "print(*(s.getsockname()[1] for s in servers), flush=True); time.sleep(600)' >../ports 3>&- 2>&1 &\n"
     "until read -r open closed <../ports; do sleep .02; done\n"
     "profile \"{'network': {'tcp_connect_ports': [$open]}}\"\n"
     "python() { try -- python3 -c \"from socket import *; $1\"; }\n"
     "python \"create_connection(('127.0.0.1', $open))\"\n"
     "python \"create_connection(('127.0.0.1', $closed))\"\n"
     "python \"socket().sendto(b'x', MSG_FASTOPEN, ('127.0.0.1', $closed))\"\n"
     "python \"socket(type=SOCK_DGRAM)\"; python \"socket(proto=262)\"\n"
     "for port in 53 54; do status \"$AS\" why --profile ../p.json 127.0.0.1:$port; done\n",
     "yes\nno\nno\nno\nno\n0\n1\n"},

    {"why_names_the_rule_or_the_cure",
     "repo; touch ~/f; ln -s ~/new dangling\n"
     "says 'workspace: the workdir' \"$AS\" why ./new; says \"--read '$HOME/f'\" \"$AS\" why ~/f\n"
     "says \"$HOME/new: denied\" \"$AS\" why dangling\n"
     "says 'hooks/x: guarded' \"$AS\" why .git/hooks/x\n"
     "says 'write '\"$PWD\"'/.git/config: guarded' \"$AS\" why .git/config\n"
     "says 'write '\"$PWD\"'/.mcp.json: guarded' \"$AS\" why .mcp.json\n"
     "mkdir -p app/.claude; git init -q --bare b; for f in app/.claude/settings.json b/config; do\n"
     "  says \"$f: guarded\" \"$AS\" why $f; done\n"
     "says '--allow /tmp' \"$AS\" why /tmp/x\n"
     "says '--allow-domain a.example.com' \"$AS\" why https://user@a.example.com/x\n"
     "\"$AS\" why a.example.com:443 --allow-domain '*.example.com' --json\n",
     "0\n1\n1\n0\n0\n0\n0\n0\n1\n1\n"
     "[{\"kind\":\"domain\",\"subject\":\"a.example.com:443\",\"allowed\":true,\"guarded\":false,\"partial\":false,\"policy\":\"floor\",\"reason\":\"allow_domain *.example.com\"}]\n"},

    {"explaining_changes_nothing_and_gives_json",
     "need python3; repo\n"
     "for words in 'profile show' 'profile check' doctor 'why .' 'check ls'; do\n"
     "  \"$AS\" $words --json | python3 -m json.tool >/dev/null; done; ls -A ~\n"
     "first=$(\"$AS\" profile check --json); mkdir sub; cd sub\n"
     "[ \"$(TERM=other \"$AS\" profile check --json)\" = \"$first\" ] && echo same digest\n",
     ".gitconfig\nsame digest\n"},

    {"check_lists_commands_with_verdicts",
     "profile \"{'command_policies': {'commands': {'git': {'from': {'session': {'sandbox': {},\n"
     "  'invocation_policy': {'default': 'allow',\n"
     "    'deny': [{'argv': {'prefix': ['push']}, 'reason': 'no pushing'}]}}}}}}}\"\n"
     "check() { \"$AS\" check --profile ../p.json \"$1\"; }\n"
     "check 'git $x | $y; touch ran $(git push)' | sed 's|/usr||' || :\n"
     "status check 'git push'; status check 'git log'; status check 'if'; ls\n",
     "1:1: git $x\n    open (git): its arguments take an expansion\n1:10: $y\n"
     "    open (unknown): its name takes an expansion\n1:14: touch ran $(git push)\n"
     "    allowed (floor): /bin/touch runs with the floor's grants\n1:26: git push\n"
     "    denied (git): no pushing\n126\n0\n2\n"},

    {"a_denied_directory_does_not_pass_for_an_empty_one",
     "[ $UID != 0 ] || ! run 'stat /proc/1/fdinfo/0' >&3 || exit 77 # root can look on this kernel\n"
     "repo; mkdir keys; echo k >keys/k; git add -A; git commit -qm 2\n"
     "profile \"{'extends': 'workspace', 'filesystem': {'deny': ['keys']}}\"\n"
     "says 'Permission denied' run 'ls keys'; says 'Permission denied' run 'cat keys/k'\n"
     "run 'touch new; git add -A; git commit -qam 3' 2>&3; git ls-tree -r --name-only HEAD\n",
     "2\n1\nkeys/k\nnew\n"},
};
/* clang-format on */

int main(int argc, char **argv)
{
    return scenarios_run(scenarios, COUNT_OF(scenarios), argc, argv);
}
