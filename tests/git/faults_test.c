/* The private copies when a process is killed, the disk is full, or somebody holds a lock. */
#include "helpers.h"

/* clang-format off */
static const struct scenario scenarios[] = {
    {"a_timeout_or_a_dead_keeper_spares_nothing", HELPERS
     "project; serve\n"
     "says 'held .mcp.json' run 'rm -f .mcp.json; echo x >.mcp.json; kill -KILL $PPID; sleep 600'\n"
     "status test -e .mcp.json\n",
     "125\n1\n"},

    {"the_users_edits_stand_after_many_jobs_at_once_and_a_dead_keeper", HELPERS
     "project; serve; edit() { echo \"{\\\"a\\\": $1}\" >.mcp.json; run 'cat .mcp.json'; }\n"
     "for i in {1..6}; do for j in {1..40}; do run :; done & callers+=\" $!\"; done\n"
     "says 'held .git/config' run 'git config core.pager job'; wait $callers; edit 1\n"
     "for i in 2 3 4; do run :; status run 'kill -KILL $PPID; sleep 600' 2>&3; edit $i; done\n",
     "0\n{\"a\": 1}\n125\n{\"a\": 2}\n125\n{\"a\": 3}\n125\n{\"a\": 4}\n"},

    {"the_host_does_the_work_of_a_dead_supervisor", HELPERS
     "project; doomed 'git config user.name B; mkdir .husky; echo x >.husky/pre-commit'\n"
     "lose; status wait $host; grep -c 'held .husky/pre-commit' ../err || cat ../err\n"
     "git config user.name; stat -c %F .git/config; ls .husky\n",
     "125\n1\nB\nregular file\n"},

    /* Without namespaces, the keeper is sure to outlive its supervisor. */
    {"a_supervisor_that_dies_while_its_keeper_waits_for_it_is_lost_like_any_other", HELPERS
     "project; serve --isolation landlock; supervisor=$(($(children $server)))\n"
     "run 'echo $$ >shell; : >up; until [ -e go ]; do sleep .02; done; echo x >.mcp.json' 2>../err & job=$!\n"
     "await up; kill -STOP $supervisor; : >go; while [ -e /proc/$(<shell) ]; do sleep .02; done\n"
     "kill -KILL $supervisor; wait $job || :; grep -c 'held .mcp.json' ../err || cat ../err\n"
     "status test -e .mcp.json; run 'echo next'\n",
     "1\n1\nnext\n"},

    {"the_next_sandbox_does_the_work_of_a_dead_host", HELPERS
     "project; doomed 'git config core.pager x; mkdir .husky; echo x >.husky/pre-commit'\n"
     "kill -STOP $host; lose; kill -KILL $host; wait $host || :\n"
     "git config alias.s '!x'; mv ../work ../moved; cd ../moved; quietly :\n"
     "ls .husky; git config --get-regexp 'alias|pager'; stat -c %F .git/config\n",
     "alias.s !x\nregular file\n"},

    /* Python's lock stands for that of a keeper which the kernel has yet to kill. */
    {"a_sandbox_that_closes_before_lost_jobs_are_dead_leaves_the_users_next_save_alone", HELPERS
     "need python3; project; doomed :; kill -STOP $host; lose; kill -KILL $host; wait $host || :\n"
     "python3 -c 'import fcntl, sys, time\n"
     "file = open(sys.argv[1]); fcntl.lockf(file, fcntl.LOCK_SH, 1); open(\"locked\", \"w\"); time.sleep(600)' \\\n"
     "  ~/.cache/agent-sandbox/checkouts/*/lock & dying=$!\n"
     "await locked; run :; kill $dying; wait $dying || :\n"
     "git config core.pager mine; run : 2>&1; git config core.pager; stat -c %F .git/config\n",
     "mine\nregular file\n"},

    {"the_jobs_of_an_open_sandbox_without_mounts_do_not_keep_the_link", HELPERS
     "project; run --isolation landlock ': >up; until [ -e go ]; do sleep .02; done' & other=$!\n"
     "await up; run :; stat -c %F .git/config; : >go; wait $other\n",
     "regular file\n"},

    {"a_checkout_that_is_renamed_during_a_job_is_still_watched", HELPERS
     "project; hold :; here=$PWD\n"
     "run ': >up; until [ -e go ]; do sleep .02; done; echo x >.mcp.json; git config core.pager x' 2>&1 |\n"
     "  grep -c held & second=$!\n"
     "await up; mv ../work ../moved; cd ../moved; touch go; wait $second; release\n"
     "status test -e .mcp.json; status git config core.pager; run 'git config core.pager'\n",
     "1\n1\n1\nx\n"},

    {"a_kill_at_any_moment_loses_none_of_the_users_writes", HELPERS
     "project; mkdir .claude; RANDOM=1\n"
     "for i in $(seq 40); do\n"
     "  until git config alias.a$i '!x' 2>/dev/null; do quietly :; done; echo $i >.claude/u$i\n"
     "  \"$AS\" exec \"git config branch.b$i.remote .; git config core.pager x; echo x >.claude/j$i\" \\\n"
     "    2>/dev/null & host=$!\n"
     "  read -rt 0.0$((RANDOM % 2))$((RANDOM % 10))$((RANDOM % 9 + 1)) <> <(:) || :\n"
     "  kill -STOP $host 2>/dev/null && kill -KILL $(children $host) $host 2>/dev/null || :\n"
     "  wait $host 2>/dev/null || :\n"
     "done\n"
     "quietly :; git config --get-regexp 'alias|pager' | wc -l; ls .claude | wc -l\n"
     "run 'git config --get-regexp alias | wc -l; cat .claude/u* | wc -l'\n",
     "40\n40\n40\n40\n"},

    {"a_full_disk_loses_nothing_and_stops_no_job", HELPERS
     "unshare -rm true || exit 77; mkdir ../disk; cp ~/.gitconfig ..; export -f project commit repo run quietly try\n"
     "unshare -rm bash -ec 'mount -t tmpfs -o size=2m t ../disk; cd ../disk; export HOME=$PWD/home\n"
     "  mkdir home w; cp ../.gitconfig home; cd w; project; git config alias.s status; run :\n"
     "  quietly \"git init -q new; git config core.pager x; echo 1 >.mcp.json; echo >>new/.git/config\n"
     "    cat /dev/zero >fill; echo [core]pager=x >>new/.git/config; echo x >.mcp.json; :\"\n"
     "  cat .mcp.json 2>/dev/null || :; git -C new config core.pager || git config alias.s\n"
     "  cat /dev/zero >>fill 2>/dev/null || :; echo \"[alias]t=tag\" >>.git/config\n"
     "  run \"git config alias.t; rm fill\" 2>/dev/null; run \"git config alias.t; git config core.pager\"' 3>&2\n",
     "status\ntag\ntag\nx\n"},

    {"a_timeout_does_not_wait_for_a_lock", HELPERS
     "need python3; project; run :\n"
     "python3 -c 'import fcntl, glob, os, time\n"
     "file = open(glob.glob(os.path.expanduser(\"~/.cache/agent-sandbox/checkouts/*/lock\"))[0], \"r+\")\n"
     "fcntl.lockf(file, fcntl.LOCK_EX, 2); open(\"locked\", \"w\"); time.sleep(600)' &\n"
     "await locked; SECONDS=0; says 'holds the lock' run --timeout .2 'sleep 600'; [ $SECONDS -lt 9 ]\n",
     "124\n"},

    {"a_single_job_that_finds_no_ticket_is_vetted_all_the_same", HELPERS
     "project; run :\n"
     "python3 -c 'import fcntl, os, subprocess, sys\n"
     "fcntl.lockf(os.open(os.path.expanduser(\"~/.cache/agent-sandbox\"), os.O_RDONLY), fcntl.LOCK_SH)\n"
     "for line in sys.argv[2:]: subprocess.run([sys.argv[1], \"exec\", line], check=True)' \"$AS\" \\\n"
     "  'mkdir .husky; echo x >.husky/a' 'echo x >.mcp.json; while [ -e .mcp.json ]; do sleep .02; done' 2>/dev/null\n"
     "\"$AS\" held | sort\n",
     "added    .husky/a\nadded    .mcp.json\n"},

    {"watches_are_released", HELPERS
     "project; serve; run :; supervisor=$(($(children $server)))\n"
     "watches() { run 'touch .git/hooks/a.sample'; cat /proc/$supervisor/fdinfo/* | grep -c ^inotify; }\n"
     "before=$(watches); mkdir -p .far/away\n"
     "for i in $(seq 10); do run \"git init -q r$i\"; run \"mv r$i .far/away\"; done\n"
     "[ \"$(watches)\" -le $((before + 2)) ]\n",
     ""},

    {"a_deleted_cache_is_made_again", HELPERS
     "project; mkdir .claude; echo prose >.claude/a.md; serve; quietly 'git config core.pager x'\n"
     "rm -r ~/.cache; run 'cat .claude/a.md; git config user.name B' 2>&1; git config user.name\n"
     "rm ~/.cache/agent-sandbox/checkouts/*/copies/*/a.md; run 'cat .claude/a.md' 2>&1; cat .claude/a.md\n",
     "prose\nB\nprose\nprose\n"},

    {"the_record_of_the_old_guard_is_honoured_once", HELPERS
     "need python3; project; git config core.sshCommand mine; git config custom.key mine\n"
     "mkdir .vscode; echo mine | tee .vscode/tasks.json >.git/hooks/pre-push\n"
     "state=$(dirname \"$(\"$AS\" profile show | sed -n 's/^tmp: //p')\"); mkdir -p -m 700 \"${state%/*}\" \"$state\"\n"
     "python3 - \"$state\" <<'END'\n"
     "import os, struct, sys, time\n"
     "def number(n): return bytes([n]) if n < 128 else bytes([n & 127 | 128]) + number(n >> 7)\n"
     "def texts(*all): return number(len(all)) + b\"\".join(number(len(t) + 1) + t + b\"\\0\" for t in all)\n"
     "top = os.getcwdb(); config = top + b\"/.git/config\"\n"
     "body = (number(0) + texts(top) + texts(top + b\"/.mcp.json\") + texts() + texts() + number(0) +\n"
     "  texts(b\"%d %s key core.sshcommand\\nmine\" % (len(config), config)) + number(0))\n"
     "time.sleep(.02); head = struct.pack(\"4Q\", 1, time.time_ns() // 1000, len(body), 0); time.sleep(.02)\n"
     "open(sys.argv[1] + \"/inventory-0\", \"wb\").write(head + body)\n"
     "END\n"
     "git config core.sshCommand theirs; git config core.pager x; echo x | tee .mcp.json >.git/hooks/h\n"
     "touch .vscode/tasks.json; says held run :; git config --get-regexp 'ssh|pager|custom'; \"$AS\" held\n"
     "git config core.pager mine; run : 2>&1; git config core.pager; ls \"$state\" | grep -c inventory || :\n",
     "0\ncore.sshcommand mine\ncustom.key mine\nadded    .mcp.json\nadded    .git/hooks/h\n"
     "added    .git/config:core.pager\nmodified .git/config:core.sshcommand\nmine\n0\n"},

    {"an_edit_long_after_a_kill_is_the_users", HELPERS
     "need python3; project; doomed :; kill -STOP $host; lose; kill -KILL $host; wait $host || :\n"
     "python3 -c 'import struct, sys\n"
     "file = open(sys.argv[1], \"r+b\"); file.seek(8); file.write(struct.pack(\"2Q\", 1, 1))' \\\n"
     "  ~/.cache/agent-sandbox/checkouts/*/lock\n"
     "echo mine >.mcp.json; run : 2>&1; cat .mcp.json\n",
     "mine\n"},
};
/* clang-format on */

int main(int argc, char **argv)
{
    return scenarios_run(scenarios, COUNT_OF(scenarios), argc, argv);
}
