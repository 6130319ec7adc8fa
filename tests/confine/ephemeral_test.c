/* Ephemeral jobs: what they see, what becomes of their writes, and their changes. */
#include "scenario.h"

/* clang-format off */
#define CHANGES \
    "need python3; changes() { run --ephemeral --report ../r --notes report \"$@\"; python3 -c '\n" \
    "import json; r = json.load(open(\"../r\"))\n" \
    "for c in r[\"changes\"]: print(c[\"change\"], c[\"path\"])\n" \
    "print(r[\"change_count\"])'; }\n"

static const struct scenario scenarios[] = {
    {"all_that_it_writes_is_thrown_away",
     "mkdir ../extra; echo old | tee f ../extra/f >../single; run 'echo kept >/tmp/t; echo kept >~/.cache/t'\n"
     "run --ephemeral --allow ../extra --allow ../single 'ls -A /tmp/t ~/.cache/t 2>&-\n"
     "  for p in f ../extra/f ../single /tmp/n ~/.cache/n /dev/shm/n /var/tmp/n; do echo new >>$p; done\n"
     "  cat f ../extra/f ../single /tmp/n | xargs'\n"
     "cat f ../extra/f ../single; run 'cat /tmp/t ~/.cache/t; ls /tmp/n ~/.cache/n /var/tmp/n 2>&- || :'\n",
     "old new old new old new new\nold\nold\nold\nkept\nkept\n"},

    {"changes_are_those_of_content_type_and_mode", CHANGES
     "mkdir -p d/e re empty moved mode; ln -s a link\n"
     "for f in a b same touched x d/e/f re/stay re/go moved/f to_dir; do echo 1 >$f; done\n"
     "changes 'echo 2 >a; rm b; echo 1 >same; touch touched; chmod +x x; ln -sf b link; rm -r d re empty\n"
     "  mkdir re new; echo 1 >re/stay; mv moved there; rm to_dir; mkdir to_dir; >to_dir/f; >brief\n"
     "  rm brief; chmod 711 mode; mkdir shut; >shut/f; chmod 0 shut'\n",
     "modified a\n"
     "deleted b\n"
     "deleted d/e/f\n"
     "deleted empty/\n"
     "modified link\n"
     "modified mode/\n"
     "deleted moved/f\n"
     "added new/\n"
     "deleted re/go\n"
     "added shut/f\n"
     "added there/f\n"
     "deleted to_dir\n"
     "added to_dir/f\n"
     "modified x\n"
     "14\n"},

    {"the_list_is_capped_and_a_tree_too_deep_fails", CHANGES
     "changes 'touch {1000..2499}' | tail -2\n"
     "says 'cannot list all' run --ephemeral 'mkdir -p $(printf \"d/%.0s\" {1..300})'\n",
     "added 1999\n1500\n125\n"},

    {"it_sees_the_private_copies_and_changes_neither_side", CHANGES
     "repo; mkdir .claude; echo {} >.claude/settings.json\n"
     "run 'git config core.pager job; echo job >.git/hooks/pre-push' 2>/dev/null\n"
     "changes 'git config core.pager; cat .git/hooks/pre-push; git config user.name E\n"
     "  git config core.pager e; echo e >.git/hooks/pre-push; rm .claude/settings.json; >.mcp.json'\n"
     "run 'git config core.pager; git config user.name; cat .git/hooks/pre-push .claude/*' 2>/dev/null\n"
     "git config user.name; ls -A\n",
     "job\n"
     "job\n"
     "deleted .claude/settings.json\n"
     "modified .git/config\n"
     "modified .git/hooks/pre-push\n"
     "added .mcp.json\n"
     "4\n"
     "job\n"
     "A\n"
     "job\n"
     "{}\n"
     "A\n"
     ".claude\n"
     ".git\n"},

    {"every_denial_holds_above_the_layer",
     "mkdir -p a/closed; echo mock | tee a/key >a/closed/f\n"
     "profile \"{'extends': 'workspace', 'filesystem': {'deny': ['$PWD/a/key', '$PWD/a/closed']}}\"\n"
     "for line in 'cat a/key' 'cat a/closed/f' 'ln a/key l && cat l' 'mv a b; cat b/key || cat b/closed/f' \\\n"
     "  'rm a/key' 'echo >a/key' 'touch /usr/x'; do try --ephemeral \"$line\"; done | uniq -c | tr -d ' '\n",
     "7no\n"},

    {"a_denied_file_that_appears_meanwhile_is_denied",
     "profile \"{'extends': 'workspace', 'filesystem': {'deny': ['$PWD/key']}}\"\n"
     "serve --profile ../p.json; \"$AS\" exec true\n"
     "coproc \"$AS\" exec --ephemeral 'echo up; read; ls; cat key 2>&- || echo no'\n"
     "exec 5<&\"${COPROC[0]}\"; read -ru 5; echo mock >key; \"$AS\" exec true; echo >&\"${COPROC[1]}\"; cat <&5\n",
     "key\nno\n"},

    {"jobs_side_by_side_do_not_see_each_other",
     "need python3 ipcs; serve; run true; bind='import socket as s; k = s.socket(); k.bind((\"127.0.0.1\", 8000))'\n"
     "coproc \"$AS\" exec --ephemeral \"touch f /tmp/f /dev/shm/f; ipcmk -Q >/dev/null\n"
     "  exec python3 -uc '$bind; import os; print(os.getpid()); input()'\"\n"
     "read -ru \"${COPROC[0]}\" pid\n"
     "for how in --ephemeral --daemon; do\n"
     "  \"$AS\" exec $how \"ls f /tmp/f /dev/shm/f 2>&-; ipcs -q | grep -c ^0x; python3 -c '$bind'\"; done\n"
     "\"$AS\" exec --ephemeral \"test -e /proc/$pid || echo unseen\"; echo >&\"${COPROC[1]}\"\n",
     "0\n0\nunseen\n"},

    {"a_command_with_other_grants_shares_the_layer", CHANGES
     "mkdir ../other; profile \"{'extends': 'workspace', 'command_policies': {'commands': {\n"
     "  'cp': {'sandbox': {'fs_write': ['.', '../other']}}}}}\"\n"
     "changes 'echo 1 >a; cp a ../other/a; sh -c \"cp ../other/a b\"; cat b'; ls . ../other | xargs\n",
     "1\nadded a\nadded b\n2\n.: ../other:\n"},

    {"the_users_stores_are_seen_and_left_alone",
     "mkdir -p ~/.cargo/registry; echo crate >~/.cargo/registry/c; touch Cargo.toml\n"
     "run --ephemeral 'cd ~/.cargo/registry; cat c; rm c; >new'; run 'ls ~/.cargo/registry'\n",
     "crate\nc\n"},

    {"the_proxy_serves_each_loopback_and_nothing_is_left",
     "need curl pgrep; serve; run true\n"
     "job() { says denied.invalid \"$AS\" exec --ephemeral 'curl -s https://denied.invalid'; }\n"
     "held() { for p in $1 $(pgrep -P $1 execd-proxy); do stat -c %s /proc/$p/fd; done; wc -l </proc/$1/mounts; }\n"
     "total() { echo $(($(held $(pgrep -P $server execd-super) | paste -sd+))); }\n"
     "job; before=$(total); for i in {1..30}; do job; done | uniq; echo $(($(total) - before < 20))\n",
     "56\n56\n1\n"},

    {"a_session_lends_its_state_and_keeps_it",
     "serve; run true; \"$AS\" exec --session s v=1; \"$AS\" exec --session s --ephemeral 'echo $v; v=2; mkdir d; cd d'\n"
     "\"$AS\" exec --session s 'echo $v ${PWD##*/}'\n",
     "1\n1 work\n"},

    {"what_it_writes_counts_as_its_memory",
     "says 'its limit' run --ephemeral --max-memory 32M 'head -c 64M /dev/zero >/tmp/f; sleep 60'\n",
     "137\n"},

    {"so_does_its_workdir_where_a_tmpfs_can_hold_that",
     "[[ $(\"$AS\" doctor) = *'yes  attributes on tmpfs'* ]] || exit 77\n"
     "says 'its limit' run --ephemeral --max-memory 32M 'head -c 64M /dev/zero >f; sleep 60'\n",
     "137\n"},

    {"elsewhere_it_is_on_disk_until_the_job_ends",
     "[[ $(\"$AS\" doctor) = *'no   attributes on tmpfs'* ]] || exit 77\n"
     "left() { find ~/.cache -name written 2>/dev/null | wc -l; }\n"
     "run --ephemeral 'mkdir d; >d/written; chmod 0 d'; chmod -R u+rwX ~/.cache; left\n"
     "hold() { coproc \"$AS\" exec --ephemeral '>written; echo up; read; ls'; read -ru \"${COPROC[0]}\"; }\n"
     "serve; run true; hold; exec 5<&\"${COPROC[0]}\"; left\n"
     "env -u AGENT_SANDBOX_EXECD_SOCKET \"$AS\" exec 'find ~/.cache /tmp -name written'\n"
     "echo >&\"${COPROC[1]}\"; cat <&5; until [ $(left) = 0 ]; do sleep .05; done\n"
     "hold; kill -9 $(pgrep -P $server execd-super) $server; wait 2>/dev/null; unset AGENT_SANDBOX_EXECD_SOCKET\n"
     "left; until [ $(left) = 0 ]; do run true; done\n"
     "mkdir ../m; XDG_CACHE_HOME=$PWD/../m says 'needs user attributes' \\\n"
     "  unshare -rm sh -c 'mount -t tmpfs t ../m; \"$AS\" exec --ephemeral true'\n",
     "0\n1\nwritten\n1\n125\n"},

    {"saved_changes_follow_no_link_and_plant_nothing",
     "echo mock >../secret; echo 1 | tee same >old\n"
     "line='echo 2 >old; touch same; mkdir -p d/e d/.vscode bare/objects; ln -s ../../secret l; mkfifo p\n"
     "  >d/.vscode/tasks.json; >.mcp.json; >bare/HEAD; git init -q g; >x; chmod 4755 x; truncate -s 1T big'\n"
     "for to in out/new ../out; do\n"
     "  says 'obey them: .mcp.json, bare/HEAD, d/.vscode, g/.git' run --ephemeral --save-changes $to \"$line\"\n"
     "  (cd $to; find . -mindepth 1 -printf '%P:%y\\n' | sort | xargs; stat -c %a x; cat old); rm -r $to\n"
     "done | sort -u\n",
     "0\n2\n755\nbare/objects:d bare:d big:f d/e:d d:d l:l old:f x:f\n"},

    {"a_file_with_several_names_is_saved_once",
     "run --ephemeral --save-changes ../out 'mkdir d; echo 1 >d/a; ln d/a b; ln b d/c; echo 2 >e; ln e f'\n"
     "cd ../out; stat -c %h b d/a d/c e f | xargs; cat d/c f\n",
     "3 3 3 2 2\n1\n2\n"},

    {"a_bad_place_for_changes_is_refused_before_the_job",
     "repo; mkdir ../elsewhere; run 'ln -s ../elsewhere planted'; touch f\n"
     "save() { says \"$1\" run --ephemeral --save-changes \"$2\" 'echo ran; >pre-push'; }\n"
     "save 'the link' planted; save 'the link' planted/new; save 'not empty' .; save 'Not a dir' f\n"
     "says 'only an ephemeral' run --save-changes out true; ls ../elsewhere\n"
     "rm -f .git/hooks/*; run --ephemeral --save-changes .git/hooks '>pre-push' 2>/dev/null || :\n"
     "test ! -e .git/hooks/pre-push\n",
     "125\n125\n125\n125\n125\n"},

    {"a_daemon_saves_changes_for_its_client",
     "serve; run true; \"$AS\" exec --ephemeral --save-changes ../out 'echo 1 >f; exit 3' || echo $?; cat ../out/f\n",
     "3\n1\n"},

    {"a_host_that_cannot_is_refused_with_the_cause",
     "says --unconfined run --unconfined --ephemeral '>f'; says landlock run --isolation landlock --ephemeral '>f'\n"
     "mkdir m; says 'mounted beneath' unshare -rm sh -c 'mount -t tmpfs t m; \"$AS\" exec --ephemeral \">f\"'; ls\n",
     "125\n125\n125\nm\n"},
};
/* clang-format on */

int main(int argc, char **argv)
{
    return scenarios_run(scenarios, COUNT_OF(scenarios), argc, argv);
}
