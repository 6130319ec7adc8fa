/* Weaker hosts. `$SELF --without FEATURE COMMAND...` runs a command with a feature withheld. */
#include <errno.h>
#include <execd.h>
#include <sched.h>
#include <seccomp.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "scenario.h"

/* clang-format off */
static const struct scenario scenarios[] = {
    {"with_no_usable_namespaces_nothing_runs_unless_asked",
     "for feature in user-namespaces mount; do\n"
     "  says '--isolation landlock' \"$SELF\" --without $feature \"$AS\" exec 'touch ran'\n"
     "  says 'does not work here' \"$SELF\" --without $feature \"$AS\" doctor; ls\n"
     "  \"$SELF\" --without $feature \"$AS\" exec --isolation landlock 'echo weaker'\n"
     "done\n",
     "125\n1\nweaker\n125\n1\nweaker\n"},

    {"a_container_with_a_masked_proc_gets_the_cure",
     "masked() { unshare -rm sh -c 'mount --bind /dev/null /proc/uptime && exec \"$@\"' - \"$@\"; }\n"
     "says systempaths=unconfined masked \"$AS\" exec 'touch ran'; ls\n"
     "says 'no   a fresh /proc' masked \"$AS\" doctor\n",
     "125\n1\n"},

    {"the_hosts_proc_may_have_other_access_time_flags",
     "unshare -m true 2>/dev/null || exit 77\n"
     "for flags in noatime strictatime,nodiratime; do\n"
     "  unshare -m sh -c \"mount -o remount,bind,$flags /proc && '$AS' exec 'echo ran'\"; done\n",
     "ran\nran\n"},

    {"no_namespace_outlasts_its_sandbox_for_long",
     "unshare -r bash -c 'echo 4 >/proc/sys/user/max_mnt_namespaces || exit 77\n"
     "  for _ in {1..10}; do until \"$AS\" exec : 2>/dev/null; do\n"
     "    ((SECONDS < 60)) || exit 1; sleep .05; done; done; echo ran'\n",
     "ran\n"},

    {"a_step_that_fails_runs_nothing",
     "for call in unshare setns open_tree mount_setattr move_mount capset \\\n"
     "  landlock_add_rule landlock_restrict_self; do\n"
     "  status \"$SELF\" --without $call \"$AS\" exec 'touch ran' 2>/dev/null\n"
     "done | uniq -c | tr -d ' '; ls\n"
     "says 'cannot mount' \"$SELF\" --without move_mount \"$AS\" exec 'touch ran'\n",
     "8125\n125\n"},

    {"a_wrapper_does_not_run_above_the_hosts_mounts",
     "profile \"{'command_policies': {'commands': {'ls': {'wrapper': ['nice'], 'sandbox': {}}}}}\"\n"
     "for call in pivot_root umount2; do\n"
     "  \"$SELF\" --without $call \"$AS\" exec --profile ../p.json 'ls -d /' 2>&1 | grep -c \"sandbox's root\"\n"
     "done\n",
     "1\n1\n"},

    {"a_single_job_that_comes_late_hears_why_its_view_failed",
     "\"$SELF\" --late | grep -c 'cannot mount'; ls\n",
     "1\n"},

    {"with_no_landlock_only_unconfined_runs",
     "without() { \"$SELF\" --without landlock_create_ruleset \"$AS\" \"$@\"; }\n"
     "says lsm= without exec true; says 'only --unconfined' without doctor\n"
     "without exec --unconfined 'echo ran'\n",
     "125\n1\nran\n"},

    {"doctor_names_a_call_that_is_missing",
     "says 'needs signalfd (CONFIG_SIGNALFD)' \"$SELF\" --without signalfd4 \"$AS\" doctor\n"
     "says 'needs kcmp' \"$SELF\" --without kcmp \"$AS\" doctor\n"
     "says CONFIG_POSIX_MQUEUE \"$SELF\" --without mq_unlink \"$AS\" doctor\n"
     "for call in execveat capset setns open_tree move_mount; do\n"
     "  says $call \"$SELF\" --without $call \"$AS\" doctor; done | uniq\n",
     "1\n0\n0\n1\n"},

    {"abi_2_keeps_the_default_guarantees",
     "need python3; old() { \"$SELF\" --without abi-above-2 \"$AS\" \"$@\"; }; run() { old exec \"$@\"; }\n"
     "repo; mkdir ../r; echo r >../r/f; serve_socket ../socket\n"
     "try 'touch a && git add a && git commit -qm a'; try 'mv .git g'\n"
     "try --read ../r -- python3 -c 'import os; os.truncate(\"../r/f\", 0)'\n"
     "try -- python3 -c \"$CONNECT\" ../socket; says 'no   Landlock: truncation' old doctor\n"
     "profile \"{'network': {'tcp_connect_ports': [1]}}\"\n"
     "says 'tcp_connect_ports needs' old profile check ../p.json\n"
     "says 'tcp_connect_ports needs' run --profile ../p.json true\n",
     "yes\nno\nno\nno\n0\n125\n125\n"},

    {"isolation_landlock_confines_files_and_the_network",
     "need python3; repo; echo s >~/secret; serve_socket ../socket\n"
     "for feature in user-namespaces abi-above-2; do\n"
     "  run() { \"$SELF\" --without $feature \"$AS\" exec --isolation landlock \"$@\"; }\n"
     "  try 'mktemp && git commit -q --allow-empty -m a && cat /etc/passwd'\n"
     "  for code in 'open(\"../home/secret\")' 'os.truncate(\"../home/secret\", 0)' \\\n"
     "    'os.open(\"../home/secret\", os.O_TRUNC)' 'open(\"/etc/shadow\")' 'socket.socket()' \\\n"
     "    'open(\"/tmp/x\", \"w\")' 'socket.socket(socket.AF_UNIX).connect(\"../socket\")'; do\n"
     "    try -- python3 -c \"import os, socket; $code\"; done | uniq -c | tr -d ' '\n"
     "done; cat ~/secret\n",
     "yes\n7no\nyes\n7no\ns\n"},

    {"isolation_landlock_guards_what_it_cannot_make_read_only",
     "repo; touch .git/hooks/mine; echo '{\"extends\": \"workspace\", \"isolation\": \"landlock\"}' >p.json\n"
     "run --profile p.json 'touch .git/hooks/new; git config core.pager x; echo >>p.json' 2>/dev/null\n"
     "ls .git/hooks | grep -v sample; status git config core.pager; wc -l <p.json\n",
     "mine\n1\n1\n"},

    {"isolation_landlock_refuses_what_it_cannot_enforce",
     "weak() { profile \"{'extends': 'workspace', 'isolation': 'landlock', $2}\"; says \"$1\" run true; }\n"
     "weak command_policies \"'command_policies': {'commands': {'ls': {}}}\"\n"
     "weak allow_domain \"'network': {'allow_domain': ['example.com']}\"\n"
     "weak open_port \"'network': {'open_port': [8000]}\"\n"
     "weak filesystem.deny \"'filesystem': {'deny': ['.env']}\"\n"
     "mkdir -p ../r/d; touch ../r/d/{a,b}\n"
     "weak '' \"'filesystem': {'read': ['../r'], 'deny': ['../r/d/a']}\"\n"
     "try 'cat ../r/d/a'; try 'cat ../r/d/b'\n",
     "125\n125\n125\n125\n0\nno\nyes\n"},
};
/* clang-format on */

/* Answers each question for Landlock's version, for as long as the command lives. */
static _Noreturn void claim_abi(pid_t parent, int listener, int abi)
{
    struct seccomp_notif *question;
    struct seccomp_notif_resp *answer;

    prctl(PR_SET_PDEATHSIG, (unsigned long)SIGKILL);
    if (seccomp_notify_alloc(&question, &answer) < 0)
        abort();
    while (getppid() == parent) {
        memset(question, 0, sizeof(*question));
        if (seccomp_notify_receive(listener, question) < 0)
            continue; /* the caller was interrupted, and will ask again */
        *answer = (struct seccomp_notif_resp){.id = question->id, .val = abi};
        seccomp_notify_respond(listener, answer);
    }
    _exit(0);
}

static void withhold(const char *feature)
{
    scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ALLOW);
    struct scmp_arg_cmp new_user = SCMP_A0(SCMP_CMP_MASKED_EQ, CLONE_NEWUSER, CLONE_NEWUSER);
    bool older = strcmp(feature, "abi-above-2") == 0;
    pid_t self = getpid();
    int rc;

    if (older)
        rc = seccomp_rule_add(filter, SCMP_ACT_NOTIFY, SCMP_SYS(landlock_create_ruleset), 1,
                              SCMP_A2(SCMP_CMP_EQ, 1));
    else if (strcmp(feature, "user-namespaces") == 0)
        rc = seccomp_rule_add(filter, SCMP_ACT_ERRNO(EPERM), SCMP_SYS(clone), 1, new_user);
    else
        rc = seccomp_rule_add(filter, SCMP_ACT_ERRNO(EPERM), seccomp_syscall_resolve_name(feature),
                              0);
    if (rc < 0 || seccomp_load(filter) < 0)
        abort();
    if (older && fork() == 0)
        claim_abi(self, seccomp_notify_fd(filter), 2);
    seccomp_release(filter);
}

/* A host so slow that its supervisor has left before the job is sent. */
static int run_late(void)
{
    struct execd_sandbox_options options = {.size = sizeof(options), .single_job = true};
    struct execd_sandbox *sandbox;
    struct execd_result *result = NULL;
    struct execd_error error;

    withhold("move_mount");
    if (execd_sandbox_open(&options, &sandbox, NULL) < 0 ||
        waitid(P_ALL, 0, &(siginfo_t){0}, WEXITED | WNOWAIT) < 0)
        abort();
    withhold("user-namespaces"); /* so that no second supervisor can give the reason */
    if (execd_run(sandbox, "touch ran", NULL, &result, &error) < 0)
        puts(error.message);
    execd_result_free(result);
    execd_sandbox_close(sandbox);
    return 0;
}

int main(int argc, char **argv)
{
    if (argc == 2 && strcmp(argv[1], "--late") == 0)
        return run_late();
    if (argc > 3 && strcmp(argv[1], "--without") == 0) {
        withhold(argv[2]);
        execvp(argv[3], argv + 3);
        abort();
    }
    return scenarios_run(scenarios, COUNT_OF(scenarios), argc, argv);
}
