#include "policy/tools.h"

#include <string.h>

#include "policy/cure.h"
#include "policy/path.h"

#define NODE (TOOL_NPM | TOOL_PNPM | TOOL_YARN | TOOL_BUN)

/* clang-format off */
const struct tool_place tool_places[] = {
    {TOOL_CACHE,    "~/.cache", "XDG_CACHE_HOME", "cache", .announced = true},
    {TOOL_HOME,     "~/.config", "XDG_CONFIG_HOME", .kept_in = "home/config"},
    {TOOL_HOME,     "~/.local/share", "XDG_DATA_HOME", .kept_in = "home/data"},
    {TOOL_HOME,     "~/.local/state", "XDG_STATE_HOME", .kept_in = "home/state"},
    /* Many tools ignore those variables. */
    {TOOL_HOME,     "~/.cache", .kept_in = "cache"},
    {TOOL_HOME,     "~/.config", .kept_in = "home/config"},
    {TOOL_HOME,     "~/.local/share", .kept_in = "home/data"},
    {TOOL_HOME,     "~/.local/state", .kept_in = "home/state"},

    {TOOL_SETTINGS, "~/.npmrc", "NPM_CONFIG_USERCONFIG", .format = SETTINGS_NPM},
    {TOOL_NAME,     "", "npm_config_prefix", .format = SETTINGS_NPM, .key = "prefix"},
    {TOOL_SETTINGS, "$npm_config_prefix/etc/npmrc", "NPM_CONFIG_GLOBALCONFIG", .format = SETTINGS_NPM, .key = "globalconfig"},
    {TOOL_SETTINGS, TOOL_PREFIX "etc/npmrc", .format = SETTINGS_NPM},
    {TOOL_SETTINGS, "/etc/npmrc", .format = SETTINGS_NPM},
    {TOOL_SETTINGS, "/usr/etc/npmrc", .format = SETTINGS_NPM},
    {TOOL_SETTINGS, "/usr/local/etc/npmrc", .format = SETTINGS_NPM},
    {TOOL_CACHE,    "~/.npm", "npm_config_cache", "home/npm", true, 0, SETTINGS_NPM, .key = "cache"},
    {TOOL_STORE,    "$npm_config_cache/_cacache", .projects = TOOL_NPM},
    {TOOL_STORE,    "$XDG_CACHE_HOME/node/corepack", "COREPACK_HOME", .projects = TOOL_PNPM | TOOL_YARN},
    {TOOL_STORE,    "$XDG_CACHE_HOME/node-gyp", .projects = NODE},
    {TOOL_STORE,    "~/.cache/prisma", .projects = NODE},
    {TOOL_NAME,     "~/.nvm", .variable = "NVM_DIR"},
    {TOOL_SETTINGS, "$NVM_DIR/.npmrc", .format = SETTINGS_NPM},
    {TOOL_SETTINGS, "$NVM_DIR/versions/node/*/etc/npmrc", .format = SETTINGS_NPM, .if_visible = true},
    {TOOL_NAME,     "$XDG_DATA_HOME/fnm", .variable = "FNM_DIR"},
    {TOOL_SETTINGS, "$FNM_DIR/node-versions/*/installation/etc/npmrc", .format = SETTINGS_NPM, .if_visible = true},
    {TOOL_SETTINGS, "~/.volta/tools/image/node/*/etc/npmrc", .format = SETTINGS_NPM, .if_visible = true},
    {TOOL_SETTINGS, "~/.asdf/installs/nodejs/*/etc/npmrc", .format = SETTINGS_NPM, .if_visible = true},

    {TOOL_SETTINGS, "$XDG_CONFIG_HOME/pnpm/rc", .format = SETTINGS_NPM},
    {TOOL_SETTINGS, "$XDG_CONFIG_HOME/pnpm/config.yaml", .format = SETTINGS_YAML},
    {TOOL_NAME,     "$XDG_DATA_HOME/pnpm", .variable = "PNPM_HOME"},
    {TOOL_STORE,    "$PNPM_HOME/store", "pnpm_config_store_dir", NULL, true, TOOL_PNPM, SETTINGS_NPM, .key = "store-dir"},
    {TOOL_STORE,    "$XDG_CACHE_HOME/pnpm", .projects = TOOL_PNPM},

    {TOOL_SETTINGS, "~/.yarnrc", .format = SETTINGS_YARN},
    {TOOL_SETTINGS, "/usr/local/share/.yarnrc", .format = SETTINGS_YARN}, /* root's */
    {TOOL_SETTINGS, "~/.yarnrc.yml", .format = SETTINGS_YAML},
    {TOOL_HOME,     "~/.yarn", .kept_in = "home/yarn"},
    {TOOL_STORE,    "~/.yarn/berry", .projects = TOOL_YARN},
    {TOOL_STORE,    "$XDG_CACHE_HOME/yarn", "YARN_CACHE_FOLDER", NULL, false, TOOL_YARN, SETTINGS_YARN, .key = "cache-folder"},

    {TOOL_SETTINGS, "~/.bunfig.toml", .format = SETTINGS_TOML},
    {TOOL_STORE,    "~/.bun/install/cache", "BUN_INSTALL_CACHE_DIR", "home/bun", true, .projects = TOOL_BUN},

    {TOOL_STORE,    "$XDG_CACHE_HOME/ms-playwright", "PLAYWRIGHT_BROWSERS_PATH", .projects = NODE | TOOL_PYTHON},
    {TOOL_STORE,    "~/.cache/puppeteer", "PUPPETEER_CACHE_DIR", .projects = NODE},
    {TOOL_STORE,    "$XDG_CACHE_HOME/Cypress", "CYPRESS_CACHE_FOLDER", .projects = NODE},
    {TOOL_STORE,    "~/.cache/selenium", "SE_CACHE_PATH", .projects = NODE | TOOL_PYTHON | TOOL_MAVEN | TOOL_GRADLE},
    {TOOL_STORE,    "$XDG_CACHE_HOME/electron", .projects = NODE},

    {TOOL_SETTINGS, "$XDG_CONFIG_HOME/pip/pip.conf", "PIP_CONFIG_FILE", .format = SETTINGS_PYTHON},
    {TOOL_SETTINGS, "~/.pip/pip.conf", .format = SETTINGS_PYTHON},
    {TOOL_SETTINGS, "/etc/pip.conf", .format = SETTINGS_PYTHON},
    {TOOL_SETTINGS, "/etc/xdg/pip/pip.conf", .format = SETTINGS_PYTHON},
    {TOOL_SETTINGS, TOOL_PREFIX "pip.conf", .format = SETTINGS_PYTHON, .if_visible = true},
    {TOOL_SETTINGS, TOOL_PREFIX ".condarc", .format = SETTINGS_YAML, .if_visible = true},
    {TOOL_SETTINGS, "~/.pyenv/versions/*/pip.conf", .format = SETTINGS_PYTHON, .if_visible = true},
    {TOOL_STORE,    "$XDG_CACHE_HOME/pip", "PIP_CACHE_DIR", NULL, true, TOOL_PYTHON, SETTINGS_PYTHON, .key = "cache-dir"},
    {TOOL_SETTINGS, "$XDG_CONFIG_HOME/uv/uv.toml", "UV_CONFIG_FILE", .format = SETTINGS_TOML},
    {TOOL_SETTINGS, "/etc/uv/uv.toml", .format = SETTINGS_TOML},
    {TOOL_STORE,    "$XDG_CACHE_HOME/uv", "UV_CACHE_DIR", NULL, true, TOOL_PYTHON, SETTINGS_TOML, .key = "cache-dir"},
    {TOOL_STORE,    "$XDG_CACHE_HOME/pypoetry", "POETRY_CACHE_DIR", .projects = TOOL_PYTHON},
    {TOOL_STORE,    "$XDG_CACHE_HOME/pre-commit", "PRE_COMMIT_HOME", .projects = TOOL_PRE_COMMIT},

    {TOOL_CACHE,    "~/.cargo", "CARGO_HOME", .kept_in = "home/cargo"},
    {TOOL_PROGRAMS, .path = "$CARGO_HOME/bin"},
    {TOOL_PROGRAMS, .path = "$CARGO_HOME/env"},
    {TOOL_SETTINGS, "$CARGO_HOME/config.toml", .format = SETTINGS_TOML},
    {TOOL_SETTINGS, "$CARGO_HOME/config", .format = SETTINGS_TOML},
    {TOOL_STORE,    "$CARGO_HOME/registry", .projects = TOOL_CARGO},
    {TOOL_STORE,    "$CARGO_HOME/git", .projects = TOOL_CARGO},

    {TOOL_SETTINGS, "$XDG_CONFIG_HOME/go/env", "GOENV", .format = SETTINGS_NPM},
    {TOOL_CACHE,    "~/go", "GOPATH", "home/go", true, 0, SETTINGS_NPM, .key = "gopath"},
    {TOOL_STORE,    "$GOPATH/pkg/mod", "GOMODCACHE", NULL, true, TOOL_GO, SETTINGS_NPM, .key = "gomodcache"},
    {TOOL_CACHE,    "$XDG_CACHE_HOME/go-build", "GOCACHE", .announced = true},

    {TOOL_HOME,     "~/.m2", .kept_in = "home/m2"},
    {TOOL_SETTINGS, "~/.m2/settings.xml", .format = SETTINGS_XML},
    {TOOL_SETTINGS, "~/.m2/toolchains.xml", .format = SETTINGS_XML},
    {TOOL_SETTINGS, "/etc/maven/settings.xml", .format = SETTINGS_XML},
    {TOOL_SETTINGS, TOOL_PREFIX "conf/settings.xml", .format = SETTINGS_XML},
    {TOOL_SETTINGS, "~/.sdkman/candidates/maven/*/conf/settings.xml", .format = SETTINGS_XML, .if_visible = true},
    {TOOL_STORE,    "~/.m2/repository", NULL, NULL, false, TOOL_MAVEN | TOOL_GRADLE, SETTINGS_XML, .key = "settings.localrepository"},
    {TOOL_STORE,    "~/.m2/wrapper", .projects = TOOL_MAVEN},

    {TOOL_CACHE,    "~/.gradle", "GRADLE_USER_HOME", "home/gradle", .announced = true},
    {TOOL_SETTINGS, "$GRADLE_USER_HOME/gradle.properties", .format = SETTINGS_JAVA},
    {TOOL_SETTINGS, "$GRADLE_USER_HOME/init.gradle*", .projects = TOOL_GRADLE, .format = SETTINGS_SCRIPT},
    {TOOL_SETTINGS, "$GRADLE_USER_HOME/init.d/*.gradle*", .projects = TOOL_GRADLE, .format = SETTINGS_SCRIPT},
    {TOOL_STORE,    "$GRADLE_USER_HOME/caches/modules-2", .projects = TOOL_GRADLE},
    {TOOL_STORE,    "$GRADLE_USER_HOME/wrapper", .projects = TOOL_GRADLE},
    {TOOL_STORE,    "$GRADLE_USER_HOME/jdks", .projects = TOOL_GRADLE},

    {TOOL_SETTINGS, "$XDG_CONFIG_HOME/ccache/ccache.conf", "CCACHE_CONFIGPATH", .format = SETTINGS_NPM},
    {TOOL_STORE,    "$XDG_CACHE_HOME/ccache", "CCACHE_DIR", NULL, false, TOOL_C, SETTINGS_NPM, .key = "cache_dir"},
    {TOOL_STORE,    "~/.ccache", .projects = TOOL_C},

    {TOOL_NAME,     "$XDG_CONFIG_HOME/mise", .variable = "MISE_CONFIG_DIR"},
    {TOOL_SETTINGS, "$MISE_CONFIG_DIR/config.toml", "MISE_GLOBAL_CONFIG_FILE", .format = SETTINGS_TOML},
    {TOOL_SETTINGS, "$MISE_CONFIG_DIR/*.toml", .format = SETTINGS_TOML},
    {TOOL_SETTINGS, "$MISE_CONFIG_DIR/conf.d/*.toml", .format = SETTINGS_TOML},
    {TOOL_SETTINGS, "/etc/mise/config.toml", .format = SETTINGS_TOML},
    {TOOL_PROGRAMS, .path = "$MISE_CONFIG_DIR/tasks"},
    {TOOL_NAME,     "$XDG_DATA_HOME/mise", .variable = "MISE_DATA_DIR"},
    {TOOL_SETTINGS, "$MISE_DATA_DIR/installs/node/*/etc/npmrc", .format = SETTINGS_NPM, .if_visible = true},

    /* Last, since the others may lie in it. */
    {TOOL_HOME,     "/var/tmp", .kept_in = "home/var-tmp"},
    {0},
};

const struct tool_marker tool_markers[] = {
    {"package.json", TOOL_NPM | TOOL_PNPM | TOOL_YARN},
    {"pnpm-lock.yaml", TOOL_PNPM}, {"pnpm-workspace.yaml", TOOL_PNPM},
    {"yarn.lock", TOOL_YARN},
    {"bun.lock", TOOL_BUN}, {"bun.lockb", TOOL_BUN},
    {"pyproject.toml", TOOL_PYTHON}, {"requirements.txt", TOOL_PYTHON}, {"setup.py", TOOL_PYTHON},
    {"Pipfile", TOOL_PYTHON}, {"requirements-dev.txt", TOOL_PYTHON}, {".venv", TOOL_PYTHON},
    {"setup.cfg", TOOL_PYTHON}, {"requirements.in", TOOL_PYTHON}, {"tox.ini", TOOL_PYTHON},
    {"venv", TOOL_PYTHON}, {"pyvenv.cfg", TOOL_PYTHON}, {".pre-commit-config.yaml", TOOL_PRE_COMMIT},
    {"Cargo.toml", TOOL_CARGO},
    {"go.mod", TOOL_GO}, {"go.work", TOOL_GO},
    {"pom.xml", TOOL_MAVEN},
    {"build.gradle", TOOL_GRADLE}, {"build.gradle.kts", TOOL_GRADLE},
    {"settings.gradle", TOOL_GRADLE}, {"settings.gradle.kts", TOOL_GRADLE},
    {"CMakeLists.txt", TOOL_C}, {"meson.build", TOOL_C}, {"configure.ac", TOOL_C}, {"Makefile", TOOL_C},
    {"GNUmakefile", TOOL_C}, {"makefile", TOOL_C},
    {0},
};

const struct tool_packages tool_packages[] = {
    {"node_modules", WORDS(".modules.yaml", ".package-lock.json", ".yarn-state.yml", ".yarn-integrity"), NULL},
    {".venv/lib/*/site-packages", WORDS(NULL), NULL},
    {"venv/lib/*/site-packages", WORDS(NULL), NULL},
    {"env/lib/*/site-packages", WORDS(NULL), NULL},
    {".env/lib/*/site-packages", WORDS(NULL), NULL},
    {"lib/*/site-packages", WORDS(NULL), "pyvenv.cfg"},
    {".tox/*/lib/*/site-packages", WORDS(NULL), NULL},
    {".nox/*/lib/*/site-packages", WORDS(NULL), NULL},
    {0},
};
/* clang-format on */

unsigned tools_marked_by(const char *name)
{
    const struct tool_marker *marker = tool_markers;

    while (marker->name && strcmp(marker->name, name) != 0)
        marker++;
    return marker->projects;
}

const char *tools_prefix_of(struct arena *arena, const char *home, const char *entry)
{
    if (*entry != '/')
        return NULL;
    entry = path_simplify(arena, entry);
    const char *prefix = path_parent(arena, entry);
    if (!texts_have(WORDS("bin", "condabin"), path_name(entry)) || cure_is_too_broad(home, prefix))
        return NULL;
    const char *real = path_resolve(arena, prefix, NULL);
    return real && !cure_is_too_broad(home, real) ? prefix : NULL;
}
