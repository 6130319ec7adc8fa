/* A sandbox looks enough like the host for ordinary programs. */
#include "scenario.h"

/* clang-format off */
static const struct scenario scenarios[] = {
    {"a_job_may_use_all_its_callers_processors",
     "line='grep Cpus_allowed_list /proc/self/status'\n"
     "{ eval $line; for _ in {1..30}; do run \"$line\"; done; } | uniq | wc -l\n",
     "1\n"},

    {"links_on_the_way_to_the_workdir_are_there",
     "repo; mkdir s; echo a >f; echo s >../secret; top=${PWD%/*}\n"
     "ln -s $top/work ../one; ln -s ../one ~/two; cd ~/two/s\n"
     "run 'cat ~/two/f ~/../one/f'; try 'cat ~/two/../secret'\n"
     "[ \"$(run pwd)\" = ~/two/s ]; [ \"$(run --cwd .. pwd)\" = $top/work ]\n"
     "cd /; run --workdir ~/two 'cat ~/two/f'; PWD=~/two try 'test -L ~/two'\n",
     "a\na\nno\na\nno\n"},

    {"the_package_database_can_be_read",
     "need dpkg-query; run 'dpkg-query -W -f \"\\${Status}\\n\" bash'; try 'touch /var/lib/dpkg/x'\n",
     "install ok installed\nno\n"},

    {"certificates_can_be_read_and_keys_cannot",
     "mkdir ~/ca ~/one; cert='-----BEGIN CERTIFICATE-----'; key='-----BEGIN EC PRIVATE KEY-----'\n"
     "echo $cert | tee ~/ca/a.pem ~/one/b.pem ~/one/c.pem >~/both; echo $key | tee ~/ca/key >>~/both\n"
     "ln -s a.pem ~/ca/0123abcd.0; echo notes >~/ca/notes\n"
     "export SSL_CERT_DIR=/missing:~/ca NODE_EXTRA_CA_CERTS=~/one/b.pem\n"
     "run 'cat ${SSL_CERT_DIR#*:}/*.0 $NODE_EXTRA_CA_CERTS | wc -l; echo $(ls ~/ca) $(ls ~/one)'\n"
     "try --env PIP_CERT=$HOME/one/c.pem 'cat $PIP_CERT'\n"
     "CURL_CA_BUNDLE=~/both says 'holds a private key' run 'cat $CURL_CA_BUNDLE'\n",
     "2\n0123abcd.0 a.pem b.pem\nyes\n1\n"},

    {"the_users_terminal_is_known",
     "need tic tput; echo 'mine|x, cols#77,' >t; tic -o ~/.terminfo t; export TERM=mine\n"
     "run 'tput cols'; mv ~/.terminfo/m ~; echo s >~/secret\n"
     "TERMINFO=~ run 'tput cols; ls ~ | grep -e ^m -e secret'\n",
     "77\n77\nm\n"},

    /* systemd's module stands in for a directory service: it reads records from /run. */
    {"a_name_from_a_directory_service_resolves",
     "mkdir ../etc ../db; cp /etc/ld.so.cache ../etc; printf root:x:0:0::/:/ | tee ../etc/passwd >../etc/group\n"
     "printf '%s: files systemd\\n' passwd group >../etc/nsswitch.conf\n"
     "echo '{\"userName\": \"far\", \"uid\": 54321, \"gid\": 54322}' >../db/far.user\n"
     "echo '{\"groupName\": \"team\", \"gid\": 54322}' >../db/team.group\n"
     "ln -s far.user ../db/54321.user; ln -s team.group ../db/54322.group\n"
     "far() { unshare -rm sh -ec 'mount -t tmpfs t /run; cp -a ../db /run/userdb; mount --bind ../etc /etc\n"
     "  exec unshare --map-user=54321 --map-group=54322 \"$@\"' - \"$@\"; }\n"
     "[ \"$(far id -un)\" = far ] || exit 77\n"
     "far \"$AS\" exec 'id -un; id -gn; id -un 0'\n",
     "far\nteam\nroot\n"},

    {"localhost_resolves_where_only_configured_families_are_wanted",
     "run 'getent ahostsv4 localhost | cut -d\" \" -f1 | uniq'\n"
     "grep -q '^0*1 ' /proc/net/if_inet6 || exit 77\n"
     "run 'getent ahosts ::1 | cut -d\" \" -f1 | uniq'\n",
     "127.0.0.1\n::1\n"},

    {"message_queues_work_and_are_the_sandboxs_own",
     "need python3; echo 'import ctypes, os; c = ctypes.CDLL(None); b = ctypes.create_string_buffer(9000)\n"
     "q = c.mq_open(b\"/execd\", os.O_CREAT | os.O_EXCL | os.O_RDWR, 0o600, None)\n"
     "c.mq_send(q, b\"sent\", 4, 0); c.mq_receive(q, b, 9000, None); print(b.value.decode())' >q.py\n"
     "run 'python3 q.py; ls /dev/mqueue'; run python3 <q.py\n",
     "sent\nexecd\nsent\n"},

    /* They start at random, so two of them may agree, though hardly ever. */
    {"sandboxes_hand_out_different_pids",
     "[ -e /proc/sys/kernel/ns_last_pid ] || exit 77\n"
     "for i in 1 2 3 4 5 6; do run 'echo $$'; done | sort -u | wc -l | grep -c '[56]'\n",
     "1\n"},
};
/* clang-format on */

int main(int argc, char **argv)
{
    return scenarios_run(scenarios, COUNT_OF(scenarios), argc, argv);
}
