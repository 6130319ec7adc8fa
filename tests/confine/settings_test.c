/* Jobs get the user's settings, and none of the credentials, which are all S3CR3T here. */
#include "scenario.h"

/* `put FILE` writes standard input there. `show FILE` prints a job's view of it, and checks that it
 * is the same with a byte-order mark and CRLF. */
#define FILES                                                                                      \
    "put() { mkdir -p \"${1%/*}\"; cat >\"$1\"; }\n"                                               \
    "show() { local plain=$(run \"cat $1\"); sed -i '1s/^/\\xef\\xbb\\xbf/; s/$/\\r/' $1\n"        \
    "  [ \"$(run \"cat $1\")\" = \"$plain\" ]; echo \"$plain\"; }\n"

/* clang-format off */
static const struct scenario scenarios[] = {
    {"git",
     FILES "git config --global include.path more; cat >~/more <<'E'\n"
     "# old: S3CR3T\n"
     "[url \"https://S3CR3T@example.com/\"]\ninsteadOf = gh:\n"
     "[url \"ssh://git@example.com/\"]\npushInsteadOf = gh:\n"
     "[http \"https://example.com\"]\nextraHeader = X-Key: S3CR3T\nproxy = corp:80\nsslVerify\n"
     "[credential]\nhelper = \"!f() { echo password=S3CR3T; }; f\"\n"
     "[github]\ntoken = S3CR3T\n[sendemail]\nsmtpPass = S3CR3T\n"
     "[user]\nsigningKey = ABCD\n[alias]\nq = \"!echo \\\"a\\\\b\\\" \\n ; #\"\n"
     "E\n"
     "show ~/more >copy; git config -f copy -l; run 'git config user.signingKey'\n",
     "url.https://example.com/.insteadof=gh:\nurl.ssh://git@example.com/.pushinsteadof=gh:\n"
     "http.https://example.com.sslverify\nuser.signingkey=ABCD\nalias.q=!echo \"a\\b\" \n ; #\nABCD\n"},

    {"npm",
     FILES "put ~/.npmrc <<'E'\n"
     "ignore-scripts = true ; was S3CR3T\n//r.example.com/:_authToken=S3CR3T\n_auth=\"S3CR3T\"\n"
     "@a:registry=https://me:x/y@S3CR3T@r.example.com/@a\n@b:registry=https://r.example.com:8443/@b\n"
     "always-auth=true\nsave-exact\nS3CR3T\nS3CR3T==\nkey=\"-----BEGIN S3CR3T\"\n"
     "E\nshow ~/.npmrc\n",
     "ignore-scripts = true \n@a:registry=https://r.example.com/@a\n"
     "@b:registry=https://r.example.com:8443/@b\nalways-auth=true\nsave-exact\n"},

    {"yarn",
     FILES "put ~/.yarnrc <<'E'\n\"//r.example.com/:_authToken\" \"S3CR3T\"\nignore-scripts true\nE\n"
     "put ~/.yarnrc.yml <<'E'\n"
     "enableScripts: false # S3CR3T\nnpmAuthToken:\n  S3CR3T\n"
     "npmRegistries:\n  \"//r.example.com\":\n    npmAuthIdent: me:S3CR3T\n"
     "npmScopes:\n  a:\n    npmAuthToken: >\n      S3CR3T\n    npmRegistryServer: \"https://r.example.com\"\n"
     "  b: {\n    npmAuthToken: S3CR3T\n  }\n"
     "unsafeHttpWhitelist:\n- one\n- two\nnodeLinker: pnp\n"
     "E\nshow ~/.yarnrc; show ~/.yarnrc.yml\n",
     "ignore-scripts true\nenableScripts: false \nnpmScopes:\n  a:\n"
     "    npmRegistryServer: \"https://r.example.com\"\nunsafeHttpWhitelist:\n- one\n- two\nnodeLinker: pnp\n"},

    {"pip",
     FILES "echo trusted >~/ca.pem; put ~/.config/pip/pip.conf <<E\n"
     "[global]\nrequire-hashes: true\nextra-index-url =\n  https://me:S3CR3T@a.example.com/\n"
     "  # https://S3CR3T\n  https://b.example.com/\nindex-url = https://c.example.com/?token=S3CR3T\n"
     "cert = ~/ca.pem\nE\nshow ~/.config/pip/pip.conf; run 'cat ~/ca.pem'\n",
     "[global]\nrequire-hashes: true\nextra-index-url =\n  https://a.example.com/\n"
     "  https://b.example.com/\nindex-url = https://c.example.com/\ncert = ~/ca.pem\ntrusted\n"},

    {"cargo",
     FILES "put ~/.cargo/config.toml <<'E'\n"
     "registry.\"token\" = '''\nS3CR3T'''\n[registries] # S3CR3T\n"
     "a = { token = \"S3CR3T\", index = \"https://a.example.com\" }\n"
     "[registries.b]\ncredential-provider = [\"echo\", \"S3CR3T\"]\n"
     "[build]\nrustflags = [\n  \"-D\", # S3CR3T\n  \"warnings\",\n]\njobs = 4\n"
     "[env]\nRUST_LOG = \"info\"\nDB = { value = \"S3CR3T\", force = true }\n"
     "E\nshow ~/.cargo/config.toml\n",
     "[registries]\na = {index = \"https://a.example.com\"}\n[registries.b]\n"
     "[build]\nrustflags = [\"-D\", \"warnings\"]\njobs = 4\n[env]\nRUST_LOG = \"info\"\n"},

    {"maven",
     FILES "put ~/.m2/settings.xml <<'E'\n"
     "<?xml version=\"1.0\"?>\n<settings xmlns=\"a>b\"><!-- <password>S3CR3T</password> -->\n"
     "<servers><server><id>a</id><configuration><value>S3CR3T</value></configuration></server></servers>\n"
     "<offline>true</offline><mirrors><mirror><url><![CDATA[https://a:S3CR3T@m/]]></url></mirror></mirrors>\n"
     "<profiles><profile><properties><db>S3CR3T</db><maven.x>y</maven.x></properties></profile></profiles>\n"
     "</settings>\nE\nshow ~/.m2/settings.xml | tr -d '\\n'\n",
     "<?xml version=\"1.0\"?><settings xmlns=\"a>b\"><offline>true</offline><mirrors><mirror><url>"
     "<![CDATA[https://m/]]></url></mirror></mirrors><profiles><profile><properties><maven.x>y</maven.x>"
     "</properties></profile></profiles></settings>"},

    {"gradle",
     FILES "put ~/.gradle/gradle.properties <<'E'\n"
     "org.gradle.jvmargs=-Xmx2g \\\n  -Xss4m\nsigning.password : S3\\\n  CR3T\nnexus S3CR3T\nfast=true\n"
     "systemProp.https.proxyHost=corp\nsystemProp.https.proxyPassword=S3CR3T\n"
     "E\nshow ~/.gradle/gradle.properties\n"
     "touch ~/.gradle/init.gradle; run true 2>&1; touch build.gradle; says 'is a script' run 'ls ~/.gradle/init.gradle'\n",
     "org.gradle.jvmargs=-Xmx2g -Xss4m\nfast=true\n2\n"},

    {"mise_and_nvm",
     FILES "N=~/.nvm/versions/node; mkdir -p $N/v22/bin ~/.local/share/mise/shims\n"
     "PATH=$N/v22/bin:~/.local/share/mise/shims:$PATH; echo S3CR3T | put ~/.config/mise/.env\n"
     "printf 'fund=false\\n_authToken=S3CR3T\\n' | put $N/v20/etc/npmrc\n"
     "printf '[env]\\nSTRIPE=\"S3CR3T\"\\n[tools]\\ngit-secret=\"1\"\\n' | put ~/.config/mise/conf.d/a.toml\n"
     "show $N/v20/etc/npmrc; show ~/.config/mise/conf.d/a.toml; try 'grep -r S3CR3T ~'\n",
     "fund=false\n[env]\n[tools]\ngit-secret=\"1\"\nno\n"},

    {"a_credential_goes_by_many_names",
     FILES "cat >>~/.gitconfig <<'E'\n"
     "[alias]\na = !curl -u me:S3CR3T x\nb = !AWS_SECRET_ACCESS_KEY=S3CR3T aws\nc = !psql --db-pass S3CR3T\n"
     "d = log --show-signature -1 --format=key:%h\ne = push -u origin a:b\n"
     "[core]\nsshCommand = sshpass -p S3CR3T ssh\n[tokens]\nhub = S3CR3T\n"
     "[jira]\npw = S3CR3T\nkey-1 = S3CR3T\ncredentials = S3CR3T\nuser = S3CR3TabcdefABCDEF0123456789abcXYZ\n"
     "[lfs]\nurl = https://example.com/lfs?a=b&key=S3CR3T\nE\n"
     "printf 'key[]=S3CR3T\\nauth-type=web\\n' >~/.npmrc\n"
     "printf '%s\\n' org.gradle.project.a=S3CR3T org.gradle.jvmargs=-Da.pass=S3CR3T \\\n"
     "  nexusUrl=https://example.com | put ~/.gradle/gradle.properties\n"
     "echo 'alias.p = [\"publish\", \"--token\", \"S3CR3T\"]' | put ~/.cargo/config.toml\n"
     "printf '[tasks.a.env]\\nSTRIPE = \"S3CR3T\"\\nCI = \"x\"\\n' | put ~/.config/mise/config.toml\n"
     "run 'git config --global --get-regexp \"^[acjlt]\"; cd; cat .npmrc .gradle/*.p* .cargo/*.toml .config/mise/*'\n",
     "alias.d log --show-signature -1 --format=key:%h\nalias.e push -u origin a:b\n"
     "lfs.url https://example.com/lfs\nauth-type=web\nnexusUrl=https://example.com\n[tasks.a.env]\nCI = \"x\"\n"},

    {"settings_in_a_toolchain_or_npms_prefix",
     FILES "mkdir -p ~/{conda/{bin,conda-meta},venv/bin,maven/bin,.volta/bin,.pyenv/shims}; touch ~/venv/pyvenv.cfg\n"
     "PATH=~/conda/bin:~/venv/bin/:~/maven/bin:~/.volta/bin:~/.pyenv/shims:$PATH; echo 'prefix=~/global' >~/.npmrc\n"
     "for f in {conda,global,.volta/tools/image/node/20}/etc/npmrc {venv,.pyenv/versions/3}/pip.conf; do\n"
     "  printf '[a]\\nkept=1\\npassword=S3CR3T\\n' | put ~/$f; done\n"
     "echo 'kept: [https://me:S3CR3T@example.com]' | tee ~/.condarc >~/conda/.condarc\n"
     "echo '<settings><kept/><servers><a>S3CR3T</a></servers></settings>' | put ~/maven/conf/settings.xml\n"
     "run 'grep -rl kept ~ | wc -l'; try 'grep -r S3CR3T ~'\n",
     "7\nno\n"},

    {"settings_that_a_variable_has_moved",
     FILES "export GIT_CONFIG_GLOBAL=~/a GIT_CONFIG_SYSTEM=~/b npm_config_userconfig=~/c PIP_CONFIG_FILE=~/d\n"
     "export MISE_CONFIG_DIR=~/mise; for f in a b c d mise/config.toml; do\n"
     "  printf '[a]\\nkept=1\\npassword=\"S3CR3T\"\\n' | put ~/$f; done; echo S3CR3T >~/mise/.env\n"
     "run 'grep -rl kept ~ | wc -l; git config --get-all a.kept'; try 'grep -r S3CR3T ~'\n"
     "try --isolation landlock 'git config -l'\n",
     "5\n1\n1\nno\nyes\n"},

    {"certificates_that_settings_name_are_read_unless_they_hold_a_key",
     "echo trusted >~/a.pem; echo 'BEGIN PRIVATE KEY' >~/b.pem; echo 'cafile=~/b.pem' >~/.npmrc\n"
     "git config --global http.https://example.com.sslCAInfo '~/a.pem'; run 'cat ~/a.pem'; try 'cat ~/b.pem'\n",
     "trusted\nno\n"},

    {"what_is_not_understood_is_withheld_with_a_note",
     FILES "check() { printf \"$2\" | put $1; says \"$1 is withheld, and none of its settings apply: $3\" \\\n"
     "  run \"cat $1\"; rm $1; }\n"
     "check ~/.cargo/config.toml 'a = 1\\ntoken = \"S3CR3T\\n' 'it cannot be understood from line 2'\n"
     "check ~/.cargo/config.toml '\"\\\\u0074oken\" = \"S3CR3T\"' 'it cannot'\n"
     "check ~/.m2/settings.xml '<settings><servers>S3CR3T</settings>' 'it cannot'\n"
     "check ~/.yarnrc.yml 'a: &b S3CR3T\\nnpmAuthToken: *b' 'it cannot'\n"
     "check ~/.pip/pip.conf 'S3CR3T' 'it cannot'; check ~/.npmrc 'a\\0=\\0b\\0' 'it has NUL'\n"
     "check ~/.gitconfig '[a\\nb=S3CR3T' 'it cannot'\n",
     "1\n1\n1\n1\n1\n1\n1\n"},

    {"a_wider_grant_shows_the_copy_and_only_the_files_own_shows_it_whole",
     "printf 'a=1\\n_auth=S3CR3T\\n' >~/.npmrc; git config --global github.token S3CR3T\n"
     "for flag in --read --allow; do run $flag ~ 'cat ~/.npmrc; git config github.token || echo none'; done\n"
     "try --allow ~ 'mv ~/.npmrc ~/moved'; run --read ~/.npmrc 'grep -c S3CR3T ~/.npmrc'\n"
     "says 'less the credentials' \"$AS\" why ~/.gitconfig\n"
     "profile \"{'extends': 'workspace', 'filesystem': {'deny': ['~/.npmrc']}}\"; try 'cat ~/.npmrc'\n",
     "a=1\nnone\na=1\nnone\nno\n1\n1\nno\n"},

    {"linked_dotfiles_are_filtered_unless_they_are_the_project",
     "mkdir -p ~/dots/pip ~/.config; printf '[a]\\nb=1\\npassword=S3CR3T\\n' >~/dots/pip/pip.conf\n"
     "ln -s ../dots/pip ~/.config; run 'cat ~/.config/pip/pip.conf'\n"
     "run --workdir ~/dots 'grep -c S3CR3T ~/.config/pip/pip.conf'\n",
     "[a]\nb=1\n1\n"},

    {"a_link_may_lead_to_a_file_of_the_systems",
     "[ -f /etc/host.conf ] || exit 77\n"
     "ln -s /etc/host.conf ~/.npmrc; try 'test -f ~/.npmrc'\n",
     "yes\n"},

    {"without_mounts_a_file_is_whole_or_withheld",
     "echo a=1 >~/.npmrc; run --isolation landlock 'cat ~/.npmrc; git config user.name'\n"
     "git config --global github.token S3CR3T; try --isolation landlock 'cat ~/.gitconfig'\n"
     "says '.gitconfig is withheld' run --isolation landlock 'git config -l'\n",
     "a=1\nA\nno\n0\n"},
};
/* clang-format on */

int main(int argc, char **argv)
{
    return scenarios_run(scenarios, COUNT_OF(scenarios), argc, argv);
}
