/* agent-sandbox launch, with shell scripts for agents. */
#include <poll.h>
#include <pty.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "client.h"

/* The one directory that all of a user's daemons share may stay. */
#define NO_DAEMON_FILES "test -z \"$(find ../run -mindepth 2)\""

/* `options` are words for bash. */
static struct run launch(const char *options, const char *script)
{
    if (!getenv("XDG_RUNTIME_DIR"))
        use_own_runtime_directory();
    setenv("AGENT", script, true);
    return run_host(format("\"$AS\" launch %s -- bash -c \"$AGENT\"", options));
}

static void the_agent_has_the_floors_files_and_tmp(void **state)
{
    (void)state;
    write_file("../home/secret", "mock\n");
    struct run run = launch("", "echo a >/tmp/a; $SHELL -c 'cat /tmp/a; echo b >/tmp/b; echo c >c';"
                                "cat /tmp/b c; cat ~/secret; touch ~/new || exit 7");
    assert_run(run, 7, "a\nb\nc\n");
    assert_contains(run.err, "writes to");
    assert_null(read_file("../home/new"));
    assert_run(run_host(NO_DAEMON_FILES), 0, "");
    assert_run(run_host("echo in | \"$AS\" launch -- cat"), 0, "in\n");
}

static void commands_get_neither_its_keys_nor_its_network(void **state)
{
    (void)state;
    assert_run(run_host("readlink /proc/self/ns/net >net"), 0, "");
    setenv("MOCK_API_KEY", "k", true);
    assert_run(launch("--env GIVEN=g",
                      "export PLAIN=p; echo $MOCK_API_KEY; readlink /proc/self/ns/net | cmp - net;"
                      "$SHELL -c 'echo \"[$MOCK_API_KEY$PLAIN$GIVEN]\" $PAGER; test -e "
                      "/dev/.agent-sandbox/daemon; echo $?; readlink /proc/self/ns/net | cmp -s - "
                      "net; echo $?'"),
               0, "k\n[g] cat\n1\n1\n");
    unsetenv("MOCK_API_KEY");
}

static void nothing_that_the_shell_is_given_changes_the_sandbox(void **state)
{
    (void)state;
    assert_run(launch("--env GIVEN=g", "env -i $SHELL -c 'echo $GIVEN'; EXECD_PROFILE=default "
                                       "AGENT_SANDBOX_EXECD_SOCKET=/x $SHELL -c 'echo $GIVEN'"),
               0, "g\ng\n");
}

static void it_runs_nothing_that_a_job_has_left_for_it(void **state)
{
    (void)state;
    assert_run(run_host("git init -q .; mkdir .codex; echo mine >.codex/config.toml"), 0, "");
    assert_run(launch("", "$SHELL -c 'git config core.fsmonitor x; echo job >.codex/config.toml;"
                          "echo job >~/.cache/tool'; $SHELL -c 'cat .codex/config.toml';"
                          "cat .codex/config.toml ~/.cache/tool; git config core.fsmonitor;"
                          "echo x >.codex/config.toml || git config a.b c ||"
                          "touch .git/hooks/pre-commit || echo fixed; echo '{\"mcpServers\":"
                          "{\"a\":{\"command\":\"x\"}}}' >.mcp.json"),
               0, "job\nmine\nfixed\n");
    assert_null(read_file(".mcp.json"));
    assert_contains(SANDBOX("held").out, ".mcp.json");
}

static void a_profile_gives_it_state_and_shells(void **state)
{
    (void)state;
    write_file("../agent.json",
               json_spelled("\xef\xbb\xbf{`agent`: {`state`: `~/.mock`, `writes`: [`log*`],\r\n"
                            "`settings`: [`settings.json`, `plugins/`], `absent`: [`rc`],"
                            "`scratch`: [`tmp`], `own`: [`~/.mock.json`], `shells`: [`dash`]},"
                            "`environment`: {`set_vars`: {`MINE`: `m`}}}"));
    assert_run(run_host("mkdir ~/.mock; cd ~; echo host >.mock.json; touch .mock/{log,status.sh}"),
               0, "");
    assert_run(launch("--agent-profile ../agent.json",
                      "dash -c 'echo \"[$MINE]\"; ls ~/.mock'; cd; echo $MINE; cat .mock.json;"
                      "echo own >.mock.json; cd .mock; for f in log new tmp/a rc settings.json "
                      "plugins/a status.sh; do echo x >$f && echo $f; done; :"),
               0, "[]\nm\nhost\nlog\nnew\ntmp/a\nrc\n");
    assert_run(run_host("cd; cat .mock.json; find .mock -type f -size +0 | sort; touch -d 2001-1-1 "
                        ".mock.json"),
               0, "host\n.mock/log\n.mock/new\n.mock/settings.json\n");
    assert_run(launch("--agent-profile ../agent.json", "cat ~/.mock.json"), 0, "own\n");
    write_file("../home/.mock.json", "newer\n");
    assert_run(launch("--agent-profile ../agent.json", "cat ~/.mock.json"), 0, "newer\n");
}

static void what_cannot_be_launched_is_named(void **state)
{
    static const char *const cases[][2] = {
        {"{`agent`: {`setings`: []}}", "agent.json:1:12: agent.setings: unknown key; did you mean"},
        {"{`agent`: {`own`: `~/a`}}", "must be a list"},
        {"{`agent`: {`state`: `here`}}", "must be absolute"},
        {"{`command_policies`: {}}", "no key of an agent's profile"},
        {"{`network`: {`allow_al`: true}}", "allow_all"},
        {"[]", "object"},
    };

    (void)state;
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        write_file("../agent.json", json_spelled(cases[i][0]));
        struct run run = launch("--agent-profile ../agent.json", "echo ran");
        assert_run(run, 125, "");
        assert_contains(run.err, cases[i][1]);
    }
    assert_run(launch("--isolation landlock", "echo ran"), 125, "");
    assert_run(launch("--unconfined", "echo ran"), 125, "");
    assert_run(SANDBOX("launch"), 125, "");
    assert_run(SANDBOX("launch", "--", "no-such-agent"), 127, "");
    assert_run(run_host(NO_DAEMON_FILES), 0, "");
}

static void the_agent_reads_and_stops_its_own_server(void **state)
{
    (void)state;
    struct run run = launch(
        "", format("mkfifo go; id=$($SHELL -c '{ read <go; echo serving; echo >go; %s; } &' 2>&1 |"
                   "sed -n 's/.*as job \\([0-9a-f]*\\).*/\\1/p'); $SHELL -c 'echo >go; read <go';"
                   "$SHELL -c \"agent-sandbox stop $id\"; $SHELL -c \"agent-sandbox logs $id\";"
                   "$SHELL -c 'agent-sandbox jobs | cat' || :",
                   unique_sleep()));
    assert_run(run, 0, "serving\n");
    assert_contains(run.err, "only as a whole line");
}

static void queries_are_answered_as_on_the_host(void **state)
{
    (void)state;
    write_file("../home/profile.json", json_spelled("{`extends`: `workspace`}"));
    assert_run(run_host("git init -q .; touch ../data; \"$AS\" exec 'git config core.pager x'"), 0,
               "");
    const char *why = SANDBOX("why", "../data").out, *held = SANDBOX("held").out;
    assert_contains(held, "core.pager");
    assert_run(launch("--profile ~/profile.json",
                      "$SHELL -c 'agent-sandbox held drop'; $SHELL -c 'agent-sandbox held';"
                      "$SHELL -c 'agent-sandbox why ../data'"),
               1, format("%s%s", held, why));
}

/* ---- On a terminal ---- */

static int terminal;

/* Starts `script` under a shell with job control, on a terminal of 30 by 90. */
static pid_t on_terminal(const char *agent, const char *script)
{
    use_own_runtime_directory();
    setenv("AS", program_path(), true);
    write_file("agent", agent);
    pid_t pid = forkpty(&terminal, NULL, NULL, &(struct winsize){.ws_row = 30, .ws_col = 90});
    if (pid == 0) {
        execlp("bash", "bash", "-mc", script, NULL);
        _exit(127);
    }
    assert_true(pid > 0);
    return pid;
}

/* Returns what the terminal shows from now up to `text`. */
static const char *shown_until(const char *text)
{
    static char shown[1 << 16];
    size_t length = 0;

    for (*shown = '\0'; !strstr(shown, text); shown[++length] = '\0') {
        if (length == sizeof(shown) - 1 ||
            poll(&(struct pollfd){.fd = terminal, .events = POLLIN}, 1, 3 * SLACK_MS) != 1 ||
            read(terminal, shown + length, 1) != 1)
            fail_msg("no \"%s\" in: %s", text, shown);
    }
    return shown;
}

static void type(const char *keys)
{
    assert_int_equal(write(terminal, keys, strlen(keys)), strlen(keys));
}

static void it_has_a_terminal_of_its_own(void **state)
{
    (void)state;
    pid_t pid = on_terminal("stty size; echo apart >&2; trap 'stty size' WINCH; trap 'exit 3' INT;"
                            "[ $(stat -Lc %d:%i /dev/stdin) = $OUTER ] || echo own;"
                            "read -r line; echo \"[$line]\"; while :; do sleep .05; done",
                            "modes=$(stty -g); OUTER=$(stat -Lc %d:%i /dev/stdin) \"$AS\" launch "
                            "bash agent 2>errors; echo $?; [ $(stty -g) = $modes ]");
    shown_until("30 90\r\nown\r\n");
    type("one\r");
    shown_until("[one]");
    assert_int_equal(ioctl(terminal, TIOCSWINSZ, &(struct winsize){.ws_row = 9, .ws_col = 70}), 0);
    shown_until("9 70");
    type("\003");
    shown_until("3\r\n");
    assert_int_equal(finish(pid), 0);
    assert_contains(read_file("errors"), "\napart\n");
    close(terminal);
}

static void it_is_suspended_with_its_agent(void **state)
{
    (void)state;
    pid_t pid = on_terminal("echo ready; read; kill -TSTP 0; echo back",
                            "\"$AS\" launch bash agent; echo \"[$?]\"; fg");
    shown_until("ready");
    type("\r");
    assert_null(strstr(shown_until(format("[%d]", 128 + SIGTSTP)), "back"));
    shown_until("back");
    assert_int_equal(finish(pid), 0);
    close(terminal);
}

static void only_the_user_answers_a_question(void **state)
{
    (void)state;
    write_file("../data", "granted\n");
    pid_t pid = on_terminal("(while :; do echo y; sleep .02; done) & cat <&0 >typed &"
                            "for i in 1 2; do $SHELL -c 'agent-sandbox grant --read ../data';"
                            "$SHELL -c 'cat ../data'; done",
                            "\"$AS\" launch bash agent");
    shown_until(" agent-sandbox \033[0m");
    assert_contains(shown_until("to refuse: "), format("%s/data", scratch_root()));
    type("y\r");
    assert_string_equal(shown_until("Not allowed."), "y\r\n\r\033[KNot allowed.");
    assert_contains(shown_until("Type "), "data is not granted");
    type(format("%.4s\r", shown_until("to refuse: ")));
    shown_until("granted\r\n");
    assert_int_equal(finish(pid), 0);
    assert_string_equal(read_file("typed"), "");
    close(terminal);

    struct run run = run_host("setsid -w \"$AS\" launch sh -c \"$AS grant --read ../data\"");
    assert_run(run, 125, "");
    assert_contains(run.err, "no terminal to ask on");
}

static void a_question_that_fills_the_screen_says_so(void **state)
{
    (void)state;
    pid_t pid =
        on_terminal("for n in 9 3000; do \"$AS\" grant --env \"A=$(printf %${n}s)\"; done; :",
                    "\"$AS\" launch bash agent");
    assert_null(strstr(shown_until("to refuse: "), "scroll up"));
    type("\r");
    assert_contains(shown_until("to refuse: "), "scroll up");
    type("\r");
    shown_until("said no");
    assert_int_equal(finish(pid), 0);
    close(terminal);
}

static void the_users_own_grant_needs_no_question_and_can_be_saved(void **state)
{
    static const char reads[] = "$SHELL -c 'cat ../data'";

    (void)state;
    write_file("../data", "granted\n");
    use_own_runtime_directory();
    assert_run(run_host(format("mkfifo go; \"$AS\" launch bash -c \"echo >go; read <go; \\%s\" &"
                               "read <go; \"$AS\" grant --save --read ../data --allow-domain "
                               "example.com >&2; echo >go; wait $!",
                               reads)),
               0, "granted\n");
    assert_run(launch("", reads), 0, "granted\n");
}

static void nothing_is_left_when_it_is_killed(void **state)
{
    static const int signals[] = {SIGTERM, SIGKILL};

    (void)state;
    use_own_runtime_directory();
    for (size_t i = 0; i < COUNT_OF(signals); i++) {
        const char *job = unique_sleep(), *self = unique_sleep(), *detached = unique_sleep();

        write_file("agent", format("$SHELL -c '%s &'; setsid %s & exec %s", job, detached, self));
        pid_t pid = start_argv((const char *const[]){program_path(), "launch", "sh", "agent", NULL},
                               -1, -1, -1);
        await_process(self, true);
        await_process(job, true);
        await_process(detached, true);
        kill(pid, signals[i]);
        assert_int_equal(finish(pid), 128 + signals[i]);
        await_process(self, false);
        await_process(job, false);
        await_process(detached, false);
        assert_run(run_host("timeout 100 sh -c 'until " NO_DAEMON_FILES "; do sleep .02; done'"), 0,
                   "");
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        CLIENT_TEST(the_agent_has_the_floors_files_and_tmp),
        CLIENT_TEST(commands_get_neither_its_keys_nor_its_network),
        CLIENT_TEST(nothing_that_the_shell_is_given_changes_the_sandbox),
        CLIENT_TEST(it_runs_nothing_that_a_job_has_left_for_it),
        CLIENT_TEST(a_profile_gives_it_state_and_shells),
        CLIENT_TEST(what_cannot_be_launched_is_named),
        CLIENT_TEST(the_agent_reads_and_stops_its_own_server),
        CLIENT_TEST(queries_are_answered_as_on_the_host),
        CLIENT_TEST(it_has_a_terminal_of_its_own),
        CLIENT_TEST(it_is_suspended_with_its_agent),
        CLIENT_TEST(only_the_user_answers_a_question),
        CLIENT_TEST(a_question_that_fills_the_screen_says_so),
        CLIENT_TEST(the_users_own_grant_needs_no_question_and_can_be_saved),
        CLIENT_TEST(nothing_is_left_when_it_is_killed),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
