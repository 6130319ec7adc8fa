#include "requests.h"

#include <string.h>

#include "base/macros.h"
#include "policy/list.h"

/* No other option gets out of the sandbox: some name files. */
static const char *const options[] = {
    "--json", "--follow", "-f",     "--grace", "--timeout", "--from",
    "--port", "--help",   "--diff", "--list",  NULL,
};
static const char *const grant_options[] = {
    "--allow", "--read", "--env", "--allow-domain", "--open-port", "--connect-port", "--save", NULL,
};

/* The daemon has the user confirm a `grant` or a `held accept`, but only for a confined agent. */
static const struct {
    const char *verb;
    enum request_route confined, unconfined;
} verbs[] = {
    {"jobs", REQUEST_DIRECT, REQUEST_DIRECT}, {"status", REQUEST_DIRECT, REQUEST_DIRECT},
    {"logs", REQUEST_DIRECT, REQUEST_DIRECT}, {"wait", REQUEST_DIRECT, REQUEST_DIRECT},
    {"stop", REQUEST_DIRECT, REQUEST_DIRECT}, {"why", REQUEST_QUERY, REQUEST_DIRECT},
    {"changes", REQUEST_QUERY, REQUEST_NONE}, {"held", REQUEST_QUERY, REQUEST_NONE},
    {"grant", REQUEST_DIRECT, REQUEST_NONE},
};

static bool is_among(const char *word, const char *const *list)
{
    size_t length = strcspn(word, "=");

    while (*list && (strlen(*list) != length || strncmp(*list, word, length) != 0))
        list++;
    return *list;
}

static enum request_route route_of_verb(const char *verb, bool confined)
{
    for (size_t i = 0; verb && i < COUNT_OF(verbs); i++) {
        if (strcmp(verbs[i].verb, verb) == 0)
            return confined ? verbs[i].confined : verbs[i].unconfined;
    }
    return REQUEST_NONE;
}

enum request_route request_route(const char *const *words, bool confined)
{
    enum request_route route = route_of_verb(*words, confined);
    const char *operand = NULL;

    if (!route)
        return route;
    /* What follows `--` is an operand only if nothing could take that for its value. */
    if (strcmp(*words, "why") == 0 && words[1] && strcmp(words[1], "--") == 0)
        return route;
    for (const char *const *word = words + 1; *word; word++) {
        if (**word != '-')
            operand = operand ? operand : *word;
        else if (!is_among(*word, options) &&
                 (strcmp(*words, "grant") != 0 || !is_among(*word, grant_options)))
            return REQUEST_NONE;
    }
    if (operand && strcmp(*words, "held") == 0)
        return strcmp(operand, "accept") == 0 ? REQUEST_DIRECT : REQUEST_NONE;
    return route;
}
