#include "policy/tuning.h"

#include <string.h>

#include "policy/secrets.h"

/* A pattern is only for a family in which no tool keeps a credential. */
/* clang-format off */
const char *const tuning_variables[] = {
    /* Any tool */
    "CI", "CONTINUOUS_INTEGRATION", "DEBUG", "VERBOSE", "DO_NOT_TRACK", "SOURCE_DATE_EPOCH",
    "NO_COLOR", "FORCE_COLOR", "CLICOLOR", "CLICOLOR_FORCE", "COLORTERM", "LS_COLORS", "COLUMNS",
    "LINES", "LANGUAGE", "TZDIR", "POSIXLY_CORRECT", "DEBIAN_FRONTEND", "EDITOR", "VISUAL", "PAGER",
    "MANPAGER", "LESS",
    /* git */
    "GIT_AUTHOR_NAME", "GIT_AUTHOR_EMAIL", "GIT_AUTHOR_DATE", "GIT_COMMITTER_NAME",
    "GIT_COMMITTER_EMAIL", "GIT_COMMITTER_DATE", "EMAIL", "GIT_EDITOR", "GIT_SEQUENCE_EDITOR",
    "GIT_PAGER", "GIT_TERMINAL_PROMPT", "GIT_MERGE_AUTOEDIT", "GIT_OPTIONAL_LOCKS",
    "GIT_LFS_SKIP_SMUDGE", "GIT_CONFIG_NOSYSTEM",
    /* Compilers and build systems */
    "CC", "CXX", "CPP", "FC", "AR", "AS", "LD", "NM", "RANLIB", "STRIP", "CFLAGS", "CXXFLAGS",
    "CPPFLAGS", "FFLAGS", "LDFLAGS", "LDLIBS", "CPATH", "C_INCLUDE_PATH", "CPLUS_INCLUDE_PATH",
    "LIBRARY_PATH", "LD_LIBRARY_PATH", "PKG_CONFIG", "PKG_CONFIG_PATH", "PKG_CONFIG_LIBDIR",
    "ACLOCAL_PATH", "CROSS_COMPILE", "MAKEFLAGS", "GNUMAKEFLAGS", "NINJA_STATUS", "CMAKE_*", "CTEST_*",
    "GCC_COLORS", "CCACHE_DISABLE", "ASAN_OPTIONS", "LSAN_OPTIONS", "MSAN_OPTIONS", "TSAN_OPTIONS",
    "UBSAN_OPTIONS", "MALLOC_ARENA_MAX", "OMP_*", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS",
    "CUDA_VISIBLE_DEVICES",
    /* JavaScript */
    "NODE_ENV", "NODE_OPTIONS", "NODE_PATH", "NODE_NO_WARNINGS", "NODE_DISABLE_COLORS", "BABEL_ENV",
    "UV_THREADPOOL_SIZE", "HUSKY", "NEXT_TELEMETRY_DISABLED", "npm_config_ignore_scripts",
    "NPM_CONFIG_IGNORE_SCRIPTS", "npm_config_registry", "NPM_CONFIG_REGISTRY", "npm_config_offline",
    "NPM_CONFIG_OFFLINE", "YARN_ENABLE_SCRIPTS", "YARN_ENABLE_IMMUTABLE_INSTALLS",
    "COREPACK_ENABLE_*",
    /* Python */
    "PYTHONPATH", "PYTHONUNBUFFERED", "PYTHONDONTWRITEBYTECODE", "PYTHONHASHSEED", "PYTHONUTF8",
    "PYTHONIOENCODING", "PYTHONWARNINGS", "PYTHONOPTIMIZE", "PYTHONDEVMODE", "PYTHONFAULTHANDLER",
    "PYTHONNOUSERSITE", "PYTHONSAFEPATH", "PYTEST_ADDOPTS", "MPLBACKEND", "PIP_INDEX_URL",
    "PIP_EXTRA_INDEX_URL", "PIP_NO_INDEX", "PIP_ONLY_BINARY", "PIP_REQUIRE_HASHES",
    "PIP_REQUIRE_VIRTUALENV", "PIP_DISABLE_PIP_VERSION_CHECK", "UV_INDEX_URL", "UV_DEFAULT_INDEX",
    "UV_PYTHON", "UV_OFFLINE", "UV_FROZEN", "UV_LOCKED", "UV_EXCLUDE_NEWER", "UV_NATIVE_TLS",
    /* Rust */
    "RUSTFLAGS", "RUSTDOCFLAGS", "RUST_BACKTRACE", "RUST_LOG", "RUST_MIN_STACK", "RUST_TEST_THREADS",
    "CARGO_INCREMENTAL", "CARGO_BUILD_JOBS", "CARGO_BUILD_TARGET", "CARGO_NET_OFFLINE",
    "CARGO_PROFILE_*", "CARGO_TERM_*",
    /* Go */
    "GOFLAGS", "GOOS", "GOARCH", "GOAMD64", "GOARM", "GODEBUG", "GOEXPERIMENT", "GOGC", "GOMAXPROCS",
    "GOMEMLIMIT", "GOTOOLCHAIN", "GOWORK", "GO111MODULE", "GOPROXY", "GOPRIVATE", "GONOPROXY",
    "GOSUMDB", "GONOSUMDB", "CGO_*",
    /* Java, Ruby and others */
    "JAVA_OPTS", "JAVA_TOOL_OPTIONS", "JDK_JAVA_OPTIONS", "MAVEN_OPTS", "MAVEN_ARGS", "GRADLE_OPTS",
    "RAILS_ENV", "RACK_ENV", "RUBYOPT", "MIX_ENV", "DOTNET_CLI_TELEMETRY_OPTOUT", "DOTNET_NOLOGO",
    NULL,
};
/* clang-format on */

/* These tie a tool to something on the host, such as an editor's debugger or a running make, and
 * it would not start without that. */
static const char *const host_ties[] = {
    "*--jobserver*",
    "NODE_OPTIONS=*--require[ =]*/*",
    "NODE_OPTIONS=*--import[ =]*/*",
    "*-javaagent:/*",
    NULL,
};

bool tuning_passes(struct arena *arena, const char *name, const char *entry)
{
    return texts_match(tuning_variables, name, 0) && !texts_match(host_ties, entry, 0) &&
           !secrets_in_text(entry) && secrets_strip_urls(arena, entry) == entry;
}
