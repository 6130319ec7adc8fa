/* Further functions for a scenario's script, beside those of ../git/helpers.h:
 *   as ARG...    agent-sandbox
 *   job ARG...   run, with history; so is `hold`
 *   state        prints all of the workdir but for git's objects and index, and what that stages
 *   mark NAME    saves the state, which `same NAME` compares with */
#ifndef TESTS_HISTORY_HELPERS_H
#define TESTS_HISTORY_HELPERS_H

#include "../git/helpers.h"

/* clang-format off */
#define HISTORY HELPERS \
    "as() { \"$AS\" \"$@\"; }\n" \
    "job() { if [ -n \"${server-}\" ]; then run \"$@\"; else run --history \"$@\"; fi; }\n" \
    "eval \"$(declare -f hold | sed 's/run /job /')\"\n" \
    "state() { local skip=(-path '*.git/objects' -prune -o -path '*.git/config*' -prune -o)\n" \
    "  { find . \"${skip[@]}\" -printf '%p %y %m %l\\n'\n" \
    "    find . \"${skip[@]}\" -type f ! -path ./.git/index -exec md5sum {} +; } | sort\n" \
    "  cat .git/config 2>&1 && git ls-files --stage 2>&1 || :; }\n" \
    "mark() { state >~/\"state-$1\"; }\n" \
    "same() { state | diff ~/\"state-$1\" -; }\n"
/* clang-format on */

#endif
