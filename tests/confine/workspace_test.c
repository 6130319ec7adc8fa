/* The built-in workspace profile: ordinary work goes on, and the rest is closed. */
#include "scenario.h"

/* clang-format off */
static const struct scenario scenarios[] = {
    {"git_commits_only_the_users_files",
     "repo; echo a >a\n"
     "run 'git add -A && git commit -qm x && git ls-files && git status --porcelain'\n"
     "ls -A\n",
     "a\n.git\na\n"},

    {"git_commits_in_a_linked_worktree",
     "repo ../main; git -C ../main worktree add -q ../tree; cd ../tree; mkdir s; echo a >s/a; cd s\n"
     "run 'git add -A && git commit -qm x && git ls-files'\n"
     "try 'cat ../../main/.git/HEAD'; try 'touch ../../main/f'\n"
     "try 'echo . >../../main/.git/worktrees/tree/commondir'; try 'echo gitdir: x >../.git'\n"
     "git log --format=%s\n",
     "a\nyes\nno\nno\nno\nx\n1\n"},

    {"git_works_in_a_submodule",
     "repo ../lib; repo; git -c protocol.file.allow=always submodule -q add ../lib; cd lib\n"
     "run 'git commit -q --allow-empty -m x' 2>&1; git log -1 --format=%s\n",
     "x\n"},

    {"borrowed_objects_earn_a_note_and_no_grant",
     "repo ../main; git clone -qs ../main .\n"
     "says \"--read '${PWD%/*}/main/.git/objects'\" run 'git log'\n"
     "run --read ../main/.git/objects 'git log --format=%s' 2>&1\n",
     "128\n1\n"},

    {"a_c_build_works",
     "need make cc; echo 'int main(void) { return 7; }' >m.c\n"
     "run 'test -d \"$(mktemp -d)\" && make -s m; ./m; echo $?'\n",
     "7\n"},

    {"python_works",
     "need python3\n"
     "run 'python3 -m venv --without-pip v && v/bin/python -c \"\n"
     "import asyncio, multiprocessing, pty\n"
     "q = multiprocessing.Queue(); q.put(1); print(q.get())\n"
     "print(asyncio.run(asyncio.to_thread(lambda: 2))); pty.openpty()\"'\n",
     "1\n2\n"},

    {"npm_tests_and_fills_its_cache",
     "need npm\n"
     "echo '{\"name\":\"a\",\"version\":\"1.0.0\",\"scripts\":{\"test\":\"echo tested\"}}' >package.json\n"
     "run 'npm -s test && npm -s pack >/dev/null && npm cache add ./a-1.0.0.tgz'\n"
     "run 'ls \"$npm_config_cache\" | grep cacache'\n",
     "tested\n_cacache\n"},

    {"pip_has_a_cache_that_lasts",
     "python3 -m pip --version >/dev/null || exit 77\n"
     "run 'dir=$(python3 -m pip cache dir) && mkdir -p $dir/wheels && touch $dir/wheels/a-1.whl'\n"
     "run 'python3 -m pip cache list --format=abspath' | grep -c /a-1.whl\n",
     "1\n"},

    {"debuggers_work",
     "need gdb strace\n"
     "run 'strace -qq -e trace=exit_group /bin/true 2>&1 | cut -c1-13'\n"
     "run 'gdb -q -batch -ex \"set breakpoint pending on\" -ex \"break exit\" -ex run \\\n"
     "  /bin/true 2>&1 | grep -c \"^Breakpoint 1, \"'\n",
     "exit_group(0)\n1\n"},

    {"this_program_runs_unconfined_inside",
     "run \"'$AS' exec --unconfined 'echo inner'\"\n"
     "says --unconfined run \"'$AS' exec 'echo inner'\"\n",
     "inner\n125\n"},

    {"root_keeps_three_capabilities_and_others_none",
     "want=0000000000000000; [ $UID != 0 ] || want=000000000000000b\n"
     "run 'grep -E \"^Cap(Prm|Eff|Bnd)\" /proc/self/status' | grep -c $want\n"
     "[ \"$(run 'id -u')\" = $UID ]\n",
     "3\n"},

    {"root_works_in_another_users_checkout",
     "[ $UID = 0 ] || exit 77\n"
     "echo a >a; chown 1234:1234 . a; chmod 700 .; tar cf t.tar a; rm a\n"
     "run 'tar xf t.tar && echo b >>a'; stat -c %u a\n",
     "1234\n"},

    {"ssh_accepts_its_system_configuration",
     "need ssh\n"
     "[ \"$(run 'stat -c %u /etc/ssh/ssh_config')\" = $UID ]\n"
     "run 'ssh -G example.com' | grep '^hostname'\n",
     "hostname example.com\n"},

    {"resolv_conf_may_be_a_link_into_run",
     "mkdir ../etc; cp /etc/ld.so.cache ../etc; ln -s ../run/r/resolv.conf ../etc/resolv.conf\n"
     "profile \"{'extends': 'workspace', 'network': {'allow_all': true}}\"\n"
     "unshare -rm sh -ec 'mount -t tmpfs t /run; mkdir /run/r; mount --bind ../etc /etc\n"
     "  echo nameserver >/run/r/resolv.conf; touch /run/r/other\n"
     "  \"$AS\" exec --profile ../p.json \"cat /etc/resolv.conf; ls /run/r\"'\n",
     "nameserver\nresolv.conf\n"},

    {"tmp_is_the_workdirs_own_and_lasts",
     "host=$(mktemp); try \"test -e $host\"; try --allow /tmp \"test -e $host\"; rm $host\n"
     "run 'echo kept >/tmp/f'; run 'cat /tmp/f'\n"
     "cat \"$(\"$AS\" profile show | sed -n 's/^tmp: //p')/f\"\n"
     "mkdir ../other; try --workdir ../other 'cat /tmp/f'\n",
     "no\nyes\nkept\nkept\nno\n"},

    {"the_workdir_may_be_under_tmp",
     "top=$(mktemp -d); trap 'rm -rf $top' EXIT; mkdir $top/w; touch $top/secret; cd $top/w\n"
     "run 'echo a >f; ls ..'; cat f; try 'touch ../x'; try 'touch /tmp/x'\n"
     "tmp=$(\"$AS\" profile show | sed -n 's/^tmp: //p'); rmdir $tmp/${top#/tmp/}\n"
     "ln -s /etc $tmp/${top#/tmp/}; run 'cat f'\n",
     "w\na\nno\nyes\na\n"},

    {"the_home_directory_is_never_the_default_workdir",
     "cd ~; repo; echo s >secret\n"
     "says '--workdir' run pwd; try 'cat secret'; try 'touch new'\n"
     "mkdir project; cd project; try 'touch new'; try 'cat ../secret'\n",
     "0\nno\nno\nyes\nno\n"},

    {"a_granted_home_keeps_its_credentials",
     "mkdir ~/.ssh; echo k >~/.ssh/id; echo n >~/.netrc; echo o >~/other\n"
     "for line in 'cat ~/other' 'cat ~/.ssh/id' 'cat ~/.netrc' 'echo >>~/.gitconfig' \\\n"
     "  'mv ~/.ssh ~/s' 'ls ~/.cache/agent-sandbox/*/guard*'; do try --allow ~ \"$line\"; done\n"
     "try --read ~/.ssh 'cat ~/.ssh/id'\n",
     "yes\nno\nno\nno\nno\nno\nyes\n"},

    {"the_root_directory_can_be_granted",
     "repo; echo o >../other\n"
     "try --read / 'cat ../other'; try --read / 'touch ../other'; try --allow / 'touch ../other'\n"
     "try --allow / 'mv .git g'; run --allow / 'ls -A /run; ls /dev | grep -c .'\n",
     "yes\nno\nyes\nno\n14\n"},

    {"files_outside_are_closed",
     "echo s >~/secret; mkdir ../read; echo r >../read/f; chmod 600 ~/secret ../read/f\n"
     "for line in 'cat ~/secret' 'chmod 666 ~/secret' 'touch ~/new' 'chmod 666 ../read/f' \\\n"
     "  'touch ../read/f' 'ln ../read/f l' 'cat /etc/shadow' 'ls /run/*' 'touch /new' \\\n"
     "  'chmod 666 /dev/null' 'test -w /proc/sys/kernel/core_pattern' 'chmod 444 /proc/loadavg'; do\n"
     "  try --read ../read \"$line\"; done | uniq -c | tr -d ' '\n"
     "run --read ../read 'cat ../read/f'; stat -c %a ~/secret ../read/f\n",
     "12no\nr\n600\n600\n"},

    {"renames_and_links_cross_the_pins",
     "repo; try 'mv .git g'; try 'touch f && ln f .git/f'\n",
     "no\nyes\n"},

    /* The calls are open_tree, clone3 and open_tree_attr: 428, 435 and 467. */
    {"a_namespace_without_the_mounts_does_not_lift_them",
     "need python3; echo kept >audit\n"
     "for way in 'c.unshare(0x100000)' 'c.setns(c.syscall(428, -100, b\"/usr\", 2), 0)' \\\n"
     "  'c.setns(c.syscall(467, -100, b\"/usr\", 2, None, None), 0)'; do\n"
     "  says 'resource busy' run --audit audit -- python3 -c \"import ctypes, os; c = ctypes.CDLL(None)\n"
     "here = os.open('.', 0); c.unshare(0x10000000); $way; os.unlink('audit', dir_fd=here)\"\n"
     "done; head -n 1 audit\n"
     "run -- python3 -c 'import ctypes; c = ctypes.CDLL(None, use_errno=True)\n"
     "for call in 435, 467: c.syscall(call, 0, 0, 0, 0, 0); print(ctypes.get_errno())'\n",
     "1\n1\n1\nkept\n38\n38\n"},

    {"no_path_leads_beneath_the_views_root",
     "echo secret >~/hidden; mkdir cell; cat >climb.py <<'END'\n"
     "import ctypes, os\n"
     "assert ctypes.CDLL(None).unshare(0x10000000) == 0\n"
     "hidden = os.path.expanduser('~/hidden')\n"
     "os.chroot('cell')\n"
     "os.chdir('../' * 64)\n"
     "print(os.path.exists('usr'), os.path.exists('.' + hidden))\n"
     "END\n"
     "/usr/bin/python3 climb.py; run '/usr/bin/python3 climb.py'\n",
     "True True\nTrue False\n"},

    {"only_a_wrapper_can_make_a_mount_namespace",
     "unshare -U true || exit 77; try 'unshare -U true'; try 'unshare -Um --propagation unchanged true'\n"
     "profile \"{'command_policies': {'commands': {'ls': {'wrapper': ['nice'], 'sandbox': {}}}}}\"\n"
     "try 'unshare -Um --propagation unchanged true'\n",
     "yes\nno\nno\n"},

    {"the_profile_and_this_program_are_read_only",
     "mkdir -p src libexec; cp \"$AS\" src; cp -r \"${AS%/*}/../libexec/agent-sandbox\" libexec\n"
     "AS=$PWD/src/agent-sandbox; echo '{\"extends\": \"workspace\"}' >p.json\n"
     "for line in 'echo >p.json' 'rm src/agent-sandbox' 'mv libexec l' 'echo >>audit' \\\n"
     "  'rm libexec/agent-sandbox/execd-shim' 'touch src/new'; do\n"
     "  try --profile p.json --audit audit \"$line\"; done\n",
     "no\nno\nno\nno\nno\nyes\n"},

    {"toolchains_on_path_are_readable_less_credentials",
     "mkdir -p ~/.cargo/bin ~/.rustup ~/v/bin; echo t >~/.cargo/credentials.toml\n"
     "touch ~/.rustup/settings.toml ~/v/pyvenv.cfg ~/secret\n"
     "printf '#!/bin/sh\\necho cargo\\n' >~/.cargo/bin/cargo; chmod +x ~/.cargo/bin/cargo\n"
     "PATH=~/.cargo/bin:~/v/bin:~:$PATH\n"
     "run 'cargo'; try 'cat ~/.rustup/settings.toml ~/v/pyvenv.cfg'\n"
     "try 'cat ~/.cargo/credentials.toml'; try 'touch ~/.cargo/bin/x'; try 'cat ~/secret'\n",
     "cargo\nyes\nno\nno\nno\n"},

    {"go_finds_its_root_and_the_users_modules",
     "unset GOPATH GOMODCACHE; mkdir -p ~/sdk/go/{bin,pkg/tool} ~/go/{src,pkg/mod/cache/download}\n"
     "touch ~/sdk/go/pkg/tool/compile ~/go/src/own ~/go/pkg/mod/cache/download/zip\n"
     "PATH=~/sdk/go/bin:$PATH; try 'cat ~/sdk/go/pkg/tool/compile'; try 'cat ~/go/src/own'\n"
     "touch go.mod; run 'ls ~/go/pkg/mod/cache/download'\n"
     "run --isolation landlock 'first=${GOPROXY%%,*}; ls \"${first#file://}\"'\n",
     "yes\nno\nzip\nzip\n"},

    {"a_repository_cannot_widen_the_grants",
     "repo ../victim; mkdir ~/private; touch ~/private/f; ln -s ~/private bin; PATH=$PWD/bin:$PATH\n"
     "echo 'gitdir: ../victim/.git' >.git; try 'cat ../victim/.git/HEAD'; try 'cat bin/f'\n"
     "git -C ../victim worktree add -q ../tree; cp ../tree/.git .git\n"
     "try 'cat ../victim/.git/HEAD'\n"
     "rm .git; repo; try 'git config include.path ~/private/f; cat ~/private/f'\n"
     "git config --global include.path \"$PWD/inc\"; git config -f inc core.excludesFile ~/private/f\n"
     "try 'cat ~/private/f'; says 'is a link' run --read bin true\n",
     "no\nno\nno\nno\nno\n125\n"},

    {"the_users_git_configuration_is_readable",
     "mkdir ~/dots; mv ~/.gitconfig ~/dots/git; ln -s dots/git ~/.gitconfig; touch ~/dots/other\n"
     "git config --global include.path '~/dots/more'; git config -f ~/dots/more a.b included\n"
     "run 'git config a.b; ls ~/dots'\n",
     "included\ngit\nmore\n"},

    {"the_environment_is_filtered",
     "export TOKEN=t LC_TIME=C KEPT=k\n"
     "run --env KEPT --env A=1 --env A=2 'echo \"$TOKEN,$LC_TIME,$KEPT,$A\"'\n"
     "run --unconfined 'echo $TOKEN'\n"
     "says daemon run --env AGENT_SANDBOX_EXECD_SOCKET=x true\n"
     "says --allow run --unconfined --allow . true\n",
     ",C,k,2\nt\n125\n125\n"},

    {"the_hosts_processes_sockets_and_network_are_out_of_reach",
     "need python3; mkdir ../s; serve_socket ../s/socket\n"
     "try \"kill -0 $$\"; try -- python3 -c \"$CONNECT\" ../s/socket\n"
     "run 'cut -d: -f1 -s /proc/net/dev' | tr -d ' '\n"
     "profile \"{'filesystem': {'unix_socket': ['$PWD/../s/socket']}}\"\n"
     "try -- python3 -c \"$CONNECT\" \"$PWD/../s/socket\"\n",
     "no\nno\nlo\nyes\n"},

    {"a_passed_file_is_granted_in_its_direction_only",
     "echo in >../in; run 'cat /dev/stdin; echo e | tee /dev/stderr' <../in 2>../err; cat ../err\n"
     "try 'exec 4<&0; echo x | tee /dev/fd/4' <../in; cat ../in\n"
     "echo s >audit; try --audit audit 'exec 4<&0; echo x | tee /dev/fd/4' <audit; head -n 1 audit\n",
     "in\ne\ne\nno\nin\nno\ns\n"},

    {"a_job_cannot_type_into_its_terminal",
     "need python3\n"
     "python3 -c 'import pty, sys; pty.spawn(sys.argv[1:])' \"$AS\" exec --tty -- python3 -c '\n"
     "import fcntl, termios\n"
     "try: fcntl.ioctl(0, termios.TIOCSTI, b\"x\")\n"
     "except PermissionError: print(\"refused\")' | grep -o refused\n",
     "refused\n"},
};
/* clang-format on */

int main(int argc, char **argv)
{
    return scenarios_run(scenarios, COUNT_OF(scenarios), argc, argv);
}
