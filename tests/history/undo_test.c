/* `changes`, `undo`, `redo`, `--preview` and `apply`, as a user meets them. */
#include "helpers.h"

/* clang-format off */
#define DISASTERS \
    "mkdir -p empty src/deep; echo code >src/deep/a; ln -s file link; echo .env >.gitignore; commit\n" \
    "echo stashed >file; git stash -q; echo staged >new; git add new; echo edited >file\n" \
    "echo KEY=1 >.env; chmod 600 .env; head -c 300000 /dev/urandom >blob; echo mine >.git/hooks/pre-push\n" \
    "mkdir .claude; echo '{}' | tee .mcp.json >.claude/settings.json; git config alias.s '!true'; mark first\n" \
    "for line in 'git reset --hard' 'git clean -fdx' 'rm -rf .git' 'rm -rf \"$PWD\"' 'git stash clear; mv src lib'; do\n" \
    "  job \"$line\" >&3 2>&3 || :; same first >/dev/null && echo \"$line did nothing\"\n" \
    "  as undo >&3; same first; git fsck >&3; as held\n" \
    "  job 'cat .git/hooks/pre-push .claude/settings.json .mcp.json; git config alias.s' | wc -l\n" \
    "done\n"

static const struct scenario scenarios[] = {
    {"disasters_are_undone_without_a_daemon", HISTORY "project\n" DISASTERS, "4\n4\n4\n4\n4\n"},
    {"disasters_are_undone_with_a_daemon", HISTORY "project; serve --history\n" DISASTERS, "4\n4\n4\n4\n4\n"},

    {"changes_are_listed_and_shown", HISTORY
     "echo 1 >a; echo 1 >b; says 'has no history' as changes; as changes --list\n"
     "job --report ../r 'echo 2 >a; rm b; mkdir d; ln -s a l'; job 'cat a'; as changes --diff | grep -v ^The\n"
     "grep -o '\"change_count\":4,\"changes\":.{\"path\":\"a\",\"change\":\"modified\"' ../r | wc -l\n"
     "as undo a | tail -1; as undo >&3; as changes --list | cut -c1-4,26- | sed 's/ (unsure)//'; says 'nothing to undo' as undo\n"
     "as redo --json | grep -c '\"kind\":\"redo\"'; says 'no job 99' as undo 99; says 'not among' as undo x\n",
     "125\n2\njob 1: echo 2 >a; rm b; mkdir d; ln -s a l\n"
     "modified a\n--- a/a\n+++ b/a\n@@ -1,1 +1,1 @@\n-1\n+2\n"
     "deleted  b\n--- a/b\n+++ /dev/null\n@@ -1,1 +0,0 @@\n-1\n"
     "added    d/\nadded    l\n--- /dev/null\n+++ b/l\t(link)\n@@ -0,0 +1,1 @@\n+a\n\\ No newline at end of file\n"
     "1\nmodified a\n"
     "   1      4 changes  echo 2 >a; rm b; mkdir d; ln -s a l (undone)\n"
     "   2      1 change   undo 1: echo 2 >a; rm b; mkdir d; ln -s a l\n"
     "   3      3 changes  undo 1: echo 2 >a; rm b; mkdir d; ln -s a l\n"
     "125\n1\n125\n125\n"},

    {"a_later_edit_is_left_alone_unless_forced", HISTORY
     "echo 0 | tee a >b; serve --history; echo 1 | tee a >b; job 'echo 2 | tee a >b'; echo 3 >a\n"
     "says 'left alone a: it has changed since' as undo; cat a b\n"
     "as undo --force >&3; cat a; as redo >&3; cat a\n",
     "1\n3\n1\n1\n3\n"},

    {"refs_head_and_index_go_back_together", HISTORY
     "project; job 'git switch -qc topic; echo two >file; git commit -qam two; echo x >loose'\n"
     "git commit -q --allow-empty -m later; says 'together or not at all' as undo\n"
     "git branch --show-current; git log -1 --format=%s; status test -e loose; later=$(git rev-parse HEAD)\n"
     "as undo --force >&3; git branch; git status --short; git show $later:file\n",
     "1\ntopic\nlater\n1\n* main\ntwo\n"},

    {"refs_stay_where_git_has_packed_or_pruned_since", HISTORY
     "mkdir objects; git init -q objects/r; cd objects/r; git commit -q --allow-empty -m 1; git pack-refs --all\n"
     "job --workdir ../.. 'echo 1 >a; git add a; git commit -qm 2'; git pack-refs --all\n"
     "says 'git has packed it since' as undo; git status --short\n"
     "git update-ref refs/heads/b $(git commit-tree -m 3 HEAD:); job --workdir ../.. 'git branch -qD b'; git prune\n"
     "says 'no longer has its commit' as undo --force; git fsck >&3\n",
     "1\n D a\n1\n"},

    {"packed_refs_are_read_once", HISTORY
     "need strace; strace -o /dev/null true || exit 77; export ASAN_OPTIONS=detect_leaks=0\n"
     "project; job \"seq 50 | sed 's|.*|create refs/tags/& HEAD|' | git update-ref --stdin\"; git pack-refs --all\n"
     "strace -o ~/trace -e trace=%file \"$AS\" undo 2>&1 | grep -c 'tags/.*git has packed it since'\n"
     "echo $(($(grep -c 'open.*packed-refs' ~/trace) < 5))\n",
     "50\n1\n"},

    {"a_linked_worktree_and_a_submodule_get_their_refs_back", HISTORY
     "project; git worktree add -q ~/linked; git -c protocol.file.allow=always submodule -q add \"$PWD\" sub\n"
     "seen() { git status -sb; git for-each-ref; git stash list; git config --local -l; cat file; }\n"
     "for top in \"$PWD/sub\" ~/linked; do cd \"$top\"\n"
     "  echo two >file; git commit -qam two; git branch -qt b; echo 3 >file; git stash -q; echo 4 >file; git add file; first=$(seen)\n"
     "  job 'git reset -q --hard HEAD~; git stash clear; git branch -qD b'; job 'git switch -qc new'; last=$(seen)\n"
     "  as undo --since 1 >&3; [ \"$(seen)\" = \"$first\" ]; as redo >&3; [ \"$(seen)\" = \"$last\" ]; git fsck >&3; as held\n"
     "done; as changes | grep -c '^modified /.*/.git/$'\n",
     "1\n"},

    {"a_repository_that_is_passed_over_is_named", HISTORY
     "project; git clone -q --bare . ~/store; git -C ~/store worktree add -q ~/a; git worktree add -q ~/b\n"
     "cd ~/a; job 'git rm -q file'; says 'store/: changes to it were not kept' as undo; cat file\n"
     "cd ~/b; run --preview 'git rm -q file' 2>&3; says '.git/: changes to it were not kept' as apply\n",
     "0\none\n0\n"},

    {"work_in_another_worktree_is_not_the_jobs", HISTORY
     "project; git worktree add -q ~/linked; here=$PWD there=~/linked\n"
     "for turn in 1 2; do cd \"$here\"; hold 'git commit -q --allow-empty -m job'\n"
     "  (cd \"$there\"; echo $turn >file; git commit -qam mine); release; as undo >&3\n"
     "  git log -1 --format=%s; git -C \"$there\" log -1 --format=%s; git -C \"$there\" status -s; here=$there there=$PWD\n"
     "done\n",
     "x\nmine\nmine\nmine\n"},

    {"only_a_file_written_midway_is_unsure", HISTORY
     "mkdir ../slow; (cd ../slow; echo 1 >a; job 'echo 1 >b; sleep 1.3; rm a'; as undo >../said) & slow=$!\n"
     "hold :; sleep .6; echo mine >notes; sleep .6; release; wait $slow; cat ../said\n"
     "says 'unsure: files were written midway' as undo; as undo 2 notes >&3; cat notes\n",
     "undo 1: echo 1 >b; sleep 1.3; rm a\nadded    a\ndeleted  b\n0\nmine\n"},

    {"the_commands_work_below_the_workdir", HISTORY
     "mkdir d; git init -q nested; echo 1 | tee d/a >b; job 'rm d/a b'; cd d; as undo a >&3; cd ../nested; as undo >&3; cat ../d/a ../b\n",
     "1\n1\n"},

    {"a_look_by_git_is_no_change", HISTORY
     "project; serve --history; job 'echo two >file; git commit -qam two'; touch -d 2001-01-01 file\n"
     "job 'git status' >&3; touch -d 2002-01-01 file; git status >&3\n"
     "as changes --list | wc -l; as undo >&3; cat file; git status --short\n",
     "1\none\n"},

    {"a_database_goes_back_with_its_journal_or_not_at_all", HISTORY
     "need python3; sql='import os, sqlite3, sys\n"
     "print(*sqlite3.connect(\"db\", isolation_level=None).execute(sys.argv[1]), flush=True); os._exit(0)'\n"
     "for s in 'pragma journal_mode=wal' 'create table t(x)' 'insert into t values (1)'; do python3 -c \"$sql\" \"$s\" >&3; done\n"
     "job -- python3 -c \"$sql\" 'drop table t' >&3; as undo >&3; python3 -c \"$sql\" 'select * from t'\n"
     "job -- python3 -c \"$sql\" 'pragma wal_checkpoint(truncate)' >&3; sleep .02\n"
     "python3 -c \"$sql\" 'insert into t values (2)' >&3; says 'db: its database has been written' as undo\n"
     "python3 -c \"$sql\" 'select * from t'\n",
     "(1,)\n1\n(1,) (2,)\n"},

    {"what_is_left_out_is_named", HISTORY
     "mkdir -p node_modules/p cache; echo 1 | tee node_modules/p/i.js cache/CACHEDIR.TAG >a; truncate -s 65M big\n"
     "serve --history; job --report ../r 'echo 2 >node_modules/p/i.js; rm -r cache big a'\n"
     "as changes | grep -v ^The; grep -o '\"left_out\":true' ../r | wc -l; as undo | grep -c 'left alone'; ls\n",
     "job 1: echo 2 >node_modules/p/i.js; rm -r cache big a\ndeleted  a\n"
     "deleted  big (left out of the history: it is larger than 64 MiB)\n"
     "deleted  cache/ (left out of the history: a tool can rebuild it)\n"
     "modified node_modules/ (left out of the history: a tool can rebuild it)\n3\n3\na\nnode_modules\n"},

    {"a_file_that_grew_too_large_is_never_replaced", HISTORY
     "echo 1 >a; job 'truncate -s 65M a'; says 'larger than' as undo --force; mv a b; as undo --force >&3; cat a\n",
     "1\n1\n"},

    {"closed_modes_and_other_names_are_covered", HISTORY
     "mkdir d; echo 1 | tee a >d/f; ln a b; serve --history; mark first\n"
     "job 'echo 2 | tee a >d/f; chmod 0 d/f d'; as undo >&3; same first\n",
     ""},

    {"overlapping_jobs_are_unsure_and_leftovers_wait_for_their_id", HISTORY
     "serve --history; hold 'echo 1 >a'; job --report ../r 'echo 1 >b'; release\n"
     "grep -c 'changes_unsure\":\"another job' ../r; as changes --list | grep -vc unsure || :\n"
     "job --leftovers keep 'echo 1 >c; sleep 600 &' 2>&3; echo mine >notes; job 'echo 1 >d'\n"
     "as undo --since 1 | grep -c \"notes: it may be the user's work\" || :; ls\n",
     "1\n0\n1\nnotes\n"},

    {"a_preview_touches_nothing_until_it_is_applied", HISTORY
     "project; mkdir -p old/in turn; echo 1 | tee old/in/a turn/a >flip; mark first\n"
     "line='rm -r old turn flip; echo 2 >turn; mkdir -p -m 750 flip new/in; echo 2 | tee file >new/in/b; git commit -qam two'\n"
     "says 'apply 1` makes it real' run --preview \"$line\"; same first; as changes | head -1 | cut -c-15\n"
     "as apply >&3; git log -1 --format=%s; git fsck >&3; cat turn new/in/b; stat -c %a flip; status test -e old\n"
     "says 'applied already' as apply 1; as undo >&3; same first\n"
     "serve; run --preview 'echo 3 | tee file >flip' 2>&3; echo mine >file; says 'changed since' as apply; cat file flip\n",
     "0\njob 1 (preview)\ntwo\n2\n2\n750\n1\n125\n1\nmine\n3\n"},

    {"nothing_that_the_host_obeys_gets_in_by_apply_or_redo", HISTORY
     "project; line='echo x | tee .mcp.json .git/hooks/pre-commit >file; git config core.pager x\n"
     "  git init -q new; git -C new config core.pager x'\n"
     "obeyed() { cat .mcp.json .git/hooks/pre-commit 2>&3 || :; git config core.pager || git -C new config core.pager || cat file; }\n"
     "run --preview \"$line\" 2>&3; as apply | grep -c 'hooks/pre-commit: the host would obey'; obeyed; as undo >&3\n"
     "job \"$line\" 2>&3; as undo >&3; as redo >&3; obeyed\n",
     "1\nx\nx\n"},

    {"undo_assembles_nothing_that_the_host_obeys", HISTORY
     "project; pager='printf \"[core]\\npager=x\\n\" >>'; bare='mkdir -p $d/refs $d/objects; cp .git/HEAD $d'\n"
     "job \"mkdir c; $pager c/config\"; job 'rm c/config'; job \"d=c; $bare\"; says 'so it is held' as undo 2\n"
     "status grep -rq pager c\n"
     "job \"d=e; $bare\"; job 'rm e/HEAD'; job \"$pager e/config\"; as undo 6 >&3; status grep -rq pager e\n"
     "job \"git clone -q . a/b/c; $pager a/b/c/.git/config\"; job 'git -C a/b/c config --unset core.pager'\n"
     "job 'git add a/b/c' 2>&3; says 'the host would obey it' as undo 10; status git -C a/b/c config core.pager\n",
     "0\n1\n1\n0\n1\n"},

    {"the_users_configuration_comes_back_for_both_sides", HISTORY
     "project; git -c protocol.file.allow=always submodule -q add \"$PWD\" sub; first=$(git config --local -l)\n"
     "job 'git submodule -q deinit -f sub; git remote add up https://example.com/up' 2>&3; as undo >&3; as held\n"
     "[ \"$(git config --local -l)\" = \"$first\" ]; [ \"$(job 'git config --local -l')\" = \"$first\" ]\n",
     ""},

    {"a_nested_repository_comes_back_with_the_users_settings", HISTORY
     "project; git worktree add -q in; git clone -q . sub; git -C sub config alias.s '!true'; echo mine >sub/.git/hooks/pre-push\n"
     "echo mine >in/.mcp.json; job 'git -C sub config user.name Ada'; job 'git -C sub remote add up https://example.com/up'\n"
     "as undo >&3; job 'mv sub moved; git worktree remove -f in' 2>&3; as undo >&3; as held\n"
     "git -C sub config alias.s; git -C sub config user.name; git -C sub remote; cat sub/.git/hooks/pre-push in/.mcp.json\n",
     "!true\nAda\norigin\nmine\nmine\n"},

    {"no_link_is_followed_out_of_the_workdir", HISTORY
     "mkdir d ~/out; echo 1 >d/f; job 'rm d/f'; rmdir d; ln -s ~/out d\n"
     "says 'has become a link' as undo --force; ls ~/out\n",
     "1\n"},

    {"jobs_reach_neither_the_store_nor_a_denied_file", HISTORY
     "mkdir d; echo MOCK-SECRET >d/key; echo 1 >a; profile \"{'extends':'workspace','filesystem':{'deny':['$PWD/d/key']}}\"\n"
     "job --allow ~ 'echo 2 >a; cat ~/.cache/agent-sandbox/checkouts/*/history/pack*' 2>&3 || :\n"
     "job 'mv d e; echo 3 >a' 2>&3; run --preview 'mv d e; echo 4 >a' 2>&3\n"
     "status grep -r MOCK-SECRET ~/.cache; stat -c %a ~/.cache/agent-sandbox/checkouts/*/history\n"
     "says 'only the host' job --read \"${AS%/src/*}\" -- \"$AS\" undo\n",
     "1\n700\n125\n"},

    {"up_keeps_a_history_unless_told_not_to", HISTORY
     "export XDG_RUNTIME_DIR=~; trap '\"$AS\" down --force 2>&3 || :' EXIT; echo 1 >a\n"
     "AGENT_SANDBOX_EXECD_SOCKET=$(as up --no-history) run 'echo 2 >a'; says 'no history' as undo\n"
     "says 'have changed' as up; as down; export AGENT_SANDBOX_EXECD_SOCKET=$(as up); as up >&3\n"
     "run 'rm a'; as down; as undo >&3; cat a; unset AGENT_SANDBOX_EXECD_SOCKET\n"
     "as up --unconfined >&3; says 'cannot go with --history' run --unconfined --history :\n",
     "125\n125\n2\n125\n"},

    {"mcp_shows_undoes_and_applies", HISTORY
     "echo 1 >a; coproc as mcp\n"
     "call() { printf '{\"jsonrpc\":\"2.0\",\"id\":1,\"method\":\"tools/call\",\"params\":{\"name\":\"%s\",\"arguments\":{%s}}}\\n' \\\n"
     "  \"$1\" \"$2\" >&${COPROC[1]}; read -r answer <&${COPROC[0]}; says \"$3\" echo \"$answer\"; cat a; }\n"
     "call run_command '\"command\":\"echo 2 >a\"' '\"history_id\":1'\n"
     "call show_changes '\"diff\":true' '-1\\n+2'; call undo_changes '\"history_id\":1' '\"history_id\":2'\n"
     "call undo_changes '' 'nothing to undo'; call undo_changes '\"history_id\":2' 'modified a'\n"
     "call run_command '\"command\":\"echo 3 >a\",\"preview\":true' '\"history_id\":4'; call apply_preview '' 'modified a'\n",
     "0\n2\n0\n2\n0\n1\n0\n1\n0\n2\n0\n2\n0\n3\n"},

    {"gc_keeps_a_preview_until_it_is_applied", HISTORY
     "run --preview 'echo p >new' 2>&3; sleep .02; as gc --older-than 0 | grep -c 'has a preview'\n"
     "as apply >&3; cat new; sleep .02; as gc --older-than 0 >&3; says 'no history' as changes\n",
     "1\np\n125\n"},

    {"gc_keeps_a_history_unless_it_is_given_an_age", HISTORY
     "echo 1 >a; job 'rm a'; as gc | grep -c 'has a history'; as undo >&3; cat a\n"
     "sleep .02; as gc --older-than 1ms >&3; says 'no history' as changes\n",
     "1\n1\n125\n"},
};
/* clang-format on */

int main(int argc, char **argv)
{
    return scenarios_run(scenarios, COUNT_OF(scenarios), argc, argv);
}
