/* Sessions through the library, embedded and with a daemon, and through the program. */
#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "process/link_state.h"
#include "routes.h"
#include "shell/run.h"
#include "wire/session.h"

#define IN(name, ...) OPTIONS(.session = (name), .notes = EXECD_NOTES_REPORT, __VA_ARGS__)
#define HOLD "until [[ -e go ]]; do sleep 0.01; done"

/* `note` is a part of the last one, or NULL if there must be none. */
static void expect_job(struct execd_job *job, int status, const char *out, const char *note)
{
    struct execd_result *result = await_job(job);
    const char *last = "";

    for (const char *const *each = result->notes; *each; each++)
        last = *each;
    if (note)
        assert_contains(last, note);
    else
        assert_string_equal(last, "");
    assert_string_equal(result->out.data, out);
    assert_int_equal(result->status, status);
    execd_result_free(result);
    execd_job_free(job);
}

static void expect(const char *line, int status, const char *out)
{
    expect_job(start(line, IN("s")), status, out, NULL);
}

/* Each piece is a line of the session, and all together are one script for bash. */
static void state_carries_as_in_one_bash(void **state)
{
    static const char *const lines[] = {
        "mkdir -p a/b; ln -s a/b link; cd link; umask 027; export E=$'x\\n\\xff'; set -- 'p q' ''",
        "echo \"${PWD##*/}\" $# \"$1\" $SHLVL; umask; printenv E; cd ..; pushd a >/dev/null",
        "popd >/dev/null; cd - >/dev/null; echo ${PWD##*/}",
        "a=(1 [7]='2 3') e=(); declare -A m=(['k ]']=v [b]=''); declare -ir n=3; declare -n r=a[7]",
        "declare -u up; declare -a none; export later; unset HOME; IFS=:; RANDOM=5",
        "up=x later=y; declare -p a e m n r up none; echo \"$r\" \"$*\" ${HOME-gone} $RANDOM",
        "printenv later HOME",
        "echo $? $_ $RANDOM; IFS=' '",
        "shopt -s expand_aliases nullglob; set -o pipefail -u; alias say='echo said' echo=echo",
        "say no*; false | true; echo $? $-",
        "f() { say \"$1\"; cat <<-E\n\t$n\n\tE\n}; g() (exit 4); export -f g; readonly -f f",
        "alias say=false; f a; declare -F; declare -f f; bash -c g",
        "echo $?; unset -f g; unalias echo; h() { local E=inner; kept=1; /bin/true; }; h arg",
        "type -t g; alias; printenv E; echo $kept \"$1\"; T=temporary /bin/true",
        "(cd /; S=1; /bin/true)",
        "echo x | { read -r S; /bin/true; }",
        "echo ${T-unset} ${S-unset} ${PWD##*/}; f b; shopt -s extglob",
        "k() { case $1 in !(a|b)) echo other;; esac; }; shopt -u extglob",
        "shopt -s extglob; k c; k a; unset RANDOM; export SHELLOPTS",
        "echo \"<${RANDOM-}>\"; printenv SHELLOPTS",
    };
    const char *script = "", *ours = "";

    (void)state;
    for (size_t i = 0; i < COUNT_OF(lines); i++) {
        struct execd_result *result = run_line(sandbox, lines[i], IN("s"));

        assert_string_equal(result->err.data, "");
        ours = format("%s%s", ours, result->out.data);
        script = format("%s%s\n", script, lines[i]);
        execd_result_free(result);
    }
    assert_run(RUN("rm", "link"), 0, "");
    assert_run(RUN("env", "-u", "SHLVL", "bash", "-c", script), 0, ours);
    expect_job(start("echo ${n-none}", IN("other")), 0, "none\n", NULL);
    expect_line(sandbox, "echo ${n-none}", 0, "none\n");
}

static void a_line_may_end_early(void **state)
{
    (void)state;
    expect("x=1; trap 'x+=t' EXIT; exit 3; x=no", 3, "");
    expect("echo $? $x; set -e; x=2; false; x=no", 1, "3 1t\n");
    expect("echo $x; false; echo no", 1, "2\n");
    expect("set +e; x=3; exec /bin/echo gone", 0, "gone\n");
    expect("echo $x; x=4; ulimit -c 0; sh -c 'kill -SEGV $$'", 139, "3\n");
    expect("echo $? $x; set -n", 0, "139 4\n");
    expect("command_not_found_handle() { x=no; }; missing", 0, "");
    expect("alias open='{'; shopt -s extglob", 0, "");
    expect("alias shut='}'\nopen echo $x; shut", 0, "4\n");
    expect("open shopt -p extglob; shut", 0, "shopt -s extglob\n");
}

static void a_line_that_is_cut_short_changes_nothing(void **state)
{
    static const char change[] = "x=new; cd /; f() { echo new; }; trap 'exit 0' TERM; ";
    static const char as_before[] = "session s is as it was before this line";
    static const char *const waits[] = {"sleep 99", "trap - TERM; sleep 99"};

    (void)state;
    expect("x=old; f() { echo old; }; false", 1, "");
    for (size_t i = 0; i < COUNT_OF(waits); i++) {
        const char *line = format("%s: >$OLDPWD/ready; %s", change, waits[i]);

        for (int signal = 0; signal <= SIGKILL; signal += SIGKILL) {
            struct execd_job *job = start(line, IN("s", .terminate_grace_ms = LONG_GRACE_MS));

            await_file("ready");
            unlink("ready");
            await_rest();
            assert_int_equal(signal ? execd_job_signal(job, signal) : execd_job_cancel(job), 0);
            expect_job(job, signal ? 137 : 143, "", as_before);
        }
        expect_job(start(format("%s%s", change, waits[i]), IN("s", .timeout_ms = 100)), 124, "",
                   as_before);
    }
    expect_job(start(format("%skill -9 $$", change), IN("s")), 137, "", as_before);
    expect(format("%s\necho (", change), 2, "");
    expect_job(start("x=new; printf -v big %9000000s", IN("s")), 1, "", "was not saved");
    expect("echo $? $x ${PWD##*/} ${#big}; f", 0, "1 old work 0\nold\n");
}

static void lines_run_in_order(void **state)
{
    struct execd_job *jobs[8];

    (void)state;
    struct execd_job *first = start(HOLD "; x=0", IN("s"));
    struct execd_job *cancelled = start("x=cancelled", IN("s"));
    for (size_t i = 0; i < COUNT_OF(jobs); i++)
        jobs[i] = start(format("x+=%zu; echo $x", i + 1), IN("s"));
    expect_job(start("x=late; echo ran", IN("s", .timeout_ms = 50)), 124, "", "did not run");
    assert_int_equal(execd_job_cancel(cancelled), 0);
    expect_job(cancelled, 143, "", "did not run");
    expect_job(start("echo free", IN("other")), 0, "free\n", NULL);
    write_file("go", "");
    /* The last first: a line needs nobody to wait for those before it. */
    for (size_t i = COUNT_OF(jobs); i > 0; i--)
        expect_job(jobs[i - 1], 0, format("%.*s\n", (int)i + 1, "012345678"), NULL);
    expect_job(first, 0, "", NULL);
}

static void *count_up(void *context)
{
    for (int i = 0; i < 25; i++) {
        struct execd_result *result;

        execd_run(sandbox, "((++n))", IN("s"), &result, NULL);
        execd_result_free(result);
    }
    return context;
}

static void threads_lose_no_change(void **state)
{
    pthread_t threads[4];

    (void)state;
    for (size_t i = 0; i < COUNT_OF(threads); i++)
        assert_int_equal(pthread_create(&threads[i], NULL, count_up, NULL), 0);
    for (size_t i = 0; i < COUNT_OF(threads); i++)
        pthread_join(threads[i], NULL);
    expect("echo $n", 0, "100\n");
}

static void leftovers_do_not_hold_the_session(void **state)
{
    (void)state;
    struct execd_job *job =
        start("x=1; (x=2; " HOLD ") &", IN("s", .leftovers = EXECD_LEFTOVERS_KEEP));
    struct execd_result *result = await_job(job);
    assert_non_null(result->kept_job);
    execd_result_free(result);
    expect("echo $x; x=3", 0, "1\n");
    write_file("go", "");
    expect_job(job, 0, "", NULL);
    expect("echo $x", 0, "3\n");
}

static void the_directory_may_be_given_or_gone(void **state)
{
    (void)state;
    expect("mkdir -p a/b/c; x=1", 0, "");
    expect_job(start("echo ${PWD##*/}", IN("s", .cwd = "a/b/c")), 0, "c\n", NULL);
    expect("echo ${PWD##*/}; rm -r ../../b", 0, "c\n");
    expect_job(start("echo ran", IN("s")), 126, "", "/a/b/c: No such file");
    expect("echo ${PWD##*/} $x", 0, "a 1\n");
}

static void programs_and_scripts_join_too(void **state)
{
    struct execd_job *job;

    (void)state;
    write_file("script", "export y=$x$1; /bin/true");
    expect("x=1; set -- mine", 0, "");
    assert_int_equal(
        execd_job_start_script(sandbox, "script", (const char *[]){"2", NULL}, IN("s"), &job, NULL),
        0);
    expect_job(job, 0, "", NULL);
    assert_int_equal(
        execd_job_start_argv(sandbox, (const char *[]){"printenv", "y", NULL}, IN("s"), &job, NULL),
        0);
    expect_job(job, 0, "12\n", NULL);
    expect("echo $1 $y", 0, "mine 12\n");
}

static void sessions_are_listed_and_ended(void **state)
{
    enum {
        COUNT = 60
    };
    struct execd_session *list;
    int count = 0;

    (void)state;
    for (int round = 0; round < 2; round++) {
        for (int i = COUNT; i-- > 0;)
            expect_job(start(format("echo $x; x=%d; cd /; exit 7", i), IN(format("%02d", i))), 7,
                       round ? format("%d\n", i) : "\n", NULL);
    }
    assert_true(descriptor_count(getpid()) < COUNT);
    struct execd_job *running = start(HOLD "; x=1", IN("s"));
    struct execd_job *waiting = start("echo $x", IN("s"));
    assert_int_equal(execd_session_list(sandbox, &list, NULL), 0);
    for (const struct execd_session *each = list; each; each = each->next, count++) {
        bool idle = count < COUNT;

        assert_string_equal(each->name, idle ? format("%02d", count) : "s");
        assert_string_equal(each->cwd, idle ? "/" : "");
        assert_int_equal(each->lines, idle ? 2 : 0);
        assert_int_equal(each->status, idle ? 7 : 0);
        assert_int_equal(each->busy, !idle);
    }
    assert_int_equal(count, COUNT + 1);
    execd_session_list_free(list);

    assert_int_equal(execd_session_end(sandbox, "s", NULL), 0);
    assert_int_equal(execd_session_end(sandbox, "s", NULL), -ENOENT);
    expect(": >go", 0, "");
    expect_job(running, 0, "", NULL);
    expect_job(waiting, 0, "1\n", NULL);
    expect("echo ${x-new}", 0, "new\n");
    const char *const bad[] = {"", "a\nb", format("%129s", "")};
    for (size_t i = 0; i < COUNT_OF(bad); i++)
        assert_int_equal(execd_job_start(sandbox, ":", IN(bad[i]), &running, NULL), -EINVAL);
}

static void a_session_outlives_the_helpers(void **state)
{
    struct execd_result *result;

    (void)state;
    expect_job(start("x=1; echo $e", IN("s", .env = (const char *[]){"e=1", NULL})), 0, "1\n",
               NULL);
    struct execd_job *job = start("x=2; : >ready; sleep 99", IN("s"));
    await_file("ready");
    /* It dies slowly, as under load, so that its keepers still live when one reports the loss. */
    sched_setscheduler(find_helper("execd-superv"), SCHED_IDLE, &(struct sched_param){0});
    signal_helper("execd-superv", SIGKILL);
    assert_int_equal(execd_job_wait(job, -1, &result, NULL), -ECHILD);
    execd_job_free(job);
    expect("echo $x $e", 0, "1 1\n");
}

static void the_program_has_sessions(void **state)
{
    (void)state;
    assert_run(run_host("mkdir $'odd\\e'; \"$AS\" exec --session 'my s' 'cd odd*; x=1'; cd /\n"
                        "\"$AS\" exec --session 'my s' 'echo $x; false'"),
               1, "1\n");
    assert_run(SANDBOX("sessions"), 0,
               format("NAME  STATE  LINES   STATUS  DIRECTORY\n"
                      "my s  idle   2       1       %s/work/odd\\x1b\n",
                      scratch_root()));
    assert_contains(SANDBOX("sessions", "--json").out, "[{\"name\":\"my s\",\"cwd\":\"/");
    assert_fault(SANDBOX("sessions", "end"), "usage");
    assert_run(SANDBOX("sessions", "end", "my s"), 0, "");
    assert_fault(SANDBOX("sessions", "end", "my s"), "there is no session my s");
    assert_run(SANDBOX("sessions", "--json"), 0, "[]\n");

    BACKGROUND("--session=s", format("%s; x=1", HOLD));
    assert_contains(SANDBOX("status", BACKGROUND("--session=s", "x+=2")).out, "\nsession: s\n");
    write_file("go", "");
    assert_run(SANDBOX("exec", "--session=s", "echo $x"), 0, "12\n");
    assert_fault(run_host("env -u AGENT_SANDBOX_EXECD_SOCKET \"$AS\" exec --session s :"),
                 "agent-sandbox up");
}

/* Runs a shell with no keeper, which sends its state to `fd`. Returns how its process ended. */
static int run_bare_shell(int fd, const char *line, const struct shell_session *session)
{
    static struct progress progress;
    pid_t pid = fork();
    int status;

    if (pid == 0) {
        struct link link = {.fd = fd, .progress = &progress};
        int null = open("/dev/null", O_WRONLY);

        signal(SIGSEGV, SIG_DFL);
        dup2(null, STDOUT_FILENO);
        dup2(null, STDERR_FILENO);
        shell_run(shell_create(&link, NULL),
                  &(struct shell_request){.text = line, .cwd = "/", .session = session});
        _exit(0);
    }
    assert_int_equal(waitpid(pid, &status, 0), pid);
    return status;
}

static void a_damaged_state_harms_no_shell(void **state)
{
    static const char make[] = "a=(1 [9]=2); declare -A m=([k]=v); declare -n r=a; f() { :; }; "
                               "alias b=:; set -- x; pushd . ; export SHELLOPTS DIRSTACK; IFS=:";
    static const char use[] = "declare -p; a+=(3); m[j]=w; r=1; f; b; dirs; echo $SECONDS \"$*\"";
    static const unsigned char flips[] = {0x01, 0x02, 0x10, 0x80};
    struct arena arena = {0};
    struct message message;
    int ends[2];

    (void)state;
    assert_int_equal(io_socket_pair(SOCK_SEQPACKET, ends), 0);
    assert_int_equal(run_bare_shell(ends[1], make, &(struct shell_session){0}), 0);
    assert_int_equal(message_receive(ends[0], &arena, &message, MSG_DONTWAIT), 0);
    assert_int_equal(message.type, WIRE_SESSION);
    assert_int_equal(unpack_number(&message.body), 0);
    char *bytes = (char *)message.body.next;
    for (size_t at = 0; at < message.body.left; at++) {
        for (size_t i = 0; i < COUNT_OF(flips); i++) {
            bytes[at] = (char)(bytes[at] ^ flips[i]);
            if (run_bare_shell(-1, use, &(struct shell_session){bytes, message.body.left, 0}))
                fail_msg("the shell died with byte %zu changed by %#x", at, flips[i]);
            bytes[at] = (char)(bytes[at] ^ flips[i]);
        }
    }
    io_close_all(ends, 2);
    arena_free(&arena);
}

static void the_keeper_refuses_a_forged_change(void **state)
{
    int fd = io_memfd("session", NULL, 0);
    char *large = calloc(1, EXECD_MAX_SESSION_BYTES);
    struct session_record *record;

    (void)state;
    assert_non_null(large);
    assert_int_equal(session_write(fd, 0, "/", (struct unpack){"\0abc", 4, false}), 0);
    assert_int_equal(session_write(fd, 5, "/x", (struct unpack){"\2d", 2, false}), 0);
    assert_int_equal(session_write(fd, 0, "/", (struct unpack){"\4", 1, false}), -EBADMSG);
    assert_int_equal(session_write(fd, 0, "/", (struct unpack){"\x80", 1, false}), -EBADMSG);
    large[0] = 2;
    assert_int_equal(
        session_write(fd, 0, "/", (struct unpack){large, EXECD_MAX_SESSION_BYTES, false}),
        -EBADMSG);
    assert_int_equal(session_read(fd, true, &record), 0);
    assert_int_equal(record->head.status, 5);
    assert_memory_equal(record->text, "/x\0abd", 7);
    free(record);
    free(large);
    close(fd);
}

#define EMBEDDED(test) cmocka_unit_test_setup_teardown(test, embed, teardown)
#define SERVED(test)                                                                               \
    {                                                                                              \
#test " with a daemon", test, connect_to_daemon, teardown, NULL                            \
    }
#define BOTH(test) EMBEDDED(test), SERVED(test)

int main(void)
{
    const struct CMUnitTest tests[] = {
        EMBEDDED(state_carries_as_in_one_bash),
        EMBEDDED(a_line_may_end_early),
        BOTH(a_line_that_is_cut_short_changes_nothing),
        BOTH(lines_run_in_order),
        BOTH(threads_lose_no_change),
        BOTH(leftovers_do_not_hold_the_session),
        BOTH(the_directory_may_be_given_or_gone),
        BOTH(programs_and_scripts_join_too),
        BOTH(sessions_are_listed_and_ended),
        EMBEDDED(a_session_outlives_the_helpers),
        SERVED(the_program_has_sessions),
        SCRATCH_TEST(a_damaged_state_harms_no_shell),
        SCRATCH_TEST(the_keeper_refuses_a_forged_change),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
