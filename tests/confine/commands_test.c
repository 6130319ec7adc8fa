/* Policy-controlled commands: their grants, their chains and their argument rules. */
#include "scenario.h"

/* clang-format off */
static const struct scenario scenarios[] = {
    {"only_the_command_has_its_grants",
     "mkdir ../other; profile \"{'extends': 'workspace', 'command_policies': {'commands': {\n"
     "  'git': {'from': {'session': {'sandbox': {'fs_write': ['../other']}}}}}}}\"\n"
     "try 'git --version; touch ../other/x'; try \"git init -q $PWD/../other/r\"; ls ../other\n"
     "touch f; try \"git hash-object $PWD/f\"\n",
     "no\nyes\nr\nno\n"},

    {"a_refusal_is_the_same_however_the_command_is_reached",
     "profile \"{'extends': 'workspace', 'command_policies': {'commands': {'git': {'from': {\n"
     "  'session': {'sandbox': {}, 'invocation_policy': {'default': 'allow', 'deny': [\n"
     "    {'argv': {'contains': ['push', '--force']}, 'reason': 'use a lease'}]}}}}}}}\"\n"
     "for line in 'git push --force' \"sh -c 'git push --force'\" 'git -C . push origin --force' \\\n"
     "  'ln -s /usr/bin/git git-push; ./git-push --force' 'env /bin/git push --force'; do\n"
     "  says 'use a lease' run \"$line\"; done | uniq -c | tr -d ' '\n"
     "says 'use a lease' run 'echo push --force | xargs /usr/bin/git' | grep -c '^12[36]$'\n"
     "says 'use a lease' \"$AS\" why --profile ../p.json -- git push --force\n",
     "5126\n1\n1\n"},

    {"rules_match_arguments_and_variables",
     "profile \"{'command_policies': {'commands': {'basename': {'from': {'session': {'sandbox': {},\n"
     "  'invocation_policy': {'deny': [{'env': {'MODE': {'one_of': ['a', 'b']}}}], 'allow': [\n"
     "    {'argv': {'exact': ['e']}}, {'argv': {'prefix': ['-a', 'p']}},\n"
     "    {'argv': {'contains': ['c', 'd']}}]}}}}}}}\"\n"
     "run 'for a in e \"e e\" \"-a p q\" \"-a q p\" \"-a c d\" \"-a c x d\"; do\n"
     "  basename $a >/dev/null; echo $?; done; MODE=b basename e; echo $?' 2>/dev/null\n",
     "0\n126\n0\n126\n0\n126\n126\n"},

    {"chains_follow_can_use_and_from",
     "echo secret >../s; profile \"{'command_policies': {'commands': {\n"
     "  'env': {'can_use': ['head', 'tac'], 'sandbox': {}}, 'nice': {'sandbox': {}}, 'tac': {},\n"
     "  'head': {'from': {'session': 'deny', 'env': {'fs_read_file': ['../s']}, 'nice': {}}}}}}\"\n"
     "run \"env head $PWD/../s\"; says 'is \"deny\"' run 'head ../s'; says can_use run 'nice head'\n"
     "says 'no from.env' run 'env tac'; says 'no from.session' run tac; run 'env env env head -c0'\n"
     "status \"$AS\" why --profile ../p.json --from env -- head\n",
     "secret\n126\n126\n126\n126\n0\n"},

    {"a_command_executes_only_itself_and_its_exec_paths",
     "profile \"{'command_policies': {'commands': {'env': {'sandbox': {'exec_paths': ['/bin/echo']}}}}}\"\n"
     "run 'env echo yes'; status run 'env uname'\n"
     "status \"$AS\" why --profile ../p.json --from env -- uname\n",
     "yes\n126\n1\n"},

    {"a_script_outside_the_floor_can_be_a_command",
     "mkdir ~/bin; printf '#!/usr/bin/env sh\\necho \"$@\" $KEY\\n' >~/bin/tool; chmod +x ~/bin/tool\n"
     "PATH=~/bin:$PATH; profile \"{'command_policies': {'commands': {'tool': {'sandbox': {\n"
     "  'argv_prepend': ['first'], 'environment': {'set_vars': {'KEY': 'k'}}}}}}}\"\n"
     "run 'tool second'; try 'grep -q ^echo ~/bin/tool'\n",
     "first second k\nno\n"},

    {"a_name_reaches_its_command_whatever_is_on_the_path",
     "mkdir ../bin; cp /bin/cat ../bin/one; cp /bin/echo ../bin/two; echo secret >../s\n"
     "profile \"{'command_policies': {'executable_dirs': ['../bin'], 'commands': {\n"
     "  'one': {'sandbox': {'fs_read_file': ['../s']}}, 'env': {'can_use': ['uname'], 'sandbox': {}},\n"
     "  'uname': {'executable': '../bin/two', 'from': {'session': 'deny', 'env': {}}}}}}\"\n"
     "run 'one ../s; echo ../s | xargs one; env uname pinned'; status run uname\n"
     "status \"$AS\" why --profile ../p.json -- uname\n",
     "secret\nsecret\npinned\n126\n1\n"},

    {"the_loader_cannot_be_steered",
     "profile \"{'command_policies': {'commands': {'printenv': {'sandbox': {\n"
     "  'environment': {'allow_vars': ['*', 'LD_PRELOAD', 'NODE_PATH']}}}}}}\"\n"
     "run 'LD_PRELOAD=x LD_AUDIT=x GCONV_PATH=x BASH_ENV=x NODE_PATH=x A=x printenv' | grep =x$ | sort\n",
     "A=x\nNODE_PATH=x\n"},

    {"the_floor_cannot_look_into_a_command",
     "profile \"{'command_policies': {'commands': {'sleep': {'sandbox': {\n"
     "  'environment': {'set_vars': {'KEY': 'hidden'}}}}}}}\"\n"
     "run 'env sleep 600 & until pid=$(pgrep -x -P $PPID sleep); do :; done\n"
     "  for f in environ mem maps root/etc/passwd; do head -c1 /proc/$pid/$f || echo no; done\n"
     "  cat /proc/*/environ | grep -c hidden; kill $pid' 2>/dev/null\n",
     "no\nno\nno\nno\n0\n"},

    {"a_writable_executable_is_refused",
     "cp /bin/true tool; mkdir ~/bin; ln -s \"$PWD/tool\" ~/bin/tool; PATH=~/bin:$PATH\n"
     "profile \"{'extends': 'workspace', 'command_policies': {'commands': {'tool': {'sandbox': {}}}}}\"\n"
     "says 'could overwrite' run true\n"
     "profile \"{'extends': 'workspace', 'command_policies': {'commands': {'tool': {'sandbox': {},\n"
     "  'executable': '\\$WORKDIR/tool', 'allow_writable_executable': true}}}}\"; try tool\n"
     "profile \"{'command_policies': {'commands': {'t': {'executable': '/no/such'}}}}\"\n"
     "says 'not the path of an executable' run true\n",
     "125\nyes\n125\n"},

    {"only_the_command_reaches_its_credential",
     "need python3; serve_socket \"$PWD/agent\"\n"
     "printf '#!/usr/bin/python3\\n%s\\n' \"import os, sys; sys.argv += [os.environ['SOCK']]; $CONNECT\" \\\n"
     "  >../client; chmod +x ../client\n"
     "profile \"{'extends': 'workspace', 'command_policies': {'credentials': {'agent': {\n"
     "  'type': 'local-socket', 'path': '\\$AGENT', 'env_var': 'SOCK'}}, 'commands': {\n"
     "  'client': {'executable': '../client', 'sandbox': {'use_credentials': ['agent']}}}}}\"\n"
     "says 'AGENT is not set' run ../client\n"
     "export AGENT=$PWD/agent; try ../client; try -- python3 -c \"$CONNECT\" agent\n",
     "126\nyes\nno\n"},

    {"denials_and_protections_bind_commands",
     "repo; echo s >.env; profile \"{'filesystem': {'allow': ['.'], 'deny': ['.env']},\n"
     "  'command_policies': {'commands': {'tee': {'sandbox': {'fs_write': ['.']}},\n"
     "    'cat': {'sandbox': {'fs_read_file': ['.env']}}}}}\"\n"
     "try 'tee .env'; says held run 'tee .git/hooks/x'; run 'cat .env'\n"
     "says held run 'echo \"[alias]a=!x\" | tee -a .git/config'\n",
     "no\n0\ns\n0\n"},

    {"a_command_runs_behind_bubblewrap",
     "need bwrap; touch ../hidden; profile \"{'command_policies': {'commands': {'ls': {\n"
     "  'wrapper': ['bwrap', '--dev-bind', '/', '/', '--tmpfs', '/etc', '--'], 'sandbox': {}}}}}\"\n"
     "run 'ls -A /etc; ls -d /usr'; try \"ls $PWD/../hidden\"\n",
     "/usr\nno\n"},

    {"a_wrapped_command_cannot_look_into_the_floor",
     "profile \"{'command_policies': {'commands': {'cat': {'wrapper': ['nice'], 'sandbox': {}}}}}\"\n"
     "try 'cat /proc/self/environ'; try 'sleep 600 & cat /proc/$!/environ; s=$?; kill $!; exit $s'\n",
     "yes\nno\n"},

    {"pacing_applies_to_wrapped_commands_unless_told_otherwise",
     "paced() { profile \"{'command_policies': {$1 'commands': {'ls': {'sandbox': {}},\n"
     "  'cat': {'wrapper': ['nice'], 'sandbox': {}}}}}\"\n"
     "  echo $(\"$AS\" profile show ../p.json | sed -n 's/.*launch_[a-z_]*: //p'); }\n"
     "paced; paced \"'launch_pacing': false,\"\n"
     "paced \"'launch_pacing': {'burst': 2, 'applies_to': 'all'},\"\n",
     "4 500\n\n2 500 2 500\n"},

    {"arguments_may_lead_from_the_workdir_to_a_grant",
     "echo s >../s; touch f; profile \"{'extends': 'workspace', 'command_policies': {'commands': {\n"
     "  'cat': {'sandbox': {'fs_read_file': ['../s']}}}}}\"\n"
     "run 'cat ../s'; try 'cat f'\n",
     "s\nno\n"},

    {"mistakes_in_command_policies_are_named",
     "bad() { profile \"{'command_policies': {'commands': {'ls': $2}}}\"; says \"$1\" run true; }\n"
     "bad 'did you mean \"ls\"' \"{'can_use': ['lss']}\"\n"
     "bad 'from.session' \"{'sandbox': {}, 'from': {'session': 'deny'}}\"\n"
     "bad 'has no \"key\"' \"{'sandbox': {'use_credentials': ['key']}}\"\n"
     "bad 'no cgroup is made' \"{'sandbox': {'resources': {'backend': 'cgroup'}}}\"\n"
     "bad 'did you mean \"sandbox\"' \"{'from': {'session': {'sandbx': {}}}}\"\n"
     "bad '\"maybe\" is not' \"{'from': {'session': {'sandbox': {},\n"
     "  'invocation_policy': {'default': 'maybe'}}}}\"\n",
     "125\n125\n125\n125\n125\n125\n"},
};
/* clang-format on */

int main(int argc, char **argv)
{
    return scenarios_run(scenarios, COUNT_OF(scenarios), argc, argv);
}
