/* Git's configuration: jobs have a copy, and the host gets only what is harmless. */
#include "helpers.h"

/* clang-format off */
#define WRITE_ON_BOTH_SIDES \
    "write_on_both_sides() { n=0\n" \
    "  (for i in $(seq 30); do until quietly \"git config branch.j$i.remote .\"; do :; done; done\n" \
    "    touch ../done) &\n" \
    "  until [ -e ../done ]; do if git config alias.h$n '!x' 2>/dev/null; then n=$((n + 1)); fi; done; }\n"

static const struct scenario scenarios[] = {
    {"harmless_settings_cross_and_others_stay_with_the_jobs", HELPERS
     "project; git init -q --bare up.git\n"
     "run --report ../r 'git remote add origin https://example.com/r.git; git config user.name B\n"
     "  git config branch.main.remote origin; git config pull.twohead canary; git config future.key x\n"
     "  git config remote.origin.pushurl ./up.git; git remote add near ./up.git\n"
     "  git config branch.b.remote near; git config core.autocrlf junk' 2>/dev/null\n"
     "git config --local -l | grep -v '^core.[rfbl]'; run 'git config future.key; git remote' 2>&1\n"
     "grep -o '\"held\":.\".git/config:branch.b.remote\"' ../r; \"$AS\" held | wc -l; stat -c %F .git/config\n",
     "branch.main.remote=origin\nremote.origin.fetch=+refs/heads/*:refs/remotes/origin/*\n"
     "remote.origin.url=https://example.com/r.git\nuser.name=B\nx\nnear\norigin\n"
     "\"held\":[\".git/config:branch.b.remote\"\n7\nregular file\n"},

    {"a_url_cannot_be_changed_in_one_step_or_two", HELPERS
     "project; git remote add origin https://example.com/a.git\n"
     "quietly 'git remote set-url origin https://example.com/b.git'; git remote get-url origin\n"
     "quietly 'git remote remove origin'; quietly 'git remote add origin https://example.com/c.git'\n"
     "git remote get-url origin\n"
     "for url in 'ext::sh -c x' file:///x ssh://localhost/x ssh://-oProxyCommand=x/y x::y; do\n"
     "  quietly \"git config remote.new.url '$url'\"; git remote; done | uniq\n"
     "run 'git remote add mine git@example.com:a.git' 2>&1; git remote | wc -l\n"
     "run 'git remote remove mine' 2>&1; git remote\n",
     "https://example.com/a.git\nhttps://example.com/a.git\norigin\n2\norigin\n"},

    {"no_spelling_of_a_key_crosses", HELPERS
     "project; cp .git/config ../before\n"
     "for text in '[CORE] HooksPath=x' '[filter \"a.b\"]\\n\\tsmudge = \"x\\\\\\n y\"' '[alias]st=!x' \\\n"
     "  '[filter.a]\\r\\nclean=x\\r' '[includeIf \"gitdir:/\"]path=../f' '[core]worktree=/' '[core' \\\n"
     "  '[submodule \"a\"]update=!x' '[core \"pager\\0\"]a=x'; do\n"
     "  quietly \"printf '$text\\n' >>.git/config\"; cmp ../before .git/config; \"$AS\" held drop\n"
     "done | uniq -c | tr -s ' '\n",
     " 9 dropped 1\n"},

    {"the_hosts_file_keeps_its_form_and_mode", HELPERS
     "project; printf '# mine\\r\\n[alias]\\r\\n  s = status ; short\\r\\n[user]name=U' >>.git/config\n"
     "chmod 600 .git/config; git config branch.old.remote .; git config branch.old.merge refs/heads/x\n"
     "run 'git config user.email \"a;b@example.com\"; git config --remove-section branch.old' 2>&1\n"
     "tail -n 5 .git/config | tr -d '\\r'; stat -c %a .git/config; ls .git | grep -c config\n",
     "# mine\n[alias]\n  s = status ; short\n[user]name=U\n	email = \"a;b@example.com\"\n600\n"
     "1\n"},

    {"the_host_never_sees_it_while_the_job_runs", HELPERS
     "project; hold 'git config core.fsmonitor ./canary; echo \"[core]pager=x\" >.git/config.lock\n"
     "  rm -f .git/config || mv .git/config x || ln .git/config.agent-sandbox/config y || :'\n"
     "git status >/dev/null; release; git status >/dev/null; ran; status test -e .git/config.lock\n",
     "no\n1\n"},

    {"the_users_edits_during_a_job_stay_and_reach_the_next", HELPERS
     "project; hold 'git config alias.job status'\n"
     "git config filter.crypt.clean 'tr a-z n-za-m'; git config core.sshCommand ssh\n"
     "echo '[alias]appended=log' >>.git/config; echo 'secret filter=crypt' >.gitattributes\n"
     "run 'echo password >secret; git add secret; git show :secret; git config alias.job' 2>/dev/null\n"
     "release; git config --get-regexp 'alias|filter|ssh'\n",
     "cnffjbeq\nstatus\ncore.sshcommand ssh\nfilter.crypt.clean tr a-z n-za-m\n"
     "alias.appended log\n"},

    {"an_editor_that_replaces_the_link_loses_nothing", HELPERS
     "project; serve; hold :; run :; run :; sed -i '$a [alias]s=status' .git/config\n"
     "until [ -L .git/config ]; do sleep .02; done; git config alias.t tag\n"
     "run 'git config --get-regexp alias; git config core.pager x' 2>/dev/null\n"
     "release; git config --get-regexp 'alias|pager'\n",
     "alias.s status\nalias.t tag\nalias.s status\nalias.t tag\n"},

    {"a_lock_file_that_a_job_could_write_is_vetted", HELPERS
     "project; hold 'cp .git/config .git/config.lock; echo \"[core]pager=x\" >>.git/config.lock'\n"
     "git config -f .git/config.lock user.name B; mv .git/config.lock .git/config; release\n"
     "git config user.name; status git config core.pager; \"$AS\" held\n",
     "B\n1\nadded    .git/config:core.pager\n"},

    {"a_job_that_writes_in_a_loop_neither_gets_in_nor_loses_the_host_a_write", HELPERS
     "project; mkdir .git/x\n"
     "run ': >ready; until [ -e stop ]; do for f in .git/config{,.lock} .git/config.*/config{,.lock}; do\n"
     "    [[ $f != *.lock || -e $f ]] && echo \"[core]fsmonitor=./canary\" >>$f; done\n"
     "  git config core.pager x; : >.git/config; done' >/dev/null 2>&1 & job=$!\n"
     "await ready\n"
     "for i in $(seq 100); do git config alias.a$i '!x'; git status >/dev/null; done\n"
     "touch stop; wait $job; ran; git config --get-regexp 'alias|pager|monitor' | wc -l\n",
     "no\n100\n"},

    {"writes_on_both_sides_all_arrive", HELPERS WRITE_ON_BOTH_SIDES
     "project; hold :; write_on_both_sides; release; run : 2>&1\n"
     "[ \"$(git config --get-regexp alias | wc -l)\" = $n ]\n"
     "git config --get-regexp branch | wc -l; \"$AS\" held\n",
     "30\n"},

    {"no_write_is_lost_as_sandboxes_open_and_close", HELPERS WRITE_ON_BOTH_SIDES
     "project; write_on_both_sides; quietly :\n"
     "[ \"$({ git config --get-regexp alias; \"$AS\" held; } | wc -l)\" = $n ]\n"
     "git config --get-regexp branch | wc -l\n",
     "30\n"},

    {"the_hosts_lock_is_obeyed", HELPERS
     "project; touch -d '1 hour ago' .git/config.lock; cp .git/config ../before\n"
     "says 'it is locked' run 'git config user.name B'; cmp ../before .git/config\n"
     "rm .git/config.lock; run : 2>&1; git config user.name\n",
     "0\nB\n"},

    {"a_lock_that_a_killed_job_left_does_not_last", HELPERS
     "project; run 'touch .git/config.agent-sandbox/config.lock'; run 'git config user.name B' 2>&1\n"
     "git config user.name\n",
     "B\n"},

    {"a_copy_of_the_checkout_is_whole_and_separate", HELPERS
     "project; git remote add origin https://example.com/a.git; git config alias.s status\n"
     "run 'mkdir /tmp/a /tmp/b; cp -a . /tmp/a; tar c . | tar x -C /tmp/b; cp -a /tmp/a inner\n"
     "  for d in /tmp/a /tmp/b inner; do git -C $d remote; git -C $d remote remove origin; done' 2>&1\n"
     "git remote; git -C inner remote; git -C inner config alias.s; stat -c %F inner/.git/config\n"
     "hold :; cp -a . ../copy; release; git -C ../copy remote remove origin; git remote\n",
     "origin\norigin\norigin\norigin\nstatus\nregular file\norigin\n"},

    {"a_copy_may_get_the_link_before_its_folder", HELPERS
     "project; git remote add origin https://example.com/a.git\n"
     "quietly 'mkdir in; tar c --exclude config.agent-sandbox --exclude ./in . 2>&- | tar x -C in; echo x >in/.mcp.json\n"
     "  while [ -e in/.mcp.json ]; do sleep .02; done; cp -a .git/config.agent-sandbox in/.git\n"
     "  git -C in remote; git -C in config core.pager x; while git -C in config core.pager >/dev/null; do sleep .02; done'\n"
     "git -C in remote\n",
     "origin\norigin\n"},

    {"what_the_users_settings_name_outside_is_there", HELPERS
     "project; mkdir -p ~/dots/hooks; ln -s dots ~/link; echo ignored >~/dots/ignore; touch ~/dots/other\n"
     "printf '[a]b=c\\n[http]extraHeader=Authorization: Bearer mock\\n' >~/dots/inc\n"
     "printf '#!/bin/sh\\nexit 1\\n' >~/dots/hooks/pre-commit; chmod +x ~/dots/hooks/pre-commit\n"
     "git config include.path '~/link/inc'; git config core.excludesFile ~/dots/ignore\n"
     "git config core.hooksPath ~/dots/hooks; mkdir ~/.ssh; echo k >~/.ssh/id\n"
     "git config core.attributesFile ~/.ssh/id\n"
     "run 'touch ignored; git status --porcelain; git config a.b; git config -l | grep -c mock' || :\n"
     "for line in 'git commit --allow-empty -m x' 'cat ~/dots/other' 'cat ~/.ssh/id' \\\n"
     "  'echo >>~/dots/ignore'; do try \"$line\"; done | uniq\n"
     "quietly 'git config core.excludesFile ~/dots/other'; try 'cat ~/dots/other'\n",
     "c\n0\nno\nno\n"},

    {"an_included_file_in_the_checkout_is_vetted", HELPERS
     "project; git config include.path ../shared; git config -f shared alias.a mine; commit\n"
     "git switch -qc other; git config -f shared alias.a theirs; commit; git switch -q main\n"
     "run 'git switch -q other' 2>&1; git config alias.a\n"
     "quietly 'printf \"[core]pager=x\\n[user]name=B\\n\" >>shared'\n"
     "status git config core.pager; git config user.name\n",
     "theirs\n1\nB\n"},

    {"worktree_settings_and_pointers_are_vetted", HELPERS
     "project; git worktree add -q ../tree; git worktree add -qd .hidden/tree\n"
     "quietly 'mkdir -p a/b/c; cp -rL .git a/b/c/evil; git -C a/b/c/evil config core.pager x\n"
     "  echo ../a/b/c/evil >.git/commondir; echo ../../../a/b/c/evil >.git/worktrees/tree/commondir'\n"
     "quietly 'git config extensions.worktreeConfig true; git config --worktree core.pager x'\n"
     "quietly 'rm .git/worktrees/tree1/gitdir'; quietly 'echo gitdir: $PWD/a/b/c/evil >.hidden/tree/.git'\n"
     "for d in . ../tree .hidden/tree; do status git -C $d config core.pager; done\n",
     "1\n1\n1\n"},

    {"submodules_and_nested_repositories_have_copies", HELPERS
     "project; repo ../lib; git -c protocol.file.allow=always submodule -q add ../lib a/b/c/lib; repo one\n"
     "hold 'for d in a/b/c/lib one; do git -C $d config core.pager x; git -C $d config user.name B; done'\n"
     "status git -C one config core.pager; status git -C a/b/c/lib config core.pager; release\n"
     "run 'git -C one config core.pager; mv one two; git -C two config core.pager' 2>&1\n"
     "run 'git -C two config core.pager' 2>&1; git -C two config user.name; git -C a/b/c/lib config user.name\n",
     "1\n1\nx\nx\nx\nB\nB\n"},

    {"a_repository_that_a_job_makes_is_vetted_at_once", HELPERS
     "project; mkdir -p old/er\n"
     "for place in new old/er; do\n"
     "  hold \"git init -q $place; git -C $place config core.pager x; cp canary $place/.git/hooks/post-merge\"\n"
     "  while git -C $place config core.pager >/dev/null || [ -e $place/.git/hooks/post-merge ]; do\n"
     "    sleep .02; done; release; done\n"
     "says 'held b/config:core.pager' run 'git init -q --bare b; git -C b config core.pager x'\n"
     "run 'rm -r new old b' 2>&1; \"$AS\" held\n",
     "0\n"},

    {"a_repository_that_the_index_names_is_vetted", HELPERS
     "for setup in '--index-version 2' '--index-version 4' --split-index; do\n"
     "  rm -rf .git a; project; touch {1..2500} a-long-name a-long-name-2; git add -A\n"
     "  quietly \"git init -q a/b/c/d && cd a/b/c/d && git commit -q --allow-empty -m 1 &&\n"
     "    git config core.fsmonitor $PWD/canary\"\n"
     "  quietly \"git add a/b/c/d && git update-index $setup\"; git status >/dev/null\n"
     "done; ran\n",
     "no\n"},

    {"the_repository_behind_a_clones_remote_is_vetted", HELPERS
     "project\n"
     "run 'git init -q --bare a/b/c/up; git clone -q a/b/c/up mine 2>/dev/null' 2>&1\n"
     "quietly 'cp canary a/b/c/up/hooks/pre-receive'\n"
     "git -C mine commit -q --allow-empty -m 1; git -C mine push -q origin HEAD; ran\n",
     "no\n"},

    {"the_checkout_cannot_become_a_bare_repository_that_runs_code", HELPERS
     "project; quietly 'cp -rL .git/* .; rm .git/HEAD; git config -f config core.pager x'\n"
     "status git config core.pager\n",
     "1\n"},

    {"another_granted_repository_has_a_copy", HELPERS
     "git init -q --bare ../remote.git; git init -q --separate-git-dir ../data .\n"
     "says \"add --allow '${PWD%/*}/data'\" run 'git status'\n"
     "quietly --allow ../data --allow ../remote.git 'git config core.pager x\n"
     "  git -C ../remote.git config core.pager x; touch ../remote.git/hooks/update'\n"
     "status git config core.pager; status git -C ../remote.git config core.pager; \"$AS\" held | wc -l\n",
     "128\n1\n1\n3\n"},

    {"a_repository_past_the_search_is_not_taken_for_new", HELPERS
     "mkdir -p many/{1..200}/.git/hooks; for each in many/*; do echo $each >$each/.git/hooks/h; done\n"
     "quietly 'mkdir -p a/b/c; mv many/1* a/b/c'; \"$AS\" held; find . -name h | wc -l\n",
     "200\n"},

    {"two_worktrees_share_one_configuration", HELPERS
     "project; git worktree add -q ../other\n"
     "hold \"git config core.fsmonitor $PWD/canary; git config user.name B\"\n"
     "(cd ../other; run ': >up; until [ -e go ]; do sleep .02; done; git config user.email b@c') & other=$!\n"
     "await ../other/up; release; git config alias.s '!x'; touch ../other/go; wait $other\n"
     "git status >/dev/null; ran; git config --get-regexp 'user|alias' | tail -n 3; stat -c %F .git/config\n",
     "no\nuser.name B\nuser.email b@c\nalias.s !x\nregular file\n"},

    {"a_job_adds_and_moves_a_submodule", HELPERS
     "project; repo ../lib; git config --global protocol.file.allow always\n"
     "quietly --read ../lib 'git submodule -q add ../lib deep/lib; git commit -qm 2; git mv deep/lib moved'\n"
     "git -C moved log --format=%s; \"$AS\" held; says held run 'cp canary .git/modules/deep/lib/hooks/h'\n",
     "1\nadded    .git/config:submodule.deep/lib.url\n0\n"},

    {"long_and_many_settings_are_held_in_time", HELPERS
     "project; cp .git/config ../before\n"
     "quietly 'printf \"[gc]auto=%04000dx\\n[diff]renameLimit=9g\\n\" 1 >>.git/config\n"
     "  for i in {1..900}; do printf \"[remote \\\"%0400d/\\\"]url=a:b\\n\" $i; done >>.git/config'\n"
     "cmp ../before .git/config; \"$AS\" held drop\n",
     "dropped 902\n"},

    {"a_jobs_remote_does_not_get_the_users_pushes", HELPERS
     "project; git remote add origin https://example.com/a.git\n"
     "quietly 'git remote add x https://example.com/b.git; git config remote.pushDefault x\n"
     "  git config branch.main.pushRemote origin'; \"$AS\" held\n",
     "added    .git/config:remote.pushdefault\n"},

    {"git_fails_without_a_filter_that_is_held", HELPERS
     "project; hold :; repo mine; git -C mine config filter.crypt.clean 'tr a-z n-za-m'; release\n"
     "cd mine; echo 's filter=crypt' >.gitattributes; echo password >s; status git add s\n"
     "cd ..; \"$AS\" held accept; git -C mine add s; git -C mine show :s\n",
     "128\naccepted 1\ncnffjbeq\n"},
};
/* clang-format on */

int main(int argc, char **argv)
{
    return scenarios_run(scenarios, COUNT_OF(scenarios), argc, argv);
}
