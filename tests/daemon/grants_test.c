/* Grants to a running daemon, saved grants, and the questions that a daemon puts to its user. */
#include "../confine/scenario.h"

/* $P and $Q are free ports, and the host serves ../site on $Q. `asking` starts a daemon whose
 * questions go to ../asked, and get the answer that is in ../answer once that exists. */
#define PRELUDE                                                                                    \
    "export XDG_RUNTIME_DIR=$PWD/../run; mkdir -m 700 ../run; mkdir ../data ../site\n"             \
    "echo kept >../data/f; echo page >../site/index.html; D=$(realpath ../data)\n"                 \
    "trap '\"$AS\" down --force 2>/dev/null || :; kill $(jobs -p) 2>/dev/null || :' EXIT\n"        \
    "as() { \"$AS\" \"$@\"; }; x() { as exec --cwd \"$PWD\" \"$@\"; }\n"                           \
    "up() { export AGENT_SANDBOX_EXECD_SOCKET=$(as up \"$@\"); }\n"                                \
    "until_() { for _ in {1..5000}; do \"$@\" >/dev/null 2>&1 && return; sleep .02; done; "        \
    "\"$@\"; }\n"                                                                                  \
    "ports() { read -r P Q < <(python3 -c 'import random, socket\n"                                \
    "def free(p):\n"                                                                               \
    "  with socket.socket() as s: return s.connect_ex((\"127.0.0.1\", p))\n"                       \
    "print(*[p for p in random.sample(range(20000, 32000), 20) if free(p)][:2])'); }\n"            \
    "site() { ports; python3 -m http.server -b 127.0.0.1 -d ../site $Q >/dev/null 2>&1 3>&- &\n"   \
    "  until_ curl -fs --noproxy '*' 127.0.0.1:$Q; }\n"                                            \
    "asking() { S=$PWD/../d.sock; python3 -c 'import os, select, socket, subprocess, sys\n"        \
    "ours, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)\n"                               \
    "subprocess.Popen([*sys.argv[1:], \"--ask-fd\", str(theirs.fileno())],\n"                      \
    "  pass_fds=[theirs.fileno()]); theirs.close()\n"                                              \
    "while (got := socket.recv_fds(ours, 65536, 1))[1]:\n"                                         \
    "  open(\"../asked\", \"ab\", 0).write(got[0][4:] + b\"\\n\"); fd = got[1][0]\n"               \
    "  while not os.path.exists(\"../answer\") and not select.select([fd], [], [], .02)[0]: "      \
    "pass\n"                                                                                       \
    "  try: os.write(fd, open(\"../answer\", \"rb\").read(1))\n"                                   \
    "  except OSError: open(\"../withdrawn\", \"w\")\n"                                            \
    "  os.close(fd)' \"$AS\" serve --socket $S \"$@\" >/dev/null 2>&1 3>&- &\n"                    \
    "  export AGENT_SANDBOX_EXECD_SOCKET=$S; until_ as jobs; }\n"                                  \
    "say() { echo $1 >../answer~; mv ../answer~ ../answer; }\n"                                    \
    "agent() { env -u AGENT_SANDBOX_EXECD_SOCKET \"$AS\" exec --allow \"$(realpath $S)\" -- \\\n"  \
    "  env AGENT_SANDBOX_EXECD_SOCKET=\"$(realpath $S)\" \"$AS\" \"$@\"; }\n"

#define APPROVALS                                                                                  \
    "profile \"{'extends': 'workspace', 'command_policies': {'commands': {'basename': {'from': "   \
    "{\n"                                                                                          \
    "  'session': {'sandbox': {}, 'invocation_policy': {'default': 'approve',\n"                   \
    "    'deny': [{'argv': {'prefix': ['no']}}], 'allow': [{'argv': {'prefix': ['-a']}}],\n"       \
    "    'approve': [{'argv': {'contains': ['-a', 'b']}, 'reason': 'look'},\n"                     \
    "      {'argv': {'exact': ['slow']}, 'timeout_secs': 1}]}}}}}}}\"\n"

/* clang-format off */
static const struct scenario scenarios[] = {
    {"a_path_is_granted_to_later_jobs_and_sessions_and_revoked", PRELUDE
     "up --audit ../audit; x --session s 'V=mine'\n"
     "says \"allow it with agent-sandbox grant --read '$D/f'\" x \"cat $D/f\"\n"
     "(unset AGENT_SANDBOX_EXECD_SOCKET; as grant --read ../data)\n"
     "x --session s \"cat $D/f; echo \\$V\"; status x \"touch $D/g\"; status as why $D/f\n"
     "as grant --allow $D; x --ephemeral \"rm $D/f\"; x \"mv $D/f $D/g\"; cp $D/g $D/f\n"
     "as grant --list | sed \"s|$PWD/..|.|; s|$D|D|\"\n"
     "as revoke --read $D --allow $D; status x --session s \"cat $D/f\"; as grant --list\n"
     "says 'not among the grants' as revoke --read $D\n"
     "grep -o '\"event\":\"\\(grant\\|revoke\\)\"' ../audit | uniq -c | tr -d ' '\n",
     "1\nkept\nmine\n1\n0\n--read ./data\n--allow D\n1\n125\n"
     "2\"event\":\"grant\"\n2\"event\":\"revoke\"\n"},

    {"a_variable_reaches_a_session_and_its_value_is_not_shown", PRELUDE
     "export TOKEN=t; up --audit ../audit\n"
     "says 'pass it with agent-sandbox grant --env TOKEN' x --session s 'test \"$TOKEN\"'\n"
     "as grant --env TOKEN --env SET=hidden; x --session s 'echo $TOKEN $SET'; as grant --list\n"
     "status grep hidden ../audit; says 'give UNSET=VALUE' as grant --env UNSET\n"
     "as revoke --env SET; x 'echo ${SET-gone}'\n",
     "1\nt hidden\n--env TOKEN\n--env SET=...\n1\n125\ngone\n"},

    {"protected_paths_are_refused_and_stay_closed_in_a_wider_grant", PRELUDE
     "mkdir ~/.ssh; echo mock >~/.ssh/id; echo open >~/note; ln -s ~/.ssh ../keys; up\n"
     "for path in ~/.ssh/id ../keys ~/.cache/agent-sandbox ../run/agent-sandbox-daemons; do\n"
     "  says 'is protected' as grant --read ../data --read $path; done | uniq -c | tr -d ' '\n"
     "says 'is protected' as grant --allow ~/.gitconfig; status x \"cat $D/f\"\n"
     "says 'their own /proc' as grant --read /proc/1\n"
     "ln -s $D link; says 'a job or a repository could have made' as grant --read link\n"
     "as grant --read ~; x 'cat ~/note'; status x 'cat ~/.ssh/id'\n"
     "mv ~/.ssh ~/old; mkdir ~/.ssh; echo new >~/.ssh/id; status x 'cat ~/.ssh/id'\n",
     "4125\n125\n1\n125\n125\nopen\n1\n1\n"},

    {"what_the_host_obeys_is_not_granted_past_its_guard", PRELUDE
     "repo ../data; mkdir -p $D/.claude/worktrees/w; up\n"
     "for path in .git/hooks .git/config .claude; do says 'is protected' as grant --allow $D/$path; done\n"
     "as grant --allow $D/.git --allow $D/.claude/worktrees/w --read $D/.claude\n"
     "says 'open it again' as grant --allow-signing\n"
     "as grant --save --allow-domain Example.com --env A=1; as revoke --allow-domain example.com\n"
     "stat -c %a ~/.cache/agent-sandbox/work-*/grants.json\n",
     "125\n125\n125\n125\n600\n"},

    {"a_question_tells_a_pattern_from_a_name", PRELUDE
     "need python3; asking; say y\n"
     "agent grant --env 'A*' --env HOME --env $'B=*\\xe3\\x85\\xa4' --allow-domain '*'; tail -n4 ../asked\n",
     "  --env 'A*'  (jobs get every variable of yours that matches, secrets too)\n"
     "  --env HOME  (jobs get your value of this variable)\n"
     "  --env 'B=*\\u{3164}'  (jobs get this variable)\n"
     "  --allow-domain '*'  (jobs can send anything to every host that matches)\n"},

    {"a_granted_checkout_is_guarded_while_any_job_has_it", PRELUDE
     "repo; repo ../data; up; old=$(x --background 'sleep 600'); as grant --allow $D\n"
     "x \"git -C $D config core.pager evil\" 2>/dev/null; status git -C $D config core.pager\n"
     "job=$(x --background \"until [ -e go ]; do sleep .02; done; echo x >$D/.git/hooks/pre-push\n"
     "  echo still >$D/g\"); as revoke --allow $D; status x \"cat $D/f\"; touch go; as wait $job\n"
     "cat $D/g; status test -e $D/.git/hooks/pre-push; as status $old | grep state\n",
     "1\n1\nstill\n1\nstate: running\n"},

    {"a_running_server_is_noted_opened_and_closed", PRELUDE
     "need curl python3; ports; up; echo inside >index.html\n"
     "job=$(x --background \"python3 -m http.server -b 127.0.0.1 $P\")\n"
     "noted() { as logs $job | grep \"port $P, .* agent-sandbox grant --open-port $P$\"; }\n"
     "until_ noted; says \"grant --open-port $P\" as jobs\n"
     "get() { curl -fs --noproxy '*' 127.0.0.1:$P; }; status get\n"
     "for _ in 1 2; do as grant --open-port $P; get; as jobs 2>&1 | grep -c grant || :\n"
     "  as revoke --open-port $P; status get; done\n",
     "0\n7\ninside\n0\n7\ninside\n0\n7\n"},

    {"a_running_job_gains_a_host_and_a_port_and_loses_its_connections", PRELUDE
     "need curl python3; site; up; H=127.0.0.1:$Q\n"
     "job=$(x --background \"until curl -fs --noproxy '' $H; do sleep .05; done\n"
     "  exec 5<>/dev/tcp/127.0.0.1/3128; printf 'CONNECT $H HTTP/1.1\\r\\n\\r\\n' >&5\n"
     "  read -r line <&5; touch tunnel; cat <&5 >/dev/null 2>&1; echo cut\")\n"
     "noted() { as logs $job | grep 'allow it with agent-sandbox grant --'; }; until_ noted\n"
     "as grant --allow-domain $H; until_ test -e tunnel; as grant --allow-domain example.com\n"
     "as status $job | grep state; as revoke --allow-domain $H; as wait $job\n"
     "as logs $job | grep -v ^agent-sandbox\n"
     "as grant --connect-port $Q; x \"curl -fs $H\"; as revoke --connect-port $Q\n"
     "status x \"curl -fs $H\"\n"
     "says 'Address already in use' as grant --open-port $Q --read $D; status x \"cat $D/f\"\n"
     "as grant --list\n",
     "state: running\npage\ncut\npage\n7\n125\n1\n--allow-domain example.com\n"},

    {"saved_grants_hold_for_each_sandbox_of_the_workdir", PRELUDE
     "need curl python3; site; mkdir ../gone ../other; says 'add --save' as grant --read $D\n"
     "as grant --save --read $D --read ../gone --open-port $P; rmdir ../gone; ls -A; x \"cat $D/f\"\n"
     "(cd ../other; status x \"cat $D/f\"); as grant --list | grep -c '(saved)'\n"
     "as grant --list | grep -c 'not in force'; as gc --older-than 0 >/dev/null\n"
     "as up >/dev/null; x \"cat $D/f\"; x --isolation landlock \"cat $D/f\"\n"
     "as grant --save --env A=1; as up >/dev/null; x 'echo $A'\n"
     "as revoke --read $D; status x \"cat $D/f\"\n"
     "says 'this is a job' x -- \"$AS\" grant --save --read $D\n"
     "echo '{' >$(echo ~/.cache/agent-sandbox/work-*/grants.json); says damaged x :\n",
     "125\nkept\n1\n3\n1\nkept\nkept\n1\n1\n125\n0\n"},

    {"a_changed_profile_is_not_taken_up_and_landlock_takes_paths", PRELUDE
     "profile \"{'extends': 'workspace', 'isolation': 'landlock'}\"; up --profile ../p.json\n"
     "as grant --read $D; x \"cat $D/f\"; says 'needs a network namespace' as grant --open-port 9\n"
     "says 'Permission denied' x -- \"$AS\" grant --socket $AGENT_SANDBOX_EXECD_SOCKET --read /srv\n"
     "says 'this is a job' x -- \"$AS\" grant --save --read /usr\n"
     "says 'this is a job' x -- \"$AS\" held accept; says 'this is a job' x -- \"$AS\" undo\n"
     "profile \"{'extends': 'workspace'}\"; says 'has changed' as grant --env A=1\n",
     "kept\n125\n125\n125\n125\n125\n125\n"},

    {"the_profiles_denials_prevail", PRELUDE
     "profile \"{'extends': 'workspace', 'environment': {'deny_vars': ['KEY']},\n"
     "  'network': {'allow_domain': ['*.example.com'], 'deny_domain': ['no.example.com']}}\"\n"
     "up --profile ../p.json; says deny_domain as grant --allow-domain no.example.com\n"
     "says deny_vars as grant --env KEY=1; as grant --allow-domain example.org\n",
     "125\n125\n"},

    {"a_confined_peer_needs_the_users_yes", PRELUDE
     "need python3; asking --audit ../audit; say y; as grant --env A=1\n"
     "[[ $(as doctor) = *\"yes  peers' pidfds\"* ]] || rm ../asked; status test -e ../asked\n"
     "say n; says 'said no' agent grant --read $D; status x \"cat $D/f\"\n"
     "say y; agent grant --read $D --env $'B=\\e[2J\\n'; x \"cat $D/f\"\n"
     "tail -n2 ../asked | sed \"s|$D|D|\"; says 'only the user' agent revoke --read $D\n"
     "says protected agent grant --read ~/.cache/agent-sandbox; grep -c ^Grant ../asked\n"
     "grep -c '\"allowed\":false,\"by\":\"question\"' ../audit\n",
     "1\n125\n1\nkept\n  --read D  (jobs read there)\n"
     "  --env 'B=\\x1b[2J\\n'  (jobs get this variable)\n125\n125\n2\n1\n"},

    {"a_confined_mcp_server_leaves_the_question_to_the_daemon", PRELUDE
     "need python3; asking; say y; mkfifo ../in; agent mcp <../in >../out & exec 4>../in\n"
     "echo '{\"jsonrpc\": \"2.0\", \"id\": 1, \"method\": \"tools/call\", \"params\": {\"name\":'\\\n"
     "  '\"request_access\", \"arguments\": {\"env\": \"A=1\", \"reason\": \"why\"}}}' >&4\n"
     "until_ grep '\"granted\":true' ../out; exec 4>&-; wait $!; x 'echo $A'; tail -n1 ../asked\n",
     "1\nThe agent says: why\n"},

    {"a_confined_peer_is_refused_where_nobody_can_be_asked", PRELUDE
     "S=$PWD/../d.sock; as serve --socket $S 2>/dev/null 3>&- &\n"
     "export AGENT_SANDBOX_EXECD_SOCKET=$S; until_ as jobs\n"
     "says 'only the user' agent grant --read $D; says 'only the user' agent held accept\n",
     "125\n125\n"},

    {"held_changes_are_shown_before_a_confined_peer_accepts_them", PRELUDE
     "need python3; repo; asking; x 'git config core.pager seen' 2>/dev/null\n"
     "says 'has changed since' agent held accept & until_ grep seen ../asked\n"
     "x 'git config core.pager swapped' 2>/dev/null; say y; wait $!; status git config core.pager\n"
     "agent held accept core.pager; git config core.pager\n",
     "125\n1\naccepted 1\nswapped\n"},

    {"approve_rules_ask_and_else_deny", PRELUDE APPROVALS
     "need python3; says 'nobody to ask' run 'basename a'; asking --profile ../p.json\n"
     "x 'basename -a a'; status x 'basename no'; status test -e ../asked\n"
     "says 'did not answer in time' x 'basename slow'; until_ rm ../withdrawn\n"
     "status x --timeout 300ms 'basename a'\n"
     "say n; says 'look: the user said no' x 'basename -a x b'\n"
     "say y; x \"env basename 'a b'\"; tail -n3 ../asked | sed \"s|$PWD|.|\"\n"
     "says 'only if the user approves' as why -- basename a\n"
     "as grant --read $D; x 'basename after'\n",
     "126\na\n126\n1\n126\n124\n126\na b\n  basename 'a b'\nIn: .\n"
     "The profile says: invocation_policy.default is approve\n0\nafter\n"},
};
/* clang-format on */

int main(int argc, char **argv)
{
    return scenarios_run(scenarios, COUNT_OF(scenarios), argc, argv);
}
