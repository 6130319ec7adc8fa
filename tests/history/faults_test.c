/* The history when a process is killed, the disk is full, or events fail. */
#include "helpers.h"

/* clang-format off */
#define FAULTS HISTORY \
    "store() { echo ~/.cache/agent-sandbox/checkouts/*/history; }\n" \
    "edit_store() { (cd $(store); python3 -c 'import glob, os, struct, sys\n" \
    "def put(name, at, data): os.pwrite(os.open(name, os.O_WRONLY), data, at)\n" \
    "table = glob.glob(\"table-*\")[0]; exec(sys.stdin.read())'); }\n" \
    "recorder() { local pid; for pid in $(children $(($(children $server)))); do\n" \
    "  [ \"$(cat /proc/$pid/comm)\" != execd-recorder ] || echo $pid; done; }\n" \
    "apart() { unshare -rm true || exit 77; export -f $(compgen -A function)\n" \
    "  XDG_RUNTIME_DIR=~ unshare -rm bash -ec \"\n" \
    "  trap 'kill \\$(jobs -p) 2>/dev/null || :; wait' EXIT; $1\"; }\n" \
    "locked() { python3 -c 'import fcntl, sys, time\n" \
    "file = open(sys.argv[1], \"r+\"); fcntl.lockf(file, fcntl.LOCK_EX, 1, 1); open(sys.argv[2], \"w\"); time.sleep(600)\n" \
    "' $(store)/head ~/locked & locker=$!; await ~/locked; }\n"

static const struct scenario scenarios[] = {
    {"a_killed_undo_is_completed_by_the_next", FAULTS
     "need strace; strace -o /dev/null true || exit 77; project; mkdir d; echo 1 | tee d/a >turn; mark first\n"
     "job 'git switch -qc b; rm -r d turn; mkdir turn; echo 2 | tee turn/a >file; git add .; git commit -qm 2'; mark last\n"
     "for call in pwrite64 /^renameat unlinkat mkdirat; do for n in 1 2 4 7; do\n"
     "  ASAN_OPTIONS=detect_leaks=0 strace -o /dev/null -e trace=$call -e inject=$call:signal=KILL:when=$n \"$AS\" undo >&3 ||\n"
     "    { kills=$((kills + 1)); as undo >&3; }\n"
     "  same first; as redo >&3; same last\n"
     "done; done 2>&3; git fsck >&3; [ $kills -ge 10 ]\n",
     ""},

    {"a_job_that_is_lost_with_its_sandbox_can_be_undone", FAULTS
     "echo 0 | tee a b >c; serve --history; job 'echo 1 >a'; echo mine >b\n"
     "hold 'rm a b'; supervisor=$(($(children $server))) old=$(recorder); kill -STOP $server; lose; kill -KILL $server\n"
     "wait $holder $server 2>&3 || :; while [ -e /proc/$old ]; do sleep .02; done\n"
     "says 'undo it by its id' as undo; as undo 2 >&3; cat a b c\n",
     "125\n1\nmine\n0\n"},

    {"a_dead_recorder_is_replaced_and_stops_no_job", FAULTS
     "echo 0 >a; serve --history; job :\n"
     "for i in 1 2 3 4; do old=$(recorder); kill -KILL $old; while [ -e /proc/$old ]; do sleep .02; done\n"
     "  says 'undo does not cover' job \"echo $i >a; echo ran\"; done; as undo --force >&3; cat a\n",
     "ran\nran\nran\n0\n2\n"},

    {"no_job_waits_long_for_a_snapshot", FAULTS
     "need python3; echo 0 >a; job :; locked; serve --history\n"
     "says 'snapshot is not ready' job --timeout 2s 'echo 1 >b'; cat b; kill $locker; wait $locker || :\n"
     "job 'rm a' 2>&1; as undo >&3; cat a\n",
     "0\n1\n0\n"},

    {"a_full_store_stops_no_job_and_recovers", FAULTS
     "mkdir -p ~/.cache; echo 0 >a; apart 'mount -t tmpfs -o size=4m,mode=700 t ~/.cache; serve --history; job :\n"
     "  head -c 3000000 /dev/zero >~/.cache/fill; head -c 2000000 /dev/urandom >big; mark first\n"
     "  says \"undo may not cover this job\" job \"echo 1 >a\"; cat /dev/zero >>~/.cache/fill 2>&3 || :\n"
     "  says \"nothing was changed\" as undo; cat a; says \"undo \" job \"echo 1 >b\"; rm b\n"
     "  rm ~/.cache/fill; as undo >&3; job \"rm big\" 2>&1; as undo >&3; same first'\n",
     "0\n125\n1\n0\n"},

    {"an_undo_that_fills_the_disk_is_completed_later", FAULTS
     "mkdir ../disk; apart 'mount -t tmpfs -o size=1m t ../disk; cd ../disk\n"
     "  for f in a b c; do head -c 200000 /dev/urandom >$f; done; mark first; job \"rm a b c\"\n"
     "  head -c 700000 /dev/zero >fill; says \"stopped halfway\" as undo; ls -A; rm fill; as undo >&3; same first'\n",
     "125\na\nfill\n"},

    {"a_walk_takes_over_when_watches_run_out", FAULTS
     "mkdir -p d{1..60}/in; for d in d*; do echo 0 >$d/in/f; done\n"
     "apart 'echo 40 >/proc/sys/user/max_inotify_watches; serve --history; job :\n"
     "  for f in d*/in/f; do echo 1 >$f; done; mark first\n"
     "  job \"for d in d*; do echo 2 >\\$d/in/f; mkdir \\$d/new; done\" 2>&1; as undo >&3; same first'\n",
     ""},

    {"a_walk_takes_over_when_events_overflow", FAULTS
     "most=$(cat /proc/sys/fs/inotify/max_queued_events); [ $most -le 65536 ] || exit 77\n"
     "echo 0 | tee a b >c; serve --history; mark first; supervisor=$(($(children $server)))\n"
     "hold :; kill -STOP $supervisor $(recorder); exec 4>>a 5>>b\n"
     "for ((i = 0; i <= most / 2; i++)); do echo >&4; echo >&5; done; rm c; kill -CONT $(recorder) $supervisor\n"
     "release; as undo >&3; cat c\n",
     "0\n"},

    {"damage_and_later_formats_are_named", FAULTS
     "echo precious >a; job 'rm a'; sed -i s/precious/PRECIOUS/ $(store)/pack-*\n"
     "says 'missing or damaged' as undo; ls; printf '\\2\\2\\2\\2' | dd of=$(store)/head conv=notrunc 2>&3\n"
     "says 'later release' as changes; says 'later release' job 'echo 1 >a'; cat a\n",
     "1\n125\n0\n1\n"},

    {"a_long_job_that_may_hold_the_users_edits_waits_for_its_id", FAULTS
     "need python3; job 'echo 1 >a'; edit_store <<'END'\n"
     "put('entries/000000000001', 2, b'\\x08' + b'\\x81' * 7 + b'\\0')\n"
     "END\n"
     "says 'undo it by its id' as undo; ls; as undo 1 >&3; ls\n",
     "125\na\n"},

    {"entries_past_the_count_go", FAULTS
     "need python3; job 'echo 1 >a'; edit_store <<'END'\n"
     "for number in range(2, 2301): os.link('entries/000000000001', 'entries/%012d' % number)\n"
     "put('head', 16, struct.pack('Q', 2300))\n"
     "END\n"
     "job 'echo 2 >a'; ls $(store)/entries | sed -n '1p;$='; as undo >&3; cat a\n",
     "000000000302\n2000\n1\n"},

    {"the_store_keeps_to_its_sizes", FAULTS
     "need python3; for f in a b c; do head -c 200000 /dev/urandom >$f; done; job 'rm a'; job 'rm b'\n"
     "weigh() { edit_store <<END\n"
     "for at in range(0, os.path.getsize(table), 48):\n"
     "    if struct.unpack_from('Q', open(table, 'rb').read(), at + 40)[0] >= 200000: put(table, at + 40, struct.pack('Q', $1 << 30))\n"
     "END\n"
     "}\n"
     "weigh 2; job 'echo 1 >d'; as changes --list | cut -c4 | xargs; ls $(store)/large | wc -l\n"
     "weigh 6; echo new >e; says 'has reached its 10 GiB' job 'echo 2 >d'; cat d\n",
     "2 3\n2\n0\n2\n"},

    {"old_entries_go_with_their_contents", FAULTS
     "need python3; head -c 200000 /dev/urandom >a; job 'rm a'; ls $(store)/large | wc -l\n"
     "edit_store <<'END'\n"
     "put('entries/000000000001', 3, (b'\\x81' * 7 + b'\\0') * 2); put('head', 40, bytes(8))\n"
     "END\n"
     "job 'echo 1 >b'; ls $(store)/large | wc -l; as changes --list | wc -l; as undo >&3; ls\n",
     "1\n0\n1\n"},
};
/* clang-format on */

int main(int argc, char **argv)
{
    return scenarios_run(scenarios, COUNT_OF(scenarios), argc, argv);
}
