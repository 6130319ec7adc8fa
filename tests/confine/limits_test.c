/* Limits, and their verdict. Each hog and storm here is bounded by its own code. */
#include "scenario.h"

/* clang-format off */
/* `hog N CODE` prints a line that fills N MiB and then runs that Python code. */
#define VERDICT \
    "need python3\n" \
    "verdict() { run --timeout 100 --report ../r \"$@\" >/dev/null 2>&1 || :\n" \
    "  grep -oE '\"(status|outcome|limit)\": ?\"?\\w+' ../r | sed '/status/{1!d}; s/.*\\W//' | xargs; }\n" \
    "hog() { echo \"python3 -Sc 'import mmap, os, signal, threading, time\n" \
    "b = b\\\"x\\\" * ($1 << 20); $2'\"; }\n"

static const struct scenario scenarios[] = {
    {"memory_is_that_of_the_whole_job",
     VERDICT
     "verdict --max-memory 128M \"$(hog 48 'time.sleep(.2)')\"\n"
     "verdict --max-memory 128M \"for i in 1 2 3; do $(hog 48 'time.sleep(60)') & done; wait\"\n"
     "says 'its limit of 96 MiB of memory' run --max-memory 96M \"$(hog 128 'time.sleep(60)')\"\n",
     "0 exited\n137 limit memory\n137\n"},

    {"memory_is_only_what_is_in_use",
     VERDICT
     "forks='[os.fork() or (time.sleep(.2), os._exit(0)) for _ in range(4)]'\n"
     "spawns='[os.waitpid(os.posix_spawn(\"/bin/true\", [\"true\"], {}), 0) for _ in range(50)]'\n"
     "verdict --max-memory 128M \"$(hog 64 \"$forks; $spawns\")\"\n"
     "verdict --max-memory 96M \"$(hog 0 'm = mmap.mmap(-1, 1 << 36, 0x4002); time.sleep(.1)')\"\n"
     "truncate -s 128M f; read='m = mmap.mmap(os.open(\"f\", os.O_RDWR), 0); m.find(b\"x\")'\n"
     "verdict --max-memory 96M \"$(hog 0 \"$read; time.sleep(.1)\")\"\n",
     "0 exited\n0 exited\n0 exited\n"},

    {"files_in_memory_count",
     VERDICT
     "verdict --max-memory 96M 'head -c 128M /dev/zero >/dev/shm/f; sleep 60'\n"
     "write='f = os.memfd_create(\"f\"); [os.write(f, b) for _ in range(128)]'\n"
     "verdict --max-memory 96M \"$(hog 1 \"$write; time.sleep(60)\")\"\n",
     "137 limit memory\n137 limit memory\n"},

    {"detached_segments_count",
     VERDICT
     "fill='import ctypes as t; c = t.CDLL(None); c.shmat.restype = p = t.c_void_p\n"
     "for _ in range(16): at = p(c.shmat(c.shmget(0, len(b), 0o600), None, 0)); t.memmove(at, b, len(b)); c.shmdt(at)\n"
     "time.sleep(60)'\n"
     "verdict --max-memory 96M \"$(hog 8 \"$fill\")\"\n"
     "verdict --ephemeral --max-memory 96M \"$(hog 8 \"$fill\")\"\n",
     "137 limit memory\n137 limit memory\n"},

    {"the_peak_is_that_of_the_whole_job",
     VERDICT
     "run --report ../r \"for i in 1 2 3; do $(hog 32 'open(\"/tmp/n\", \"a\").write(\"x\"); time.sleep(60)') &\n"
     "  done; until [ \\\"\\$(cat /tmp/n)\\\" = xxx ]; do sleep .05; done 2>&-; sleep \\$((SECONDS / 2 + 1))\n"
     "  kill \\$(jobs -p)\"\n"
     "python3 -c 'import json; print(96 <= json.load(open(\"../r\"))[\"peak_memory_bytes\"] >> 20 < 200)'\n",
     "True\n"},

    {"processes_count_with_threads_and_wherever_they_go",
     VERDICT
     "verdict --max-processes 4 'sleep .1 | sleep .1 | sleep .1'\n"
     "verdict --max-processes 4 'for i in 1 2 3 4; do setsid -f sleep 60; done; sleep 60'\n"
     "threads='[threading.Thread(target=time.sleep, args=[60]).start() for _ in range(4)]'\n"
     "verdict --max-processes 4 \"$(hog 0 \"$threads\")\"\n"
     "verdict --unconfined --max-processes 4 --drain-grace 60 '(for i in {1..9}; do sleep 60 & done) &'\n",
     "0 exited\n137 limit processes\n137 limit processes\n137 limit processes\n"},

    {"cpu_time_adds_up",
     VERDICT
     "verdict --max-cpu 10s 'sleep .1'\n"
     "verdict --max-cpu 100ms 'while :; do /bin/true; done'\n"
     "verdict --max-cpu 100ms 'while :; do setsid -f true; done'\n"
     "verdict --max-cpu 1ms \"$(hog 8 pass)\"\n"
     "verdict --max-cpu 60s --timeout 50ms 'while :; do :; done'\n",
     "0 exited\n137 limit cpu\n137 limit cpu\n137 limit cpu\n124 timed_out\n"},

    {"file_size_gives_a_verdict_if_it_ends_the_job",
     VERDICT
     "verdict --max-file-size 4K 'head -c 4K /dev/zero | tee a >b'\n"
     "verdict --max-file-size 4K 'head -c 5K /dev/zero >a'; wc -c <a\n"
     "verdict --max-file-size 4K 'printf %5000s x >a; exit 3'\n"
     "verdict --max-file-size 4K 'head -c 5K /dev/zero >a; exit 3'\n"
     "verdict 'ulimit -f 4; head -c 5K /dev/zero >a'\n",
     "0 exited\n137 limit file_size\n4096\n137 limit file_size\n3 exited\n153 signaled\n"},

    {"output_can_end_a_job",
     VERDICT
     "for line in 'printf 1234' 'printf 12345' 'yes >&2' 'echo 12345; sleep 60'; do\n"
     "  verdict --max-output 4 --on-max-output end \"$line\"; done\n"
     "says 'needs --max-output' run --on-max-output end true\n",
     "0 exited\n137 limit output\n137 limit output\n137 limit output\n125\n"},

    {"a_request_can_only_lower_the_profiles_ceiling",
     VERDICT
     "profile \"{'extends': 'workspace', 'resources': {'max_processes': 3, 'cpu_seconds': 90,\n"
     "  'memory_bytes': 100663296, 'max_file_size_bytes': 2048}}\"\n"
     "says 'limit of 3 processes' run 'sleep 60 | sleep 60 | sleep 60'\n"
     "says 'limit of 3 processes' run --max-processes 99 'sleep 60 | sleep 60 | sleep 60'\n"
     "says 'limit of 2 processes' run --max-processes 2 'sleep 60 | sleep 60'\n"
     "says 'limit of 96 MiB' run --max-memory 1G \"$(hog 128 'time.sleep(60)')\"\n"
     "says 'limit of 2 KiB' run --max-file-size 1G 'ulimit -f unlimited; seq 9999 >f'\n"
     "\"$AS\" profile show ../p.json | grep -c 'cpu_seconds: 90'\n",
     "137\n137\n137\n137\n137\n1\n"},

    {"the_defaults_are_shares_of_what_the_caller_has",
     VERDICT
     "(ulimit -m 163840\n"
     " says 'default limit of 120 MiB' run \"$(hog 160 'time.sleep(60)')\"\n"
     " verdict --max-memory 1G \"$(hog 160 'time.sleep(.1)')\"\n"
     " says '/dev/shm passed' run 'head -c 64M /dev/zero >/dev/shm/f; sleep 60')\n"
     "run 'until [ $(</proc/self/oom_score_adj) = 1000 ]; do sleep .01; done' && echo first\n",
     "137\n0 exited\n137\nfirst\n"},

    /* In a user namespace, the limit counts no other test's processes. */
    {"a_storm_ends_its_job_and_the_kernel_bounds_it",
     "[ $UID = 0 ] || { apart='unshare -c'; $apart true || exit 77; }\n"
     "limited() { $apart prlimit --nproc=200 \"$AS\" exec \"$1\"; }\n"
     "storm='f() { (($1)) && { f $(($1 - 1)) & f $(($1 - 1)) & }; sleep 60; }; f 9'\n"
     "says 'default limit of 100 processes' limited \"$storm\"\n"
     "if [ $UID = 0 ]; then\n"
     "  \"$AS\" doctor | grep -q 'pid_max holds' || exit 77\n"
     "  echo $(($(limited 'cat /proc/sys/kernel/pid_max') - 300))\n"
     "else limited 'ulimit -Hu'; fi\n",
     "137\n150\n"},

    {"the_kernel_bounds_an_ordinary_users_job_apart_from_others",
     "[ $UID != 0 ] || exit 77\n"
     "profile \"{'extends': 'workspace', 'command_policies': {'commands': {'bash': {\n"
     "  'sandbox': {}}}}}\"\n"
     "run --max-processes 5 'ulimit -Hu; grep -c \"^CapEff:.0*$\" /proc/$$/status\n"
     "  [ $(bash -c \"ulimit -Hu\") -gt 26 ] && echo apart'\n",
     "26\n1\napart\n"},

    {"a_command_is_metered_for_each_launch",
     VERDICT
     "profile \"{'extends': 'workspace', 'command_policies': {'commands': {'bash': {'sandbox': {\n"
     "  'exec_paths': ['/usr/bin', '/bin'],\n"
     "  'resources': {'max_processes': 3, 'memory_bytes': 100663296}}}}}}\"\n"
     "run \"bash -c 'sleep .1 | sleep .1' & bash -c 'sleep .1 | sleep .1' && wait \\$! && echo apart\"\n"
     "says 'bash was stopped: it passed max_processes' run \"bash -c 'sleep 60 | sleep 60 | sleep 60'\"\n"
     "says 'it passed memory_bytes' run \"bash -c '</dev/zero dd bs=128M count=1 | sleep 60'\"\n"
     "verdict --max-processes 2 \"bash -c 'sleep 60 | sleep 60'\"\n"
     "run --max-file-size 1K \"bash -c 'ulimit -Hf'\"\n",
     "apart\n137\n137\n137 limit processes\n1\n"},

    {"a_delegated_cgroup_is_used_and_left_empty",
     VERDICT
     "top=$(findmnt -n -t cgroup2 -o TARGET | head -n 1); ours=$top/execd-test-$$\n"
     "[ \"$top\" ] && mkdir -p \"$ours/leaf\" 2>/dev/null || exit 77\n"
     "trap 'rmdir \"$ours/leaf\" \"$ours\"' EXIT\n"
     "(echo 0 >\"$ours/leaf/cgroup.procs\"\n"
     " where() { run \"$@\" 'sed -n \"s,^0::.*/\\([a-z]*\\).*,\\1,p\" /proc/self/cgroup'; }\n"
     " where --max-cpu 60\n"
     " python3 -c 'import os, sys; os.setxattr(sys.argv[1], \"user.delegate\", b\"1\")' \"$ours\"\n"
     " where --max-cpu 60; where; \"$AS\" doctor | grep -c \"beneath $ours,\"\n"
     " unwaited='signal.signal(signal.SIGCHLD, signal.SIG_IGN)\n"
     "while os.fork(): time.sleep(.01)\n"
     "sum(range(99999))'\n"
     " verdict --max-cpu 300ms \"$(hog 0 \"$unwaited\")\")\n"
     "find \"$ours\" -name 'job-*'\n",
     "leaf\njob\nleaf\n1\n137 limit cpu\n"},
};
/* clang-format on */

int main(int argc, char **argv)
{
    return scenarios_run(scenarios, COUNT_OF(scenarios), argc, argv);
}
