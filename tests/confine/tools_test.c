/* Tool homes, the user's stores, hard links, and the cleaning of lasting directories. */
#include "scenario.h"

/* `hold NAME LINE` runs LINE in a sandbox that stays open until `release NAME`. */
#define HOLD                                                                                       \
    "hold() { run \"$2; : >$1.held; until [ -e $1.go ]; do sleep .02; done\" & held[$1]=$!\n"      \
    "  until [ -e $1.held ]; do kill -0 $!; sleep .02; done; }\n"                                  \
    "release() { : >$1.go; wait ${held[$1]}; }\n"

#define MAVEN_USER "S=~/.m2/repository; mkdir -p $S/d; echo user >$S/d/f; echo s >~/.m2/secret\n"
#define STATE "state=$(\"$AS\" profile show | sed -n 's|^tmp: \\(.*\\)/tmp|\\1|p')\n"

/* clang-format off */
static const struct scenario scenarios[] = {
    {"homes_are_writable_at_their_real_paths_and_last",
     "D='~/.cache ~/.config ~/.local/share ~/.local/state ~/.npm ~/.m2 ~/.gradle ~/.cargo ~/go ~/.yarn /var/tmp'\n"
     "mkdir -p ~/.config/app; echo s >~/.config/app/secret\n"
     "run \"for d in $D; do [ \\$(realpath \\$d) = \\$d ] && echo x >\\$d/made.$$ || exit; done\"\n"
     "run \"for d in $D; do cat \\$d/made.$$; done\" | uniq -c | tr -d ' '\n"
     "eval \"for d in $D; do test ! -e \\$d/made.$$; done\"\n"
     "try 'cat ~/.config/app/secret'; try 'touch ~/new'; try 'mkdir ~/.local/new'\n"
     "mkdir ../other; try --workdir ../other \"cat ~/.cache/made.$$\"\n",
     "11x\nno\nno\nno\nno\n"},

    {"homes_follow_variables_settings_and_links",
     "mkdir -p ../disk/{config,npm/_cacache,cargo/registry}; ln -s ../disk/config ~/.config\n"
     "echo n >../disk/npm/_cacache/f; echo c >../disk/cargo/registry/f; touch package.json Cargo.toml\n"
     "echo \"cache=${PWD%/*}/disk/npm\" >~/.npmrc; export CARGO_HOME=${PWD%/*}/disk/cargo GOPATH=~\n"
     "run 'cat $npm_config_cache/_cacache/f $CARGO_HOME/registry/f; touch ~/.config/f $CARGO_HOME/f $GOPATH/f'\n"
     "find ../disk ~/f -name f 2>/dev/null | wc -l\n"
     "PLAYWRIGHT_BROWSERS_PATH=0 run 'echo $PLAYWRIGHT_BROWSERS_PATH'\n",
     "n\nc\n2\n0\n"},

    {"a_project_may_lie_in_a_home",
     "mkdir -p ~/.config/nvim ~/go/src/a/b ~/go/src/a/other\n"
     "cd ~/.config/nvim; run 'echo 1 >f; mkdir ~/.config/tool'; cat f\n"
     "cd ~/go/src/a/b; run 'echo 2 >f; mkdir ~/go/bin; ls ..'; cat f; try 'touch ../beside'\n",
     "1\nb\n2\nno\n"},

    {"a_granted_home_is_the_users_own",
     "mkdir -p ~/.config ~/.npm; echo real >~/.config/f\n"
     "run --read ~ 'cat ~/.config/f; echo kept >$XDG_CACHE_HOME/f; mkdir -p $npm_config_cache'\n"
     "run 'cat ~/.cache/f'; run --isolation landlock 'cat $XDG_CACHE_HOME/f'\n"
     "run --allow ~/.npm 'echo shared >$npm_config_cache/f'; cat ~/.npm/f\n",
     "real\nkept\nkept\nshared\n"},

    {"what_a_job_leaves_in_the_way_is_moved_aside",
     MAVEN_USER "mkdir ~/victim; run 'ln -s ~/victim ~/.m2/repository; mkdir ~/.m2/settings.xml'\n"
     "echo '<settings/>' >~/.m2/settings.xml; touch pom.xml\n"
     "run 'cat ~/.m2/repository/d/f ~/.m2/settings.xml; touch ~/.m2/repository/x'; ls ~/victim\n"
     "rm ~/.m2/settings.xml; try 'test -e ~/.m2/settings.xml'\n",
     "user\n<settings/>\nno\n"},

    {"commands_never_see_the_jobs_homes",
     "run 'echo job | tee ~/.config/f ~/.cache/f /var/tmp/f' >/dev/null; mkdir ~/.config; echo user >~/.config/f\n"
     "profile \"{'extends': 'workspace', 'command_policies': {'commands': {'cat': {'sandbox': {'fs_read': ['~/.config']}}}}}\"\n"
     "run 'cat ~/.config/f; head ~/.config/f'; try 'cat ~/.cache/f'; try 'cat /var/tmp/f'\n",
     "user\njob\nno\nno\n"},

    {"a_store_shows_the_users_files_and_keeps_changes_apart",
     MAVEN_USER "touch pom.xml\n"
     "run \"cat $S/d/f; echo job >>$S/d/f; echo new >$S/d/g\"; run \"cat $S/d/f $S/d/g\"\n"
     "try 'cat ~/.m2/secret'; try \"ls $S/../../.gitconfig $S/../secret\"\n"
     "run \"rm -r $S/d; ls $S\"; cat $S/d/*\n",
     "user\nuser\njob\nnew\nno\nno\nuser\n"},

    {"a_store_is_writable_inside_a_toolchain_that_is_not",
     "export PNPM_HOME=~/.local/share/pnpm; PATH=$PNPM_HOME:$PATH; mkdir -p $PNPM_HOME/store\n"
     "touch package.json; try 'touch $PNPM_HOME/store/f'; try 'touch $PNPM_HOME/f'; ls $PNPM_HOME/store\n",
     "yes\nno\n"},

    {"programs_on_the_path_find_what_they_are_links_to",
     "tool() { mkdir -p ~/$1 ~/$2; echo echo $3 >~/$2/$3; chmod +x ~/$2/$3; ln -s ~/$2/$3 ~/$1; PATH=~/$1:$PATH; }\n"
     "tool .npm-global/bin .npm-global/lib/node_modules/a a; tool .local/bin .local/pipx/venvs/b b\n"
     "tool .bun/bin .bun/install/global c; tool .yarn/bin .config/yarn/global d; tool bin lib e\n"
     "touch ~/.npm-global/other; run 'a; b; c; d'; try 'cat ~/.npm-global/other'\n"
     "says \"allow it with --read '$HOME/bin/e'\" run e; run --read ~/bin/e e\n",
     "a\nb\nc\nd\nno\n127\ne\n"},

    {"only_a_store_that_the_project_uses_has_an_overlay",
     MAVEN_USER "mkdir -p ~/.npm/_cacache ~/.cargo/registry\n"
     "overlays() { run 'grep \" - overlay \" /proc/self/mountinfo | grep -o \"/home/[^ ]*\"; echo .'; }\n"
     "overlays; mkdir -p apps/api; touch apps/api/pom.xml; overlays\n"
     "run 'mkdir ~/.cargo/registry; echo early >~/.cargo/registry/f'; overlays\n"
     "run 'cat ~/.cargo/registry/f'\n",
     ".\n/home/.m2/repository\n.\n/home/.cargo/registry\n/home/.m2/repository\n.\nearly\n"},

    {"a_store_with_a_denial_or_a_jobs_link_is_not_shown",
     MAVEN_USER "touch pom.xml package.json; mkdir ~/.npm ~/private; touch ~/private/f\n"
     "ln -s ~/private link; ln -s $PWD/link ~/.npm/_cacache; try 'cat ~/.npm/_cacache/f ~/private/f'\n"
     "profile \"{'extends': 'workspace', 'filesystem': {'deny': ['$S/d']}}\"; try \"cat $S/d/f\"\n",
     "no\nno\n"},

    {"settings_that_a_job_can_write_choose_no_store",
     "mkdir -p ~/.config/pnpm ~/private; touch package.json ~/private/f; set -- --allow ~/.config/pnpm\n"
     "run \"$@\" 'echo store-dir=$HOME/private >~/.config/pnpm/rc'; try \"$@\" 'cat ~/private/f'\n",
     "no\n"},

    {"an_open_sandbox_outlives_the_deletion_of_a_store_or_of_its_layers",
     MAVEN_USER STATE "touch pom.xml\n"
     "serve; run \"cat $S/d/f\"\n"
     "rm -r $S; mkdir $S; echo again >$S/f; run \"cat $S/f; touch $S/g\"\n"
     "rm -r $state; run \"touch $S/h; ls $S\"\n",
     "user\nagain\nf\nh\n"},

    {"open_sandboxes_never_share_a_layer_and_all_their_changes_last",
     MAVEN_USER HOLD STATE "touch pom.xml; echo gone >$S/d/h; U='grep -o \"upperdir=[0-9][^,]*\" /proc/self/mountinfo'\n"
     "hold 1 \"$U >>uppers; mkdir $S/n; echo 1 | tee $S/n/a $S/n/old >/dev/null\"\n"
     "hold 2 \"$U >>uppers; echo 2 >>$S/n/a; rm $S/d/h; chmod 555 $S/n\"\n"
     "run \"$U >>uppers; echo 3 >>$S/n/a; mkdir $S/m; touch $S/m/b\"\n"
     "sort -u uppers | wc -l; release 1; release 2\n"
     "run \"cat $S/n/a; cd $S; echo */*; chmod 755 n\"; ls -d $state/stores/*/0*[0-9] | wc -l\n"
     "litter() { ls $state/stores/litter | wc -l; }; for _ in {1..40}; do run true; done\n"
     "[ $(litter) -le 17 ]; run 'until [ -e swept ]; do sleep .02; done' &\n"
     "until [ $(litter) = 0 ]; do sleep .02; done; touch swept; wait $!\n",
     "3\n1\n2\n3\nd/f m/b n/a n/old\n1\n"},

    {"a_store_serves_where_no_layer_can_last",
     MAVEN_USER "touch pom.xml; mkdir ../{l,u,w} ~/.cache\n"
     "unshare -rm true || exit 77\n"
     "unshare -rm sh -ec 'mount -t overlay -o lowerdir=../l,upperdir=../u,workdir=../w,userxattr o ~/.cache\n"
     "  mount -t tmpfs t ~/.m2/repository; echo mounted >~/.m2/repository/f\n"
     "  \"$AS\" exec \"cat ~/.m2/repository/f && touch ~/.m2/repository/g\"; ls ~/.m2/repository'\n"
     "chmod -R u+rwX ../w\n",
     "mounted\nf\n"},

    {"an_open_sandbox_follows_the_project_and_the_user",
     MAVEN_USER "serve\n"
     "try \"cat $S/d/f\"; touch pom.xml; run \"cat $S/d/f\"\n"
     "try \"cat $S/d/later\"; echo later >$S/d/later; run \"cat $S/d/later\"\n"
     "echo a=1 >~/.npmrc; run 'cat ~/.npmrc'; printf 'b=2\\n_auth=x\\n' >>~/.npmrc; run 'cat ~/.npmrc'\n"
     "git config --global user.name B; run 'git config user.name'\n"
     "printf '\\0' >~/.npmrc; says '.npmrc is withheld' run true; rm ~/.npmrc; run true 2>&1\n",
     "no\nuser\nno\nlater\na=1\na=1\nb=2\nB\n0\n"},

    {"an_open_sandbox_follows_links_to_settings",
     "mkdir ~/dot; echo a=1 >~/dot/a; printf 'b=2\\n_auth=x\\n' >~/dot/b; ln -s dot/a ~/.npmrc\n"
     "serve\n"
     "run 'cat ~/.npmrc'; ln -sf dot/b ~/.npmrc; run 'cat ~/.npmrc'\n"
     "rm ~/.npmrc; echo c=3 >~/.npmrc; run 'cat ~/.npmrc'; ln -sf dot/a ~/.npmrc; run 'cat ~/.npmrc'\n"
     "echo d=4 >~/dot/a; run 'cat ~/.npmrc'\n",
     "a=1\nb=2\nc=3\na=1\nd=4\n"},

    {"an_open_sandbox_finds_new_settings_files",
     "N=~/.nvm/versions/node; mkdir -p $N/v22/bin ~/conda/{bin,conda-meta}; PATH=$N/v22/bin:~/conda/bin:$PATH\n"
     "serve\n"
     "for f in ~/.config/mise/conf.d/a.toml $N/v{22,24}/etc/npmrc ~/conda/etc/npmrc; do\n"
     "  run true; mkdir -p ${f%/*}; printf 'a=1\\ntoken=\"x\"\\n' >$f; run \"cat $f\"; done\n",
     "a=1\na=1\na=1\na=1\n"},

    {"an_open_sandbox_follows_new_links_and_gits_includes",
     "mkdir -p ~/dot/{pip,store} ~/.{config,m2}; cd ~/dot; echo a=1 | tee npmrc >store/f; printf '[a]\\nb=2\\n' >pip/pip.conf\n"
     "for n in b c; do printf '[user]\\nname=%s\\n[github]\\ntoken=x\\n' $n >$n; done; cd - >/dev/null; touch pom.xml\n"
     "serve\n"
     "run true; ln -s dot/npmrc ~/.npmrc; run 'cat ~/.npmrc'; ln -s ../dot/pip ~/.config; run 'cat ~/.config/pip/*'\n"
     "ln -s ../dot/store ~/.m2/repository; run 'cat ~/.m2/repository/f'\n"
     "echo cache=$HOME/moved >>~/.npmrc; run 'echo ${npm_config_cache##*/}'\n"
     "\"$AS\" grant --read ~ >/dev/null; WHO='git config user.name; git config github.token || :'\n"
     "ln -sf dot/b ~/.gitconfig; run \"$WHO\"; git config --global include.path '~/dot/c'; run \"$WHO\"\n",
     "a=1\n[a]\nb=2\na=1\nmoved\nb\nc\n"},

    {"an_open_sandbox_keeps_its_policy_if_the_profile_has_changed",
     "profile \"{'extends': 'workspace'}\"; echo a=1 >~/a\n"
     "serve --profile ../p.json; \"$AS\" exec true\n"
     "touch ../p.json ~/.gitconfig; \"$AS\" exec true 2>&1\n"
     "profile \"{'extends': 'workspace', 'filesystem': {'read': ['~']}}\"; ln -s a ~/.npmrc\n"
     "says 'may lack your latest settings' \"$AS\" exec 'test ! -e ~/a'\n",
     "0\n"},

    {"new_settings_move_no_grant_and_no_denial",
     "mkdir ~/{a,b,out}; ln -s a ~/link; echo a=1 | tee ~/b/f c >d; ln -s c env\n"
     "profile \"{'extends': 'workspace', 'filesystem': {'deny': ['$PWD/env']}}\"\n"
     "serve --profile ../p.json --allow ~/link --allow ~/out\n"
     "ask() { says 'may lack your latest settings' \"$AS\" exec \"$1\"; }\n"
     "ln -sfn b ~/link; ln -s b/f ~/.npmrc; ask 'test ! -e ~/b/f'; ln -sfn a ~/link\n"
     "ln -sf d env; ask '! cat c'; ln -sf c env\n"
     "rmdir ~/out; ask true; mkdir ~/out; \"$AS\" exec 'touch ~/out/f; cat ~/.npmrc' 2>&1\n",
     "0\n0\n0\na=1\n"},

    {"an_open_sandbox_takes_in_a_new_project_beneath_the_top",
     MAVEN_USER "serve; run true; P=api/.venv/lib/python3.12/site-packages; mkdir -p $P; touch api/pom.xml\n"
     "echo shared >~/f; ln ~/f $P/f; run \"echo job >$P/f; cat $S/d/f\"; cat ~/f\n",
     "user\nshared\n"},

    {"a_running_job_keeps_its_copy_when_the_user_replaces_a_file",
     "printf 'a=1\\n_auth=x\\n' >~/.npmrc\n"
     "serve; \"$AS\" grant --read ~ >/dev/null\n"
     "run ': >held; until [ -e go ]; do sleep .02; done; cat ~/.npmrc' & until [ -e held ]; do sleep .02; done\n"
     "sed -i s/1/2/ ~/.npmrc; run 'cat ~/.npmrc'; touch go; wait $!\n"
     "sed -i s/2/3/ ~/.npmrc; run 'cat ~/.npmrc'\n",
     "a=2\na=1\na=3\n"},

    {"an_open_sandbox_takes_in_a_store_and_then_its_project",
     "serve; run true\n" MAVEN_USER "run true; touch pom.xml; run \"cat $S/d/f\"\n",
     "user\n"},

    {"an_open_sandbox_hides_nothing_that_its_jobs_have_downloaded",
     MAVEN_USER "mkdir -p ~/.npm/_cacache; touch package.json\n"
     "serve\n"
     "run \"mkdir $S; echo job >$S/g\"; touch pom.xml; run \"cat $S/g\"\n"
     "\"$AS\" down >/dev/null; wait; unset AGENT_SANDBOX_EXECD_SOCKET; run \"cat $S/g $S/d/f\"\n",
     "job\njob\nuser\n"},

    {"a_download_shows_while_another_job_runs",
     MAVEN_USER HOLD "touch pom.xml\n"
     "serve; run true; run true\n"
     "hold 1 \"test ! -e $S/d/later\"; echo later >$S/d/later; run \"cat $S/d/later\"; release 1\n",
     "later\n"},

    {"a_password_may_have_an_at_sign_before_a_slash",
     "printf '%s\\n' a=https://me:p@ss/S3CR3T@r.example.com/a b=https://me:S3CR3T@nexus/@b/c@1.0 >~/.npmrc\n"
     "run 'cat ~/.npmrc'\n",
     "a=https://r.example.com/a\nb=https://nexus/@b/c@1.0\n"},

    {"a_virtualenv_may_have_any_name",
     "P=tools/mine/lib/python3.12/site-packages; mkdir -p $P; touch tools/mine/pyvenv.cfg\n"
     "echo shared >~/f; ln ~/f $P/f; run \"echo job >$P/f\"; cat ~/f\n",
     "shared\n"},

    {"an_open_sandbox_looks_again_once_an_install_has_settled",
     "P=venv/lib/python3.12/site-packages; mkdir -p ~/.cache/uv $P; echo shared >~/f\n"
     "serve\n"
     "mkdir $P/a; run true; ln ~/f $P/a/f; sleep 3.1; run \"echo job >$P/a/f\"; cat ~/f\n",
     "shared\n"},

    {"a_job_cannot_write_through_a_packages_hard_link",
     "mkdir -p ~/store node_modules/.pnpm/a api/.venv/lib/python3.12/site-packages/b\n"
     "F='node_modules/.pnpm/a/f api/.venv/lib/python3.12/site-packages/b/f'\n"
     "echo shared >~/store/f; chmod 751 ~/store/f; touch -d @1000 ~/store/f\n"
     "for f in $F; do ln ~/store/f $f; done\n"
     "run \"stat -c '%h %a %Y' $F; for f in $F; do echo job >>\\$f; done\"; cat ~/store/f $F\n"
     "ls -A node_modules/.pnpm/a\n",
     "1 751 1000\n1 751 1000\nshared\nshared\njob\nshared\njob\nf\n"},

    {"other_virtualenvs_are_separated_too",
     "echo shared >~/f; for d in {venv,env,.tox/a,.nox/a}/lib/python3.12/site-packages; do\n"
     "  mkdir -p $d; ln ~/f $d; done; run 'echo job | tee $(find . -name f)'; cat ~/f\n",
     "job\nshared\n"},

    {"an_open_sandbox_separates_what_the_user_installs",
     "P=.venv/lib/python3.12/site-packages; mkdir -p node_modules $P\n"
     "echo shared >~/f\n"
     "serve; run true\n"
     "ln ~/f node_modules/f; touch node_modules/.modules.yaml; run 'echo job >node_modules/f'\n"
     "run true; run true; ln ~/f $P/mod.py; run \"echo job >$P/mod.py\"; cat ~/f\n",
     "shared\n"},

    {"java_is_told_of_the_proxy_and_the_home_directory",
     "need java; export MAVEN_OPTS=-Xmx1g\n"
     "show() { run \"${@:2}\" \"java $1 -XshowSettings:properties -version 2>&1\" |\n"
     "  grep -cE \"https.proxyPort = 3128|user.home = $HOME\"; }\n"
     "show '$MAVEN_OPTS'; show '-Duser.home=/' --allow-domain example.com\n"
     "run 'echo ${MAVEN_OPTS%% *} ${JAVA_TOOL_OPTIONS-quiet}'\n",
     "2\n1\n-Xmx1g quiet\n"},

    {"the_last_releases_directories_carry_over",
     STATE "mkdir -p $state/{tmp,cache/{pip,tool,npm/_cacache,go/pkg/mod,cargo/registry,gradle,bun}}\n"
     "F='/tmp ~/.cache/pip ~/.cache/tool ~/.npm/_cacache ~/go/pkg/mod ~/.cargo/registry ~/.gradle ~/.bun/install/cache'\n"
     "find $state -type d -empty -exec touch {}/old \\;; mkdir -p ~/.npm/_cacache; touch ~/.npm/_cacache/user\n"
     "for _ in 1 2; do run \"for d in $F $state/cache/tool; do ls \\$d/old; done | wc -l\"; done\n"
     "run 'ls ~/.npm/_cacache'; echo 3 >$state/format; says 'later release' run true\n",
     "9\n9\nold\nuser\n125\n"},

    {"gc_removes_what_is_idle",
     MAVEN_USER STATE "touch pom.xml; mkdir ~/victim; touch ~/victim/f\n"
     "run \"touch $S/x; cd ~/go; ln -s ~/victim l; mkdir -p $(printf 'd/%.0s' {1..300}) r/x; chmod 0 r\"\n"
     "gc() { \"$AS\" gc \"$@\" | sed -En \"s| +[0-9.]+ MB +[0-9.]+ days +$state for $PWD||p\"; }\n"
     "gc --dry-run; gc --older-than 2d; touch -hd '3 days ago' $state/*; gc --older-than 2d\n"
     "ls -A ${state%/*} | grep -c -e '-[0-9a-f]*$' || :; ls ~/victim $S | grep -c '^[df]$'; gc\n"
     "says duration \"$AS\" gc --older-than soon\n",
     "would remove\nkept: used lately\nremoved\n0\n2\n125\n"},

    {"gc_keeps_what_is_in_use",
     HOLD "hold 1 'echo kept >/tmp/f'; \"$AS\" gc | grep -c '/work-.*in use$'; release 1\n"
     "serve; run true; \"$AS\" gc | grep -c '/work-.*in use$'; run 'cat /tmp/f'\n",
     "1\n1\nkept\n"},

    {"gc_never_breaks_a_sandbox_that_is_opening",
     "(until [ -e done ]; do \"$AS\" gc >/dev/null; done) & gc=$!\n"
     "for _ in {1..40}; do run 'echo x >/tmp/f && cp /tmp/f ~/.config && cat ~/.config/f'; done | uniq -c | tr -d ' '\n"
     "touch done; wait $gc\n",
     "40x\n"},
};
/* clang-format on */

int main(int argc, char **argv)
{
    return scenarios_run(scenarios, COUNT_OF(scenarios), argc, argv);
}
