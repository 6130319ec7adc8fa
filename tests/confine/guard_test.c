/* What a job adds that the host's git or agent would run is set aside when it ends. */
#include "scenario.h"

/* clang-format off */
/* `start` leaves a job running that has made its additions, and names its host and its supervisor.
 * `lose` kills that with its keeper, which might otherwise have time to act. */
#define LOSE_A_JOB \
    "children() { tr -d '\\n' </proc/$1/task/$1/children; }\n" \
    "start() { rm -rf .git .claude ready; repo\n" \
    "  \"$AS\" exec 'git config core.hooksPath h; mkdir .claude; echo {} >.claude/settings.json\n" \
    "    touch ready; sleep 600' 2>../err & host=$!\n" \
    "  until [ -e ready ]; do sleep .02; done; supervisor=$(($(children $host))); }\n" \
    "lose() { kill -STOP $supervisor; kill -KILL $(children $supervisor) $supervisor; }\n"

static const struct scenario scenarios[] = {
    {"fsmonitor_does_not_run_on_the_host",
     "repo; printf '#!/bin/sh\\ntouch ran\\n' >x; chmod +x x\n"
     "says 'set aside core.fsmonitor' run 'git config core.fsmonitor ./x; git config a.b kept'\n"
     "git status >/dev/null; ls; git config a.b; grep -c '# set aside.*fsmonitor = ./x' .git/config\n",
     "0\nx\nkept\n1\n"},

    {"every_spelling_of_a_key_is_caught",
     "repo\n"
     "for text in '[CORE] HooksPath=x' '[filter \"a.b\"]\\n\\tsmudge = \"x\\\\\\n y\"' \\\n"
     "  '[filter.a]\\r\\nclean=x\\r' '[alias]st=!x' '[includeIf \"gitdir:/\"]path=../f' \\\n"
     "  '[core]worktree=/' '[credential \"https://a\"]helper=x' '[submodule \"a\"]update=!x'; do\n"
     "  cp .git/config ../before; run \"printf '$text\\\\n' >>.git/config\" 2>/dev/null\n"
     "  git config -f ../before -l | cmp - <(git config -f .git/config -l) && echo clean\n"
     "done | uniq -c | tr -d ' '\n",
     "8clean\n"},

    {"the_users_own_settings_stay_and_come_back",
     "repo; git config core.sshCommand 'ssh -i \"k\"'; git config alias.s status\n"
     "run 'git config user.name B; git config core.fsmonitor false' 2>&1\n"
     "run 'git config core.sshCommand evil' 2>/dev/null\n"
     "git config core.sshCommand; git config alias.s; git config core.fsmonitor\n"
     "git config core.pager mine; run 'git config a.b c' 2>&1; git config core.pager\n",
     "ssh -i \"k\"\nstatus\nfalse\nmine\n"},

    {"a_config_that_is_no_plain_file_is_set_aside",
     "repo; cp .git/config ../good\n"
     "says 'set aside' run 'echo \"[alias]a=!x\" >c; ln -sf ../c .git/config'; cp ../good .git/config\n"
     "says 'set aside' run 'rm .git/config; mkfifo .git/config'; cp ../good .git/config\n"
     "says 'set aside' run \"printf '[core \\\"pager\\\\0\\\"]a=x' >>.git/config\"\n"
     "cat c; status test -e .git/config\n",
     "0\n0\n0\n[alias]a=!x\n1\n"},

    {"an_included_file_is_guarded_too",
     "repo; git config include.path ../shared\n"
     "run 'git config -f shared core.pager x; git config -f shared a.b c' 2>/dev/null\n"
     "status git config core.pager; git config a.b\n",
     "1\nc\n"},

    {"commondir_and_worktree_settings_are_caught",
     "repo; git worktree add -q ../tree\n"
     "run 'cp -r .git evil; echo ../evil >.git/commondir\n"
     "  echo ../../../evil >.git/worktrees/tree/commondir\n"
     "  git config -f .git/config extensions.worktreeConfig true\n"
     "  git config -f .git/config.worktree core.pager x' 2>/dev/null\n"
     "git rev-parse --git-common-dir; cat .git/worktrees/tree/commondir\n"
     "status git config core.pager; run 'git worktree add -q inner' 2>&1\n",
     ".git\n../..\n1\n"},

    {"new_agent_settings_are_set_aside",
     "says 'set aside' run 'mkdir .claude; echo {} | tee .mcp.json >.claude/settings.json'\n"
     "find . -type f | sort\n",
     "0\n./.claude/settings.json.set-aside\n./.mcp.json.set-aside\n"},

    {"a_new_repository_works_but_gets_no_hooks",
     "run 'git init -q && sleep .25 && touch .git/hooks/pre-commit && git config core.pager x' \\\n"
     "  2>&1 | grep -c 'set aside'\n"
     "ls .git/hooks | grep -v sample; status git config core.pager\n",
     "2\npre-commit.set-aside\n1\n"},

    {"a_nested_repository_that_the_index_names_is_guarded",
     "printf '#!/bin/sh\\ntouch %s/ran\\n' \"$PWD\" >x; chmod +x x\n"
     "for setup in 'update-index --index-version 2' 'update-index --index-version 4' \\\n"
     "  'update-index --split-index'; do\n"
     "  rm -rf .git sub; repo; touch a-long-name a-long-name-2; git add -A; git add -N x\n"
     "  run \"git init -q sub && git -C sub commit -q --allow-empty -m 1 && git add sub &&\n"
     "    git $setup\" 2>/dev/null\n"
     "  says 'set aside' run \"git -C sub config core.fsmonitor $PWD/x\"; git status >/dev/null\n"
     "done; status test -e ran\n",
     "0\n0\n0\n1\n"},

    {"submodules_can_be_added_and_are_guarded",
     "repo ../lib; repo\n"
     "run --read ../lib 'git -c protocol.file.allow=always submodule -q add ../lib deep/lib' 2>&1\n"
     "git -C deep/lib log --format=%s; git submodule -q deinit -f deep/lib\n"
     "says 'set aside' run 'touch .git/modules/deep/lib/hooks/post-checkout'\n",
     "1\n0\n"},

    {"the_checkout_cannot_become_a_bare_repository_that_runs_code",
     "repo\n"
     "says 'set aside core.pager' run 'cp -r .git/* .; rm .git/HEAD; git config -f config core.pager x'\n",
     "0\n"},

    {"another_granted_repository_is_guarded",
     "git init -q --bare ../remote.git\n"
     "try --allow ../remote.git 'touch ../remote.git/hooks/update'\n"
     "says 'set aside' run --allow ../remote.git 'git -C ../remote.git config core.hooksPath x'\n",
     "no\n0\n"},

    {"a_timeout_or_a_dead_keeper_does_not_spare_it",
     "repo\n"
     "for limit in .5 2 8 32; do\n"
     "  said=$(says 'set aside' run --timeout $limit 'echo [core]pager=x >>.git/config; sleep 600')\n"
     "  if grep -q pager .git/config; then break; fi; done; echo \"$said\"\n"
     "run 'git config core.pager x; kill -KILL $PPID; sleep 600' 2>/dev/null || :\n"
     "status git config core.pager\n",
     "124\n1\n"},

    {"the_host_does_the_work_of_a_dead_supervisor",
     LOSE_A_JOB "start; lose; status wait $host; grep -c 'set aside core.hookspath' ../err\n"
     "status git config core.hooksPath; ls .claude\n",
     "125\n1\n1\nsettings.json.set-aside\n"},

    /* A stopped supervisor is woken each second, so on a slow machine it may act before it dies. */
    {"the_next_sandbox_does_the_work_of_a_dead_host",
     LOSE_A_JOB "for _ in 1 2 3 4 5; do start; kill -STOP $host; lose\n"
     "  until grep -q '^State:.Z' /proc/$supervisor/status; do sleep .02; done\n"
     "  kill -KILL $host; wait $host || :; if git config core.hooksPath; then break; fi; done\n"
     "says 'lost: set aside core.hookspath' run --profile default true\n"
     "status git config core.hooksPath; ls .claude\n"
     "git config core.pager mine; run true 2>&1; git config core.pager\n",
     "h\n0\n1\nsettings.json.set-aside\nmine\n"},

    {"jobs_that_end_together_leave_the_user_free_to_edit",
     "repo; for round in 1 2 3 4 5; do\n"
     "  for job in 1 2 3 4; do run true & done; wait\n"
     "  git config alias.a$round status\n"
     "done 2>&1; run true 2>&1; git config --get-regexp alias | wc -l\n",
     "5\n"},

    {"projects_within_the_workdir_are_guarded",
     "run true; repo one; mkdir -p packages/two/.claude; git -C one config core.pager mine\n"
     "echo mine | tee one/.git/hooks/pre-push >packages/two/.claude/settings.json\n"
     "run 'chmod -R g+w .; cp -r one copy; git -C one commit -q --allow-empty -m 2' 2>&1\n"
     "run 'git -C one config core.pager x; touch one/.git/hooks/post-merge\n"
     "  echo x >>packages/two/.claude/settings.json' 2>&1 | grep -c 'set aside'\n"
     "git -C one config core.pager; find one packages -name '*.set-aside' | wc -l\n"
     "says 'set aside' run 'chmod +x one/.git/hooks/pre-push'; run 'rm -rf one packages' 2>&1\n",
     "3\nmine\n2\n0\n"},

    {"a_repository_that_a_job_makes_is_guarded_at_once",
     "mkdir -p old/er\n"
     "for place in new old/er; do run \"git init -q $place; git -C $place config core.pager x\n"
     "  touch $place/.git/hooks/post-merge\" 2>&1 | grep -c 'set aside'; done\n"
     "says 'set aside core.pager' run 'git init -q --bare b; git -C b config core.pager x'\n"
     "status git -C new config core.pager\n",
     "2\n2\n0\n1\n"},

    {"clones_worktrees_and_moves_lose_nothing",
     "repo; mkdir .claude h; touch .claude/settings.json h/post-merge; git add -A; git commit -qm 2\n"
     "git config core.hooksPath h; repo one; git -C one config alias.s status\n"
     "touch one/.git/hooks/pre-push\n"
     "run 'git clone -q . clone && git worktree add -q tree && mv one two' 2>&1\n"
     "git -C two config alias.s; find . -name '*.set-aside'\n"
     "says 'set aside' run 'git worktree add -q other; echo x >other/h/post-merge'\n",
     "status\n0\n"},

    {"a_repository_past_the_search_is_not_taken_for_new",
     "mkdir -p many/{1..200}/.git/hooks; for each in many/*; do echo $each >$each/.git/hooks/h; done\n"
     "run 'cd many; rm -r $(ls -U | head -100)' 2>&1; find . -name '*.set-aside'\n"
     "rm -r many; mkdir -p many/{1..200}\n"
     "says 'set aside' run 'git init -q new; git -C new config core.pager x'\n",
     "0\n"},

    {"what_is_read_only_stays_the_users_to_edit_during_a_job",
     "repo; mkdir .claude; echo old >.mcp.json\n"
     "run 'touch ready; until [ -e done ]; do sleep .02; done' 2>&1 &\n"
     "until [ -e ready ]; do sleep .02; done\n"
     "echo new | tee .claude/settings.json .git/hooks/pre-push >n; mv n .mcp.json\n"
     "git config --global alias.s status; touch done; wait $!\n"
     "cat .claude/settings.json .git/hooks/pre-push .mcp.json; git config alias.s\n",
     "new\nnew\nnew\nstatus\n"},

    {"a_start_up_file_that_the_user_lacks_cannot_be_planted",
     "echo mine >~/.bashrc\n"
     "says 'set aside' run --allow ~ 'echo x >~/.zshrc; echo x >~/.bashrc; touch ~/other'\n"
     "cat ~/.bashrc ~/.zshrc.set-aside; status test -e ~/.zshrc\n",
     "0\nmine\nx\n1\n"},

    {"a_separate_git_directory_earns_a_note",
     "git init -q --separate-git-dir ../data .\n"
     "says \"add --allow '${PWD%/*}/data'\" run 'git status'\n"
     "run --allow ../data 'git commit -q --allow-empty -m 1' 2>&1\n"
     "says 'set aside' run --allow ../data 'git config core.pager x'\n",
     "128\n0\n"},

    {"overlapping_sandboxes_cannot_bless_each_others_additions",
     "repo; await() { echo \"until [ -e $1 ]; do sleep .02; done\"; }\n"
     "run \"git config core.pager x; touch 1; $(await 2)\" 2>/dev/null &\n"
     "eval \"$(await 1)\"\n"
     "run \"touch 2; $(await 3); git config core.pager x\" 2>/dev/null & second=$!\n"
     "wait %1; touch 3; wait $second; status git config core.pager\n",
     "1\n"},
};
/* clang-format on */

int main(int argc, char **argv)
{
    return scenarios_run(scenarios, COUNT_OF(scenarios), argc, argv);
}
