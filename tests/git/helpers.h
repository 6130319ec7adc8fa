/* Further functions for a scenario's script:
 *   project           makes a repository with ./file, and ./canary, which `ran` says yes or no of
 *   commit            commits all
 *   quietly ARG...    run, without its stderr
 *   hold LINE         runs the line in a job that then stays alive until `release`
 *   doomed LINE       as hold, with $host and $supervisor, which `lose` kills with the keeper */
#ifndef TESTS_GIT_HELPERS_H
#define TESTS_GIT_HELPERS_H

#include "../confine/scenario.h"

/* clang-format off */
#define HELPERS \
    "await() { until [ -e \"$1\" ]; do sleep .02; done; }\n" \
    "commit() { git add -A; git commit -qm x; }\n" \
    "project() { repo; printf 'held\\nreleased\\n' >>.git/info/exclude; echo one >file\n" \
    "  printf '#!/bin/sh\\ntouch %s/ran\\n' \"$HOME\" >canary; chmod +x canary; commit; }\n" \
    "ran() { [ -e ~/ran ] && echo yes || echo no; }\n" \
    "quietly() { run \"$@\" 2>&3; }\n" \
    "hold() { run \"$1; : >held; until [ -e released ]; do sleep .02; done\" 2>&3 & holder=$!\n" \
    "  await held; }\n" \
    "release() { touch released; wait $holder; rm held released; }\n" \
    "children() { tr -d '\\n' </proc/$1/task/$1/children; }\n" \
    "doomed() { \"$AS\" exec \"$1; touch ready; sleep 600\" 2>../err & host=$!\n" \
    "  await ready; supervisor=$(($(children $host))); }\n" \
    "lose() { kill -STOP $supervisor; kill -KILL $(children $supervisor) $supervisor\n" \
    "  while grep -qs '^State:.[^Z]' /proc/$supervisor/status; do sleep .02; done; }\n"
/* clang-format on */

#endif
