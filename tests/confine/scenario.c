#include "scenario.h"

#include <stdlib.h>
#include <string.h>

static const char prelude[] =
    "set -e; exec 3>&2\n"
    "trap 'kill $(jobs -p) 2>/dev/null || :' EXIT\n"
    "run() { if [ -e ../p.json ]; then set -- --profile ../p.json \"$@\"; fi\n"
    "  \"$AS\" exec \"$@\"; }\n"
    "try() { local s=0; run \"$@\" >&3 || s=$?\n"
    "  case $s in 0) echo yes;; 125) echo fault;; *) echo no;; esac; }\n"
    "status() { \"$@\" >&3 && echo 0 || echo $?; }\n"
    "says() { local text=$1 out s=0; shift; out=$(\"$@\" 2>&1) || s=$?\n"
    "  case $out in *\"$text\"*) echo $s;; *) echo \"$out\";; esac; }\n"
    "profile() { printf '%s' \"${1//\\'/\\\"}\" >../p.json; }\n"
    "repo() { git init -q -b main \"${1:-.}\"; git -C \"${1:-.}\" commit -q --allow-empty -m 1; }\n"
    "need() { type \"$@\" >/dev/null || exit 77; }\n"
    /* The socket is there before the policy is loaded, so only an answer tells. */
    "serve() { \"$AS\" serve --socket ~/socket \"$@\" >&3 2>&3 & server=$!\n"
    "  export AGENT_SANDBOX_EXECD_SOCKET=~/socket\n"
    "  until \"$AS\" jobs >/dev/null 2>&1; do kill -0 $server; sleep .02; done; }\n"
    "serve_socket() { python3 -c 'import os, socket, sys\n"
    "s = socket.socket(socket.AF_UNIX); s.bind(sys.argv[1] + \"~\"); s.listen()\n"
    "os.rename(sys.argv[1] + \"~\", sys.argv[1])\n"
    "while True: s.accept()[0].close()' \"$1\" >/dev/null 2>&1 3>&- &\n"
    "  until [ -S \"$1\" ]; do sleep .02; done; }\n"
    "CONNECT='import socket, sys; socket.socket(socket.AF_UNIX).connect(sys.argv[1])'\n"
    "printf '[user]\\nname = A\\nemail = a@example.com\\n[maintenance]\\nauto = no\\n' "
    ">~/.gitconfig\n";

static void play(void **state)
{
    const struct scenario *scenario = *state;
    struct run run = run_host(format("%s%s", prelude, scenario->script));

    if (run.status == 77)
        skip();
    assert_run(run, 0, scenario->expected);
}

int scenarios_run(const struct scenario *scenarios, size_t count, int argc, char **argv)
{
    struct CMUnitTest tests[count];
    char *self = realpath("/proc/self/exe", NULL);

    if (!self || setenv("SELF", self, 1) < 0)
        abort();
    free(self);
    for (size_t i = 0; i < count; i++)
        tests[i] = (struct CMUnitTest){scenarios[i].name, play, scratch_setup, scratch_teardown,
                                       (void *)&scenarios[i]};
    if (argc > 1)
        cmocka_set_test_filter(argv[1]);
    return _cmocka_run_group_tests("scenarios", tests, count, NULL, NULL);
}
