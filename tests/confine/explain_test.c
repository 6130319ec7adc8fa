/* A failure that the sandbox caused names its cure, and never one that gives away too much. */
#include "scenario.h"

/* clang-format off */
/* Prints what a command says of grants, with the scratch directory left out. */
#define TOLD \
    "told() { \"$@\" 2>&1 | sed -n \"s|${HOME%/*}||g; s/^agent-sandbox: //; /grant\\|withheld\\|denied:/p\"; }\n"

static const struct scenario scenarios[] = {
    {"a_failed_command_names_the_path_that_it_lacked",
     TOLD "mkdir ~/data s; echo x | tee ~/data/a.csv >~/data/b; ln -s ~/data link\n"
     "for line in 'wc -l ~/data/a.csv' 'wc -l <~/data/a.csv' 'cat ~/data/*.csv' 'cd ~/data' \\\n"
     "  '(cd s; cat ../../home/data/b); exit 1' 'cat link/b' 'grep --file=$HOME/data/b x' \\\n"
     "  \"sh -c 'cat \\\"$HOME/data/b\\\" | grep x'\" 'cat ~/data/b | grep x'; do\n"
     "  told run \"$line\" | sed 's/.* is not granted; allow it with//'; done\n"
     "told run -- cat ~/data/b; run --read ~/data/b 'cat link/b'\n",
     " --read '/home/data/a.csv'\n --read '/home/data/a.csv'\n --read '/home/data'\n"
     " --read '/home/data'\n --read '/home/data/b'\n --read '/home/data/b'\n --read '/home/data/b'\n"
     " --read '/home/data/b'\n --read '/home/data/b'\n"
     "/home/data/b is not granted; allow it with --read '/home/data/b'\nx\n"},

    {"writing_asks_for_more",
     TOLD "mkdir ~/data; touch ~/data/old f\n"
     "for line in 'echo >>~/data/old' 'echo >~/data/new' 'cp f ~/data' 'rm ~/data/old' \\\n"
     "  'sort f -o ~/data/new' 'grep x ~/data/old' 'mkdir ~/new'; do\n"
     "  told run --read ~/data \"$line\" | sed 's/.* is not granted for writing; //'; done\n",
     "allow it with --allow '/home/data/old'\nallow it with --allow '/home/data'\n"
     "allow it with --allow '/home/data'\nallow it with --allow '/home/data'\n"
     "allow it with --allow '/home/data'\n"
     "create /home/new outside the sandbox, and allow it with --allow '/home/new'\n"},

    {"so_does_writing_behind_a_wrapper_or_an_option",
     TOLD "mkdir ~/data; touch ~/data/old; repo\n"
     "for line in 'timeout 9 touch ~/data/new' 'sed -i p ~/data/old' 'git clone -q . ~/data/new' \\\n"
     "  'git worktree add -q ~/data/new'; do told run \"$line\" | sed 's/.* for writing; //'; done | uniq -c | xargs\n"
     "told run 'sed p ~/data/old' | grep -c -e --read\n"
     "\"$AS\" why /etc/shadow | grep -c -e --allow || :\n",
     "4 allow it with --allow /home/data\n1\n0\n"},

    {"an_option_or_a_test_may_name_the_path",
     TOLD "mkdir ~/data; touch ~/data/old f\n"
     "for line in \"dd if=f of=$HOME/data/new\" 'tar czf ~/data/new f' \"sort f --output=$HOME/data/new\"; do\n"
     "  told run \"$line\" | sed 's/.* for writing; //'; done | uniq -c | xargs\n"
     "for line in \"dd if=$HOME/data/old of=./g\" 'tar xf ~/data/old' '[[ -f ~/data/old ]]' \\\n"
     "  \"[[ -f $(realpath --relative-to . ~/data/old) ]]\" 'grep -o ~/data/old f' \\\n"
     "  'for i in {1..400}; do [[ -f /none/some/long/path/$i ]]; done; cat <~/data/old'; do\n"
     "  told run \"$line\" | sed 's/.* not granted; //'; done | uniq -c | xargs\n",
     "3 allow it with --allow /home/data\n6 allow it with --read /home/data/old\n"},

    {"nothing_is_said_where_the_sandbox_is_not_the_cause",
     TOLD "touch ~/f g; host=$(mktemp); trap 'rm $host' EXIT\n"
     "for line in 'cat ~/f; true' 'cat ~/missing' 'grep x g /etc/passwd/x /proc/1/x' 'expr 1 / 0' \\\n"
     "  'echo ~/f; false' \"touch $host; grep x $host\" 'echo >/tmp/no/f' 'echo ${NEVER_SET-}'; do\n"
     "  told run \"$line\"; done; told run --unconfined 'grep x ~/f'\n",
     ""},

    {"the_hosts_files_in_a_replaced_directory_and_behind_a_link_are_explained",
     TOLD "mkdir -p ~/.config/tool; echo a | tee f >~/.config/tool/rc; ln -s $PWD ~/link\n"
     "host=$(mktemp); trap 'rm $host' EXIT; says \"--read '$host'\" run \"cat $host\"\n"
     "told run 'cat ~/.config/tool/rc ~/link/f'\n"
     "run --read ~/.config/tool/rc --read ~/link/f 'cat ~/.config/tool/rc ~/link/f'\n",
     "1\n/home/.config/tool/rc is not granted; allow it with --read '/home/.config/tool/rc'\n"
     "/home/link/f lies behind the link /home/link, which is not granted; "
     "allow it with --read '/home/link/f'\na\na\n"},

    {"a_note_gives_away_neither_the_home_directory_nor_a_protected_path",
     TOLD "mkdir ~/.ssh; touch ~/.ssh/id .env; ln -s ~/.ssh keys\n"
     "profile \"{'extends': 'workspace', 'filesystem': {'deny': ['.env']}}\"\n"
     "for line in 'grep -r word ~' 'cat keys/id' 'cat ~/.ssh/none' 'cat .env' 'cat ~/.aws/none'; do\n"
     "  told run \"$line\"; done\n",
     "/home is not granted; it holds too much to grant whole, so grant only the part that is needed\n"
     "/work/keys/id is not granted; /home/.ssh is protected\n"
     "/home/.ssh/none is not granted; /home/.ssh is protected\n"
     "/work/.env is not granted; /work/.env is protected\n"},

    {"a_command_with_its_own_grants_is_told_of_its_own_key",
     TOLD "touch f; profile \"{'extends': 'workspace', 'command_policies': {'commands': {'wc': {'sandbox': {}}}}}\"\n"
     "told run 'wc $PWD/f'\n",
     "/work/f is not granted; add '/work/f' to fs_read of wc\n"},

    {"a_withheld_variable_is_named_once_and_its_value_never",
     TOLD "export OUT=mock N=1 KEY=mock TMPDIR=/tmp\n"
     "told run 'for i in 1 2; do echo $OUT; done; (echo ${OUT:-x} $((N)) | cat); echo $TMPDIR'\n"
     "told run 'N=2; unset KEY; f() { local OUT; echo $OUT; }; f; echo $N $KEY'\n"
     "told run --env OUT 'echo $OUT'\n"
     "profile \"{'environment': {'deny_vars': ['KEY']}}\"; told run 'set -u; echo $KEY'\n",
     "$OUT is withheld from the sandbox; pass it with --env OUT\n"
     "$N is withheld from the sandbox; pass it with --env N\n"
     "$KEY is withheld by environment.deny_vars\n"},

    {"every_route_has_the_denials",
     TOLD "touch ~/f; mkdir ~/d; export OUT=mock; line='echo $OUT; cat ~/f'\n"
     "kinds() { grep -o '\"kind\":\"[a-z]*\"' | uniq | xargs; }\n"
     "run --report ../r \"$line\" >&3 || kinds <../r\n"
     "\"$AS\" serve --socket ../s >&3 & until [ -S ../s ]; do sleep .02; done\n"
     "AGENT_SANDBOX_EXECD_SOCKET=../s run --report ../r \"$line\" >&3 || kinds <../r\n"
     "printf '%s\\n' '{\"jsonrpc\":\"2.0\",\"id\":1,\"method\":\"initialize\",\"params\":{}}' \\\n"
     "  '{\"jsonrpc\":\"2.0\",\"id\":2,\"method\":\"tools/call\",\"params\":{\"name\":\"run_command\",'\\\n"
     "\"\\\"arguments\\\":{\\\"command\\\":\\\"$line\\\"}}}\" >../calls\n"
     "(cat ../calls; until grep -qs '\"id\":2' ../out; do sleep .02; done) | \"$AS\" mcp >../out; kinds <../out\n"
     "told run --cwd ~/d true; AGENT_SANDBOX_EXECD_SOCKET=../s told run --cwd ~/d true\n"
     "says 'No such file' run --cwd ~/none true\n",
     "kind:variable kind:read\nkind:variable kind:read\nkind:variable kind:read\n"
     "cannot enter the directory: /home/d is not granted; allow it with --read '/home/d'\n"
     "cannot enter the directory: /home/d is not granted; allow it with agent-sandbox grant "
     "--read '/home/d'\n125\n"},

    {"why_suggests_neither_the_home_directory_nor_a_protected_path",
     TOLD "mkdir -p ~/.ssh ~/data; touch ~/.ssh/id; ln -s .ssh ~/keys\n"
     "for path in ~ ~/new/f ~/keys/id ~/.aws/new ~/data/new; do\n"
     "  told \"$AS\" why $path | sed -n 's/^read.*grants it; //p'; done\n"
     "told \"$AS\" why ~/.config/tool/rc | sed -n 's/^read.*; //p'\n"
     "told \"$AS\" why ~/.gitconfig | grep -c -e --allow || :\n",
     "it holds too much to grant whole, so grant only the part that is needed\n"
     "create /home/new outside the sandbox, and allow it with --read '/home/new'\n"
     "/home/.ssh is protected\n/home/.aws is protected\nallow it with --read '/home/data'\n"
     "create /home/.config/tool outside the sandbox, and allow it with --read '/home/.config/tool'\n0\n"},
};
/* clang-format on */

int main(int argc, char **argv)
{
    return scenarios_run(scenarios, COUNT_OF(scenarios), argc, argv);
}
