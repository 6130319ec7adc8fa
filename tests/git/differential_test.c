/* Random sequences of git commands give the same statuses, refs, index and files in jobs as
 * outside. SEED and COUNT choose other sequences. */
#include "helpers.h"

/* clang-format off */
static const struct scenario scenarios[] = {
    {"git_gives_the_same_in_a_job", HELPERS
     "export GIT_AUTHOR_DATE='1700000000 +0000' GIT_COMMITTER_DATE='1700000000 +0000'\n"
     "git config --global protocol.file.allow always; git config --global core.editor true\n"
     "echo '*.tmp' >~/ignore; git config -f ~/included merge.conflictStyle diff3; repo ../lib\n"
     "make_checkout() { mkdir -p $1/w; cd $1/w; project; git config include.path ~/included\n"
     "  git config core.excludesFile ~/ignore; git branch bare; git submodule -q add \"$top/lib\" mod\n"
     "  mkdir -p .claude/commands .husky pkg/.claude; repo nested; echo nested >>.git/info/exclude\n"
     "  for v in 1 2; do echo \"{\\\"hooks\\\":$v}\" | tee .mcp.json {.,pkg}/.claude/settings.json >.husky/pre-push\n"
     "    echo prose >.claude/commands/c$v.md; commit; git branch v$v; done\n"
     "  git rm -qr .husky .mcp.json; commit; git worktree add -q ../outer; echo s >../outer/s\n"
     "  git -C ../outer add s; git init -q --bare .git/up.git; git remote add up .git/up.git\n"
     "  echo .claude/worktrees >>.git/info/exclude; }\n"
     "state='git for-each-ref; git symbolic-ref -q HEAD; git ls-files -s; git status --porcelain\n"
     "  git config --local -l | sort; git worktree list --porcelain | sed \"s|${PWD%/*}||\"\n"
     "  find . -name .git -prune -o -type f -print | sort | xargs md5sum'\n"
     "branches=(main bare v1 v2 topic)\n"
     "commands=('git switch -q BRANCH' 'git checkout -q BRANCH' 'git checkout -qB topic BRANCH'\n"
     "  'git merge -q BRANCH || git merge --abort' 'git rebase -q BRANCH || git rebase --abort'\n"
     "  'git cherry-pick BRANCH || git cherry-pick --abort' 'git reset -q --hard BRANCH'\n"
     "  'git checkout BRANCH -- .claude' 'echo % >file; git commit -qam %' 'git add -A; git commit -qm %'\n"
     "  'mkdir -p .claude/commands; echo % >.claude/commands/n%.md' 'touch u% x.tmp'\n"
     "  'echo % >file; git stash -q' 'git stash -uq' 'git stash pop -q || git reset -q --hard'\n"
     "  'git clean -qfd' 'git rm -q .claude/commands/c1.md' 'git push -qu up HEAD:refs/heads/p%'\n"
     "  'git config branch.b%.description %' 'git config alias.a% status' 'git fetch -q up'\n"
     "  'git remote add r% https://example.com/%' 'git worktree add -q .claude/worktrees/t% v1 --detach'\n"
     "  'for t in .claude/worktrees/*; do git worktree remove -f $t; done' 'git worktree prune'\n"
     "  'git gc -q' 'git submodule -q update --init' 'git submodule -q deinit -f mod'\n"
     "  'git -C nested commit -q --allow-empty -m %; git -C nested config user.name %')\n"
     "top=${PWD%/*}\n"
     "for seed in $(seq ${SEED:-1} $((${SEED:-1} + ${COUNT:-2} - 1))); do\n"
     "  (make_checkout $top/in$seed); (make_checkout $top/out$seed); RANDOM=$seed\n"
     "  for step in $(seq 25); do\n"
     "    line=${commands[RANDOM % ${#commands[@]}]}; line=${line//BRANCH/${branches[RANDOM % 5]}}\n"
     "    line=\"{ ${line//%/$step}; } >/dev/null 2>&1; echo \\$?; $state; :\"; echo \"${line%%>/dev*}\" >>~/log\n"
     "    (cd $top/out$seed/w; bash -c \"$line\") >~/outside 2>&1\n"
     "    (cd $top/in$seed/w; \"$AS\" exec --read $top/lib --notes report \"$line\") >~/inside 2>&1\n"
     "    diff ~/outside ~/inside || { echo seed $seed; cat ~/log; exit 1; }\n"
     "  done\n"
     "  rm ~/log; git -C $top/in$seed/outer show :s\n"
     "done | uniq\n",
     "s\n"},
};
/* clang-format on */

int main(int argc, char **argv)
{
    return scenarios_run(scenarios, COUNT_OF(scenarios), argc, argv);
}
