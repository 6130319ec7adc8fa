#include <execd/held.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/json.h"
#include "explain/explain.h"
#include "protocol/client.h"

static const char help[] =
    "Usage: agent-sandbox held [OPTIONS] [--diff] [--json]\n"
    "       agent-sandbox held [OPTIONS] accept|drop [NAME...]\n"
    "Lists what jobs have written that your git, editor or agent would obey, and that has not\n"
    "reached them. `accept` gives it to the host, and `drop` forgets it. A NAME is one from the\n"
    "list, a directory or file that holds some, or a key of git's; none stands for all.\n\n"
    "  --diff                 show each change\n"
    "  --json                 print a JSON array\n";

static int read_options(struct explain *explain, bool *diff, int argc, char **argv)
{
    static const struct option options[] = {
        {"diff", no_argument, NULL, 'd'},
        {"json", no_argument, NULL, 'j'},
        {"help", no_argument, NULL, 'h'},
        CLI_SANDBOX_OPTIONS,
        {0},
    };
    int status = 0;

    for (int code; status == 0 && (code = getopt_long(argc, argv, "+:h", options, NULL)) != -1;) {
        if (code == 'h') {
            printf("%s\n%s", help, cli_sandbox_help);
            return 0;
        }
        if (code == 'd')
            *diff = true;
        else if (code == 'j')
            explain->format = EXECD_FORMAT_JSON;
        else
            status = cli_sandbox_option(&explain->sandbox, code, argv);
    }
    return status ? status : EXPLAIN_GO_ON;
}

static int print_json(struct execd_held *const *list, bool diff)
{
    struct json_object *array = json_object_new_array();
    bool whole = true;

    for (; *list; list++) {
        const struct execd_held *held = *list;
        struct json_object *item = json_object_new_object();

        whole &= json_put(item, "name", json_text(held->name)) &&
                 json_put(item, "path", json_text(held->path)) &&
                 (!held->key || json_put(item, "key", json_text(held->key))) &&
                 json_put(item, "change", json_text(held->change)) &&
                 json_put(item, "tracked", json_object_new_boolean(held->tracked)) &&
                 json_put(item, "outdated", json_object_new_boolean(held->outdated)) &&
                 (!diff || json_put(item, "diff", json_text(held->diff)));
        whole &= json_push(array, item);
    }
    const char *line = whole && array ? json_line(array, &(size_t){0}) : NULL;
    int status = explain_print(line ? strdup(line) : NULL, "\n", 0);
    json_object_put(array);
    return status;
}

static void print_text(const struct execd_held *held, bool diff)
{
    printf("%-9s", held->change);
    for (const char *at = held->name; *at; at++)
        putchar((unsigned char)*at < ' ' || *at == 0x7f ? '?' : *at);
    printf("%s\n%s",
           held->outdated  ? " (you have changed it since)"
           : held->tracked ? " (tracked)"
                           : "",
           diff ? held->diff : "");
}

static int list_held(const struct explain *explain, bool diff)
{
    struct execd_held **list;
    struct execd_error error;
    int status = 0;

    if (execd_held_list(explain->policy, &list, &error) < 0)
        return cli_fail("%s", error.message);
    if (explain->format == EXECD_FORMAT_JSON)
        status = print_json(list, diff);
    for (size_t i = 0; explain->format == EXECD_FORMAT_TEXT && list[i]; i++)
        print_text(list[i], diff);
    free(list);
    return status;
}

static int settle(const struct explain *explain, const char *verb, char **names)
{
    struct execd_error error;
    bool accept = strcmp(verb, "accept") == 0;
    int count = (accept ? execd_held_accept : execd_held_drop)(explain->policy,
                                                               (const char *const *)names, &error);

    if (count < 0)
        return cli_fail("%s", error.message);
    printf("%s %d\n", accept ? "accepted" : "dropped", count);
    return 0;
}

/* A confined agent cannot reach what is held, but its daemon can ask the user. */
static int accept_through_daemon(const struct cli_sandbox *options, char **names)
{
    struct execd_sandbox *daemon;
    struct execd_error error;
    int status = cli_sandbox_open(options, true, &daemon);
    int count = status ? 0 : client_accept_held(daemon, (const char *const *)names, &error);

    execd_sandbox_close(daemon);
    if (status == 0 && count >= 0)
        printf("accepted %d\n", count);
    return count < 0 ? cli_fail("%s", error.message) : status;
}

int cli_held(int argc, char **argv)
{
    struct explain explain = {.sandbox.options.size = sizeof(explain.sandbox.options)};
    bool diff = false;
    int status = read_options(&explain, &diff, argc, argv);
    const char *verb = status == EXPLAIN_GO_ON && optind < argc ? argv[optind++] : NULL;

    if (verb && strcmp(verb, "accept") != 0 && strcmp(verb, "drop") != 0)
        status = cli_fail("held takes accept or drop, and not \"%s\"", verb);
    else if (verb && (status = read_options(&explain, &diff, argc, argv)) == EXPLAIN_GO_ON &&
             (diff || explain.format == EXECD_FORMAT_JSON))
        status = cli_fail("--diff and --json go with the list, and not with %s", verb);
    if (status == EXPLAIN_GO_ON && verb && strcmp(verb, "accept") == 0 && cli_daemon_socket())
        status = accept_through_daemon(&explain.sandbox, argv + optind);
    if (status == EXPLAIN_GO_ON && (status = explain_load(&explain)) == EXPLAIN_GO_ON)
        status = verb ? settle(&explain, verb, argv + optind) : list_held(&explain, diff);
    return explain_finish(&explain, status);
}
