/* Hooks and agents' settings: jobs have copies; the host gets the harmless and the user's own. */
#include "helpers.h"

/* clang-format off */
static const struct scenario scenarios[] = {
    {"an_installer_rewrites_hooks_for_jobs_alone", HELPERS
     "project; printf '#!/bin/sh\\necho host\\n' >.git/hooks/pre-commit; chmod +x .git/hooks/pre-commit\n"
     "cp .git/hooks/pre-commit .git/hooks/pre-push\n"
     "quietly 'rm .git/hooks/pre-*; printf \"#!/bin/sh\\necho job\\n\" >.git/hooks/pre-commit\n"
     "  chmod +x .git/hooks/pre-commit'\n"
     "run 'git commit -q --allow-empty -m 1' 2>&1; git commit -q --allow-empty -m 2 2>&1; \"$AS\" held\n"
     "\"$AS\" held accept .git/hooks/pre-commit; git commit -q --allow-empty -m 3 2>&1\n"
     "\"$AS\" held drop; run 'ls .git/hooks/pre-push'\n",
     "job\nhost\nmodified .git/hooks/pre-commit\ndeleted  .git/hooks/pre-push\naccepted 1\n"
     "job\ndropped 1\n.git/hooks/pre-push\n"},

    {"a_hook_manager_guards_the_jobs_commits", HELPERS
     "project\n"
     "quietly 'mkdir -p .husky/_; printf \"#!/bin/sh\\n./canary; exit 1\\n\" >.husky/_/pre-commit\n"
     "  chmod +x .husky/_/pre-commit; git config core.hooksPath .husky/_\n"
     "  git commit --allow-empty -m 1 || touch refused'\n"
     "git clean -qfd -e refused; try 'git commit --allow-empty -m 1'; git commit -q --allow-empty -m 2\n"
     "git config core.hooksPath .husky/_; git commit -q --allow-empty -m 3; ls refused; ran\n",
     "no\nrefused\nno\n"},

    {"every_directory_of_hooks_that_is_in_effect_is_covered", HELPERS
     "project; mkdir scripts .hooks; touch scripts/hook; ln -s ../../scripts/hook .git/hooks/pre-push\n"
     "git config --global core.hooksPath .hooks\n"
     "quietly 'cp canary .hooks/pre-commit; cp canary scripts/hook'; git commit -q --allow-empty -m 1\n"
     "quietly 'mv scripts s; mkdir -p a/b/c; cp canary a/b/c/hook; ln -s a/b/c scripts'; cat scripts/hook\n"
     "git config core.hooksPath .; quietly 'cp canary pre-commit'; git commit -q --allow-empty -m 2; ran\n",
     "no\n"},

    {"each_agents_files_are_held", HELPERS
     "for dir in .claude .codex .cursor .gemini .vscode; do mkdir -p $dir sub/$dir; done\n"
     "files='.claude/settings.json .codex/config.toml .cursor/hooks.json .gemini/.env .vscode/tasks.json'\n"
     "hold \"for f in $files; do echo x | tee \\$f >sub/\\$f; done\"; find . -type f -size +0; release\n"
     "run \"cat $files\" | wc -l; \"$AS\" held | wc -l\n",
     "5\n10\n"},

    {"prose_and_harmless_settings_cross", HELPERS
     "mkdir -p .claude/commands; echo '{\"permissions\":{\"deny\":[\"Read(a)\"]}}' >.claude/settings.json\n"
     "crosses() { echo \"$2\" >../text; quietly --read ../text \"cp ../text .claude/$1\"\n"
     "  cmp -s ../text .claude/$1 && echo -n y || echo -n n; \"$AS\" held drop >/dev/null; }\n"
     "crosses commands/a.md $'---\\ndescription: a\\n---\\nDo it.'\n"
     "crosses commands/a.md $'---\\nallowed-tools: Bash\\n---\\nDo it.'\n"
     "crosses commands/a.md $'---\\n\"hooks\": {}\\n---\\nDo it.'\n"
     "crosses commands/a.md 'Status: !`./canary`'\n"
     "crosses settings.json '{\"model\":\"m\",\"permissions\":{\"deny\":[\"Read(a)\",\"Bash(b:*)\"]}}'\n"
     "crosses settings.json '{\"model\":\"m\",\"permissions\":{\"deny\":[\"Read(a)\"]}}'\n"
     "crosses settings.json '{\"model\":5,\"permissions\":{\"deny\":[\"Read(a)\",\"Bash(b:*)\"]}}'\n"
     "crosses settings.json '{/**/\"permissions\":{\"deny\":[\"Read(a)\",\"Bash(b:*)\"]}}'\n"
     "crosses settings.json '{\"permissions\":{\"deny\":[\"Read(a)\",\"Bash(b:*)\"],\"allow\":[\"Bash\"]}}'\n"
     "echo; quietly 'rm -r .claude/*'; ls -R .claude\n",
     "ynnnynnnn\n.claude:\nsettings.json\n"},

    {"a_first_jobs_only_write_is_noticed", HELPERS
     "for folder in commands/deep worktrees; do\n"
     "  mkdir -p ../${folder%/*}/.claude/$folder; cd ../${folder%/*}\n"
     "  \"$AS\" exec \"echo kept >.claude/$folder/a.md\"; cat .claude/$folder/a.md\n"
     "done\n",
     "kept\nkept\n"},

    {"what_no_mount_covers_is_taken_away_while_the_job_runs", HELPERS
     "project; echo '{\"mcpServers\":{\"a\":{\"command\":\"mine\"}}}' >.mcp.json\n"
     "hold 'sed -i s/mine/canary/ .mcp.json; mkdir -p .codex a/.claude; echo x >.codex/config.toml\n"
     "  ln -s ../../canary a/.claude/settings.json'\n"
     "while grep -q canary .mcp.json || [ -e .codex/config.toml -o -e a/.claude/settings.json ]; do\n"
     "  sleep .02; done\n"
     "release; cat .mcp.json; \"$AS\" held --diff | grep '^[-+]{'; run 'cat .codex/config.toml'\n",
     "{\"mcpServers\":{\"a\":{\"command\":\"mine\"}}}\n"
     "-{\"mcpServers\":{\"a\":{\"command\":\"mine\"}}}\n"
     "+{\"mcpServers\":{\"a\":{\"command\":\"canary\"}}}\nx\n"},

    {"a_second_name_does_not_get_round_it", HELPERS
     "project; echo '{}' >.mcp.json; mkdir .claude; echo '{}' >.claude/settings.json; mkdir -p a/b/c\n"
     "ln .claude/settings.json a/b/c/s; serve; run 'ln .mcp.json a/b/c/m'; run :; run :\n"
     "quietly 'echo x | tee a/b/c/m >a/b/c/s'; cat .mcp.json .claude/settings.json\n",
     "{}\n{}\n"},

    {"the_users_edits_stay_and_reach_the_next_job", HELPERS
     "project; mkdir .claude; echo old >.claude/a; serve; hold 'echo job >.claude/b'\n"
     "echo new | tee .claude/a .claude/b >.git/hooks/pre-push; mkdir .claude/d; touch .claude/d/f\n"
     "run 'cat .claude/[ab] .git/hooks/pre-push; ls .claude/d' 2>/dev/null; release; \"$AS\" held\n"
     "echo mine >.mcp.json; rm -r .claude; run 'cat .mcp.json; ls -d .claude' 2>/dev/null || :\n"
     "mkdir .claude; echo again >.claude/a; run 'cat .claude/a; echo x >.claude/a' 2>/dev/null; cat .claude/a\n",
     "new\nnew\nnew\nf\nmodified .claude/b (you have changed it since)\nmine\nagain\nagain\n"},

    {"a_directory_that_the_user_removes_during_a_job_stays_removed", HELPERS
     "project; mkdir .claude; echo '{\"hooks\":1}' >.claude/settings.json\n"
     "hold :; rm -r .claude; release; ls -A; \"$AS\" held\n",
     ".git\ncanary\nfile\n"},

    {"branches_differ_in_tracked_settings", HELPERS
     "project; mkdir .claude; echo '{\"hooks\":1}' | tee .mcp.json >.claude/settings.json; commit\n"
     "git switch -qc team; echo '{\"hooks\":2}' | tee .mcp.json >.claude/settings.json; commit\n"
     "git switch -q main\n"
     "run 'git switch -q team; echo two >file; git commit -qam mine' 2>&1; git show --name-only --format=\n"
     "run 'git switch -qd main~; touch new; git add new; git commit -qm new' 2>&1; ls -A\n"
     "run 'git switch -q main' 2>&1; cat .mcp.json .claude/settings.json; git status --porcelain\n"
     "says 'held .claude/settings.json' run 'git rm -q .claude/settings.json; git commit -qm gone'\n",
     "file\n.git\ncanary\nfile\nnew\n{\"hooks\":1}\n{\"hooks\":1}\n0\n"},

    {"no_commit_ref_or_object_of_a_jobs_makes_a_version_the_users", HELPERS
     "project; mkdir .claude; echo '{}' >.claude/settings.json; commit; echo '{\"hooks\":1}' >planted\n"
     "run 'export GIT_INDEX_FILE=/tmp/index; git read-tree HEAD\n"
     "  git update-index --cacheinfo \"100644,$(git hash-object -w planted),.claude/settings.json\"\n"
     "  git branch side \"$(git commit-tree -p HEAD -m y \"$(git write-tree)\")\"\n"
     "  at() { echo .git/objects/$(git rev-parse $1 | sed \"s|..|&/|\"); }\n"
     "  cp -f $(at side:.claude) $(at main:.claude); git replace main side'\n"
     "git worktree add -q --no-checkout ../other; mv ../work ../moved; cd ../moved\n"
     "quietly 'cp planted .claude/settings.json'; cat .claude/settings.json\n"
     "git worktree repair -q 2>/dev/null || git worktree repair 2>/dev/null; cd ../other; mkdir .claude\n"
     "quietly \"echo '{\\\"hooks\\\":1}' >.claude/settings.json\"; ls .claude\n",
     "{}\n"},

    {"the_host_does_not_commit_over_a_held_file", HELPERS
     "project; git config index.threads 2; mkdir .claude; echo '{}' | tee .mcp.json >.claude/settings.json; commit\n"
     "quietly 'echo 1 | tee .claude/new >.claude/settings.json; git add -A; git commit -qm job'\n"
     "echo two >file; git commit -qam host; git show --name-only --format=\n"
     "echo 3 >file; git stash -q; cat .claude/settings.json; says 'which git tracks' run :\n"
     "quietly 'echo 2 >.claude/settings.json; git commit -qam again'; git show HEAD:.claude/settings.json\n"
     "\"$AS\" held accept; git status --porcelain; git ls-files -v | grep -vc ^H || :; run : 2>&1\n",
     "file\n{}\n0\n2\naccepted 2\n0\n"},

    {"untracked_settings_can_be_stashed_and_cleaned", HELPERS
     "project; mkdir .claude; echo '{\"hooks\":1}' >.claude/settings.local.json; echo two >file\n"
     "run 'git stash -uq; git status --porcelain; git stash pop -q; git status --porcelain' 2>&1\n"
     "says held run 'git clean -qfdx'; ls .claude\n",
     " M file\n?\? .claude/\n0\nsettings.local.json\n"},

    {"worktrees_outside_survive_housekeeping", HELPERS
     "project; tmp=$(mktemp -d); serve; hold :\n"
     "for tree in ../other $tmp/other2 ~/.cache/other3; do\n"
     "  git worktree add -q $tree; echo staged >$tree/new; git -C $tree add new; done\n"
     "run 'git worktree prune; git gc -q --prune=now; git worktree list | grep -vc prunable' 2>&1\n"
     "release; try 'cat ../other/new'; git -C $tmp/other2 show :new; cd ../other\n"
     "unset AGENT_SANDBOX_EXECD_SOCKET; run 'git worktree prune'; git worktree list | wc -l\n"
     "rm -r $tmp\n",
     "4\nno\nstaged\n4\n"},

    {"worktrees_under_claude_are_the_hosts_too", HELPERS
     "project; mkdir .claude; echo '{\"hooks\":1}' | tee .mcp.json >.claude/settings.json; commit\n"
     "run 'git worktree add -q .claude/worktrees/a' 2>&1; git -C .claude/worktrees/a status --porcelain\n"
     "git worktree add -q .claude/worktrees/b\n"
     "run 'git worktree add -q .claude/worktrees/c; echo x >.claude/worktrees/b/file' 2>&1\n"
     "quietly 'echo x >.claude/worktrees/a/.claude/settings.json'; git -C .claude/worktrees/a status -s\n"
     "run 'for t in a b; do git worktree remove -f .claude/worktrees/$t; done' 2>&1; ls .claude/worktrees\n",
     "c\n"},

    {"a_covered_repository_is_not_removed_without_a_word", HELPERS
     "project; repo one; says 'one/.git was not removed whole' run 'rm -rf one'\n"
     "run 'rm -rf one' 2>&1; ls; \"$AS\" held; try 'mv .git g'\n",
     "1\ncanary\nfile\nno\n"},

    {"a_command_that_a_job_adds_to_a_rebase_runs_only_in_a_job", HELPERS
     "project; echo two >file; commit; export GIT_SEQUENCE_EDITOR='sed -i s/^pick/edit/'\n"
     "git rebase -qi --exec 'touch mine' HEAD~ 2>/dev/null\n"
     "hold 'printf \" x\\t./canary\\n\" >>.git/rebase-merge/git-rebase-todo; echo a/b >.git/rebase-merge/strategy'\n"
     "until grep -q 'only in a job' .git/rebase-merge/git-rebase-todo; do sleep .02; done; release\n"
     "says 'only in a job' git rebase --continue; git rebase --abort; ran; ls mine\n"
     "quietly --env GIT_SEQUENCE_EDITOR 'git rebase -qi --exec \"touch theirs\" HEAD~'\n"
     "run 'git rebase --continue' 2>/dev/null; ls theirs\n",
     "1\nno\nmine\ntheirs\n"},

    {"housekeeping_ends_with_its_job", HELPERS
     "project; for i in 1 2 3; do echo $i >file; commit; git repack -q; done\n"
     "git config gc.autoPackLimit 1; git config --global --unset maintenance.auto\n"
     "run --drain-grace 1ms 'git commit -q --allow-empty -m x' 2>&1 | grep agent-sandbox || :\n"
     "ls .git/objects/pack | grep -c 'pack$'\n",
     "1\n"},

    {"a_denied_file_is_denied_in_the_copy", HELPERS
     "mkdir .claude; echo secret >.claude/key\n"
     "profile \"{'extends': 'workspace', 'filesystem': {'deny': ['.claude/key']}}\"\n"
     "try 'cat .claude/key'; mv ../{p,q}.json; serve --profile ../q.json; try 'cat .claude/key'\n"
     "echo more >>.claude/key; try 'cat .claude/key'; try 'touch .claude/a.md'\n",
     "no\nno\nno\nyes\n"},

    {"a_large_folder_is_not_copied", HELPERS
     "mkdir -p sub/.claude/skills/{1..40}; touch sub/.claude/skills/{1..40}/{1..20}\n"
     "run 'ls sub/.claude/skills/40 | wc -l; echo x >sub/.claude/a.md'; try 'touch sub/.claude/skills/1/x'\n"
     "cat sub/.claude/a.md; [ \"$(find ~/.cache | wc -l)\" -lt 100 ]\n"
     "project; run 'echo y >sub/.claude/skills/1/y.md'; cat sub/.claude/skills/1/y.md\n",
     "20\nno\nx\ny\n"},

    {"a_start_up_file_that_the_user_lacks_cannot_be_planted", HELPERS
     "echo mine >~/.bashrc\n"
     "says held run --allow ~ 'echo x >~/.zshrc; echo x >~/.bashrc; touch ~/other'\n"
     "cat ~/.bashrc; status test -e ~/.zshrc\n",
     "0\nmine\n1\n"},

    {"without_mounts_everything_is_vetted", HELPERS
     "project; mkdir .claude; echo '{}' >.claude/settings.json; git config alias.s status\n"
     "quietly --isolation landlock 'git config core.pager x; git config user.name B; git config alias.s x\n"
     "  cp canary .git/hooks/pre-commit; echo x >.claude/settings.json; chmod 500 .claude'\n"
     "git config --get-regexp 'pager|alias|user.name' | tail -n 2; cat .claude/settings.json; \"$AS\" held\n",
     "alias.s status\nuser.name B\n{}\nmodified .claude/settings.json\n"
     "added    .git/hooks/pre-commit\nmodified .git/config:alias.s\n"
     "added    .git/config:core.pager\n"},

    {"only_the_host_settles_what_is_held", HELPERS
     "project; quietly 'git config core.pager x; git config alias.s x; printf \"\\033[2Ka\" >.git/hooks/h'\n"
     "says 'only the host' run \"'$AS' held accept\"; says 'nothing is held' \"$AS\" held accept alias.s other\n"
     "\"$AS\" held --json | grep -o '\"key\":\"[^\"]*\"'; \"$AS\" held --diff | grep 2K\n"
     "\"$AS\" held accept core.Pager; \"$AS\" held drop .git; git config core.pager; try 'git config alias.s'\n",
     "125\n125\n\"key\":\"alias.s\"\n\"key\":\"core.pager\"\n+\\x1b[2Ka\naccepted 1\n"
     "dropped 2\nx\nno\n"},

    {"the_mark_suits_each_version_of_the_index", HELPERS
     "for version in 2 3 4; do rm -rf .git .claude; project; mkdir .claude; touch .claude/a{,b,bc,bcd}\n"
     "  commit; git update-index --index-version $version; touch new; [ $version = 2 ] || git add -N new\n"
     "  quietly 'for f in .claude/*; do echo x >$f; done; git add .claude'; git ls-files -t | grep -c ^S\n"
     "  \"$AS\" held drop >/dev/null; git status -s .claude | cut -c1-2 | uniq; git fsck --no-dangling; rm new\n"
     "done | sort | uniq -c | tr -s ' '\n",
     " 3 4\n 3 MM\n"},

    {"a_later_edit_of_the_users_is_not_accepted_over", HELPERS
     "mkdir .claude; echo 1 >.claude/a; quietly 'echo job >.claude/a'; echo mine >.claude/a\n"
     "\"$AS\" held accept; cat .claude/a; \"$AS\" held accept .claude/a; cat .claude/a\n",
     "accepted 0\nmine\naccepted 1\njob\n"},

    {"settings_that_the_user_commits_later_can_be_switched_past", HELPERS
     "project; git branch old; run :; mkdir -p a/.claude; echo '{\"hooks\":1}' >a/.claude/settings.json; commit\n"
     "says held run 'git rm -q a/.claude/settings.json'; \"$AS\" held drop; git reset -q --hard\n"
     "run 'git switch -q old' 2>&1; ls; git switch -q main\n",
     "0\ndropped 1\ncanary\nfile\n"},

    {"no_name_or_place_escapes", HELPERS
     "project; rm -r .git/hooks; mkdir .git/remotes\n"
     "quietly 'mkdir -p .claude/commands; echo \"!\\`x\\`\" >.claude/commands/b.agent-sandbox-1.md\n"
     "  echo \"URL: x\" >.git/remotes/a.md; git init -q .claude/worktrees/x\n"
     "  git -C .claude/worktrees/x config core.pager x; echo exit 1 >.git/hooks/pre-commit\n"
     "  chmod +x .git/hooks/pre-commit; sleep .1; git commit --allow-empty -m x || touch refused'\n"
     "\"$AS\" held | cut -c10- | sort; ls refused\n",
     ".claude/commands/b.agent-sandbox-1.md\n.claude/worktrees/x/.git/config:core.pager\n"
     ".git/hooks/pre-commit\n.git/remotes/a.md\nrefused\n"},
};
/* clang-format on */

int main(int argc, char **argv)
{
    return scenarios_run(scenarios, COUNT_OF(scenarios), argc, argv);
}
