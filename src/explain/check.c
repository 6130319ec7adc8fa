#include <execd/syntax.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/buffer.h"
#include "base/json.h"
#include "explain.h"

static const char help[] =
    "Usage: agent-sandbox check [OPTIONS] [--] LINE\n"
    "Parses a shell line, and lists its commands with the profile's verdicts. Nothing runs. The\n"
    "status is 2 for a syntax error, 126 if a command would be refused, and else 0. A verdict "
    "that\n"
    "depends on an expansion is left open: it is made when the command runs.\n\n"
    "  --json                 print JSON\n";

struct finding {
    const char **sources;
    const char *verdict; /* "allowed", "denied" or "open" */
    const char *policy, *reason;
};

/* A word that takes an expansion stands as it is written, which no rule is likely to match. */
static int judge(const struct explain *explain, const struct execd_command *command,
                 struct arena *arena, struct finding *finding)
{
    const char **words = arena_array(arena, command->word_count + 1, sizeof(*words));
    struct execd_verdict *verdict = NULL;
    struct execd_error error;
    bool literal = true;

    *finding = (struct finding){arena_array(arena, command->word_count + 1, sizeof(*words)), "open",
                                "unknown", "its name takes an expansion"};
    if (!words || !finding->sources)
        return cli_fail("out of memory");
    for (size_t i = 0; i < command->word_count; i++) {
        finding->sources[i] = command->words[i]->source;
        words[i] = command->words[i]->literal ? command->words[i]->literal : finding->sources[i];
        literal &= command->words[i]->literal != NULL;
    }
    if (!command->words[0]->literal)
        return 0;
    if (execd_policy_check_command(explain->policy, explain->caller, words, &verdict, &error) < 0)
        return cli_fail("%s", error.message);
    finding->policy = arena_strdup(arena, verdict->policy);
    finding->reason = arena_strdup(arena, verdict->reason);
    if (!verdict->allowed)
        finding->verdict = "denied";
    else if (literal || strcmp(verdict->policy, "floor") == 0)
        finding->verdict = "allowed";
    else
        finding->reason = "its arguments take an expansion";
    free(verdict);
    return arena->failed ? cli_fail("out of memory") : 0;
}

static bool add_json(struct json_object *list, const struct execd_command *command,
                     const struct finding *finding)
{
    struct json_object *object = json_object_new_object();

    return json_push(list, object) &&
           json_put(object, "line", json_object_new_int64(command->line)) &&
           json_put(object, "column", json_object_new_int64(command->column)) &&
           json_put(object, "words", json_texts(finding->sources)) &&
           json_put(object, "verdict", json_text(finding->verdict)) &&
           json_put(object, "policy", json_text(finding->policy)) &&
           json_put(object, "reason", json_text(finding->reason));
}

static void print_text(const struct execd_command *command, const struct finding *finding)
{
    printf("%u:%u:", command->line, command->column);
    for (const char **source = finding->sources; *source; source++)
        printf(" %s", *source);
    printf("\n    %s (%s): %s\n", finding->verdict, finding->policy, finding->reason);
}

/* `list` is NULL for text. */
static int list_commands(const struct explain *explain, const struct execd_listing *listing,
                         struct json_object *list)
{
    struct arena arena = {0};
    int status = 0;

    for (size_t i = 0; status != EXECD_STATUS_FAULT && i < listing->command_count; i++) {
        const struct execd_command *command = listing->commands[i];
        struct finding finding;

        if (command->word_count == 0)
            continue;
        if (judge(explain, command, &arena, &finding) != 0)
            status = EXECD_STATUS_FAULT;
        else if (list && !add_json(list, command, &finding))
            status = cli_fail("out of memory");
        else if (strcmp(finding.verdict, "denied") == 0)
            status = EXECD_STATUS_CANNOT_RUN;
        if (!list && status != EXECD_STATUS_FAULT)
            print_text(command, &finding);
        arena_release(&arena, (struct arena_mark){0});
    }
    arena_free(&arena);
    return status;
}

static bool add_syntax_error(struct json_object *report, const struct execd_syntax_error *fault)
{
    struct json_object *object = json_object_new_object();

    return json_put(report, "syntax_error", object) &&
           json_put(object, "line", json_object_new_int64(fault->line)) &&
           json_put(object, "column", json_object_new_int64(fault->column)) &&
           json_put(object, "message", json_text(fault->message));
}

static int report_json(const struct explain *explain, const struct execd_listing *listing)
{
    struct json_object *report = json_object_new_object(), *list = json_object_new_array();
    bool built = json_put(report, "commands", list) &&
                 (!listing->syntax_error || add_syntax_error(report, listing->syntax_error));
    int status = !built                  ? 0
                 : listing->syntax_error ? EXECD_STATUS_SYNTAX
                                         : list_commands(explain, listing, list);
    const char *line = built ? json_line(report, &(size_t){0}) : NULL;

    if (status != EXECD_STATUS_FAULT)
        status = explain_print(line ? strdup(line) : NULL, "\n", status);
    json_object_put(report);
    return status;
}

static int check_line(const struct explain *explain, const char *line)
{
    struct execd_listing *listing = NULL;
    struct execd_error error;
    int status = EXECD_STATUS_SYNTAX;

    if (execd_check(line, &listing, &error) < 0)
        return cli_fail("%s", error.message);
    if (explain->format == EXECD_FORMAT_JSON)
        status = report_json(explain, listing);
    else if (listing->syntax_error)
        fprintf(stderr, "agent-sandbox: %s", listing->syntax_error->display);
    else
        status = list_commands(explain, listing, NULL);
    execd_listing_free(listing);
    return status;
}

int cli_check(int argc, char **argv)
{
    struct explain explain = {0};
    int status = explain_options(&explain, argc, argv, help), first = optind;

    if (status == EXPLAIN_GO_ON && optind++ < argc)
        status = explain_options(&explain, argc, argv, help);
    if (status == EXPLAIN_GO_ON && (first == argc || optind < argc))
        status = cli_fail("check takes one shell line; quote it");
    if (status == EXPLAIN_GO_ON && (status = explain_load(&explain)) == EXPLAIN_GO_ON)
        status = check_line(&explain, argv[first]);
    return explain_finish(&explain, status);
}
