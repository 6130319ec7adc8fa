/* Which variables reach jobs and policy-controlled commands. */
#include "scenario.h"

/* clang-format off */
static const struct scenario scenarios[] = {
    {"gits_settings_follow_the_users",
     "git config --global gc.autoDetach true; git config --global http.proxy http://other.test\n"
     "line='for key in gc.autoDetach maintenance.autoDetach http.proxy a.b; do\n"
     "  git config $key || echo -; done | xargs'\n"
     "run \"$line\"; run --unconfined \"$line\"\n"
     "run --env GIT_CONFIG_COUNT=1 --env GIT_CONFIG_KEY_0=a.b --env GIT_CONFIG_VALUE_0=c \"$line\"\n"
     "says GIT_CONFIG_COUNT run --env GIT_CONFIG_COUNT=x 'git config a.b'\n",
     "false false http://127.0.0.1:3128 -\nfalse false http://other.test -\n"
     "false false http://127.0.0.1:3128 c\n128\n"},

    {"a_command_has_gits_settings_for_its_own_network",
     "for sandbox in '' \"'environment': {'allow_vars': ['*']}, 'network': {'allow_all': true}\"; do\n"
     "  profile \"{'command_policies': {'commands': {'git': {'sandbox': {$sandbox}}}}}\"\n"
     "  run 'git config --get-regexp \"^(gc|http)\"'; done\n",
     "gc.autodetach false\nhttp.proxy http://127.0.0.1:3128\ngc.autodetach false\n"},
};
/* clang-format on */

int main(int argc, char **argv)
{
    return scenarios_run(scenarios, COUNT_OF(scenarios), argc, argv);
}
