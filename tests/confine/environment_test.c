/* Which variables reach jobs and policy-controlled commands. */
#include "scenario.h"

/* clang-format off */
static const struct scenario scenarios[] = {
    {"variables_that_only_tune_pass",
     "export CI=1 CFLAGS='-O1 -g' CMAKE_GENERATOR=Ninja API_TOKEN=mock GOPROXY=x\n"
     "line='echo \"${CI-no},${CFLAGS-no},${CMAKE_GENERATOR-no},${API_TOKEN-no}\"'; run \"$line\"\n"
     "run --profile default \"$line\"\n"
     "profile \"{'extends': 'workspace', 'environment': {'deny_vars': ['CI']}}\"; run \"$line\"\n",
     "1,-O1 -g,Ninja,no\nno,no,no,no\nno,-O1 -g,Ninja,no\n"},

    {"unless_they_hold_a_secret_or_a_tie_to_the_host",
     "for entry in CFLAGS=-DAPI_TOKEN=mock CMAKE_SIGN_PASSWORD=mock MAVEN_OPTS=-Dhttp.proxyPassword=mock \\\n"
     "  PIP_INDEX_URL=https://me:mock@example.com/ 'MAKEFLAGS=-j2 --jobserver-auth=3,4' \\\n"
     "  CFLAGS=-DSECRET_KEY=mock CMAKE_SIGNING_KEY=mock 'MAKEFLAGS=-- DB_PASS=mock' GOPROXY=https://a/?key=mock \\\n"
     "  'NODE_OPTIONS=--require /opt/debug.js'; do\n"
     "  (export \"$entry\"; line=\"printenv ${entry%%=*} | grep -qF -e '${entry#*=}'\"\n"
     "    try \"$line\"; try --env ${entry%%=*} \"$line\")\n"
     "done | sort | uniq -c | tr -d ' '\n"
     "PIP_INDEX_URL=https://example.com/a@b run 'printenv PIP_INDEX_URL'\n"
     "CFLAGS='-DUSE_AUTH=1 -DKEY_SIZE=big -DHOST_KEY=/etc/k' try 'printenv CFLAGS'\n",
     "10no\n10yes\nhttps://example.com/a@b\nyes\n"},

    {"a_pattern_passes_what_the_sandbox_does_not_set_or_deny",
     "export npm_a=1 npm_b=2 other=3 https_proxy=http://me:mock@127.0.0.1:9\n"
     "run --env 'npm_*' 'echo $npm_a$npm_b${other-}'\n"
     "profile \"{'environment': {'deny_vars': ['npm_b']}}\"\n"
     "run --env '*' 'echo $npm_a${npm_b-}$other $https_proxy'\n"
     "says 'only wildcard' run --env 'npm_?' true; says \"not a variable's name\" run --env 'a*=b' true\n",
     "12\n13 http://127.0.0.1:3128\n125\n125\n"},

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
