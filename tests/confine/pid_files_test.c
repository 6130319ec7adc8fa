/* A job cannot take the pid file of a server that runs outside its sandbox for a stale one. */
#include "scenario.h"

/* clang-format off */
static const struct scenario scenarios[] = {
    {"only_while_its_process_lives",
     "sleep 600 & pid=$!; mkdir -p db/main .pgdata tmp/pids\n"
     "echo $pid | tee db/main/postmaster.pid tmp/pids/server.pid other.pid >.pgdata/postmaster.pid\n"
     "says 'runs outside' run 'rm db/main/postmaster.pid'; try 'echo 1 >.pgdata/postmaster.pid'\n"
     "try 'mv tmp/pids/server.pid x'; try 'rm other.pid; touch db/main/new'; run false 2>&1 || :\n"
     "kill $pid; wait $pid || :; try 'rm db/main/postmaster.pid'\n",
     "1\nno\nno\nyes\nyes\n"},

    {"of_other_servers_and_in_hidden_directories",
     "sleep 600 & mkdir -p .direnv/pg .tmp/db .devenv/state/postgres var/db/pg\n"
     "F=\"gunicorn.pid puma.pid $(echo {.direnv/pg,.tmp/db,.devenv/state/postgres,var/db/pg}/postmaster.pid)\"\n"
     "echo $! | tee $F >&3; try \"rm $F\"; ls $F | wc -l; kill $!\n",
     "no\n6\n"},

    {"a_lasting_sandbox_follows_the_server",
     "mkdir db; serve; run true\n"
     "sleep 600 & pid=$!; echo $pid >db/postmaster.pid; try 'rm db/postmaster.pid'\n"
     "kill $pid; wait $pid || :; until run 'rm db/postmaster.pid' 2>&3; do sleep .05; done\n"
     "run --leftovers keep 'sleep 600 & echo $! >db/postmaster.pid' 2>&3; try 'rm db/postmaster.pid'\n",
     "no\nyes\n"},

    {"a_server_in_another_sandbox_counts",
     "mkdir db; cp /bin/sleep postgres; mkfifo up\n"
     "\"$AS\" exec './postgres 600 & echo $! >db/postmaster.pid; echo >up; wait' & read -r <up\n"
     "try 'rm db/postmaster.pid'; kill $!; wait $! || :; try 'rm db/postmaster.pid'\n",
     "no\nyes\n"},

    {"a_second_postgresql_does_not_start",
     "[ $UID != 0 ] && pg=$(ls -d /usr/lib/postgresql/*/bin | tail -n 1) || exit 77\n"
     "PATH=$pg:$PATH; need initdb; initdb -N -A trust -D data >&3\n"
     "postgres -D data -k ~ -c listen_addresses= 2>&3 & until pg_isready -qh ~; do sleep .05; done\n"
     "line='pg_ctl -s -D data -o \"-k /tmp\" -l /tmp/log start && pg_ctl -s -D data stop'\n"
     "says 'is not stale' run \"$line\"; pg_ctl -s -D data stop; try \"$line\"\n",
     "1\nyes\n"},
};
/* clang-format on */

int main(int argc, char **argv)
{
    return scenarios_run(scenarios, COUNT_OF(scenarios), argc, argv);
}
