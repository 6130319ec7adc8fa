/* After random file and git operations in jobs, each undo gives the state before its job, each redo
 * the state after it, and `git fsck` passes. HISTORY_SEED and HISTORY_JOBS vary the run. */
#include "helpers.h"

/* clang-format off */
#define PROPERTY \
    "RANDOM=${HISTORY_SEED:-$seed}; jobs=${HISTORY_JOBS:-12}; export GIT_{AUTHOR,COMMITTER}_DATE='1000000000 +0000'\n" \
    "paths=(a b file .env d d/a d/e d/e/f g g/a 'h i' $'j\\nk' -l)\n" \
    "steps=('echo N >P' 'echo N >>P' 'mkdir -p P' 'mkdir -p P; echo N >P/a' 'rm -rf P' 'mv -T P Q' 'cp -aT P Q'\n" \
    "  'rm -rf P; ln -s Q P' 'ln P Q' 'chmod 500 P' 'chmod 755 P' ': >P' 'seq N 50000 >P' 'rm -rf ./*'\n" \
    "  'git add -A' 'git add -A; git commit -m N' 'git commit -a --amend -m N' 'git reset --hard @~'\n" \
    "  'git reset --hard' 'git clean -fdx' 'git stash -u' 'git stash pop' 'git switch -c bN' 'git switch main'\n" \
    "  'git tag tN' 'git merge -' 'git pack-refs --all' 'git status' 'git config user.name uN'\n" \
    "  'git reflog expire --expire=now --all; git gc --prune=now')\n" \
    "whole() { git fsck >&3 2>&3; }\n" \
    "echo .env >.gitignore; echo 0 | tee .env >a; mkdir -p d/e; mark 0; cp .git/index ~/first\n" \
    "for ((i = 1; i <= jobs; i++)); do line=\"echo $i >>log\"\n" \
    "  for ((n = RANDOM % 5; n >= 0; n--)); do step=${steps[RANDOM % ${#steps[@]}]}\n" \
    "    p=./${paths[RANDOM % ${#paths[@]}]} q=./${paths[RANDOM % ${#paths[@]}]}\n" \
    "    step=${step//N/$RANDOM}; step=${step//P/${p@Q}}; line=\"${step//Q/${q@Q}}; $line\"; done\n" \
    "  echo \"$line\" >&3; job \"$line\" >&3 2>&3; mark $i; whole\n" \
    "done; cp .git/index ~/last\n" \
    "as undo --since 1 >&3; same 0; cmp .git/index ~/first; whole; as redo >&3; same $jobs; cmp .git/index ~/last\n" \
    "for ((i = jobs - 1; i >= 0; i--)); do as undo >&3; same $i; whole; done\n" \
    "for ((i = 1; i <= jobs; i++)); do as redo >&3; same $i; whole; done\n"

static const struct scenario scenarios[] = {
    {"with_events", HISTORY "project; seed=1; serve --history\n" PROPERTY, ""},
    {"with_a_sandbox_for_each_job", HISTORY "project; seed=2\n" PROPERTY, ""},
};
/* clang-format on */

int main(int argc, char **argv)
{
    return scenarios_run(scenarios, COUNT_OF(scenarios), argc, argv);
}
