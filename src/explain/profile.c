#include <stdio.h>
#include <string.h>

#include "base/json.h"
#include "explain.h"

static const char help[] =
    "Usage: agent-sandbox profile check|show [OPTIONS] [FILE]\n"
    "`check` loads a profile and says whether this host can enforce it. `show` prints every rule\n"
    "that it comes to. With no FILE they take the profile that `exec` would.\n\n"
    "  --json                 print JSON\n";

static int report_valid(const struct explain *explain)
{
    const char *headline = execd_policy_headline(explain->policy);
    struct execd_error error;

    if (execd_policy_check_kernel(explain->policy, &error) < 0)
        return cli_fail("%s", error.message);
    if (explain->format == EXECD_FORMAT_TEXT) {
        printf("ok: %s\n", headline);
        return 0;
    }
    struct json_object *object = json_object_new_object();
    const char *line = NULL;
    if (json_put(object, "valid", json_object_new_boolean(true)) &&
        json_put(object, "summary", json_text(headline)) &&
        json_put(object, "digest", json_text(execd_policy_digest(explain->policy))))
        line = json_line(object, &(size_t){0});
    int status = explain_print(line ? strdup(line) : NULL, "\n", 0);
    json_object_put(object);
    return status;
}

static int run(struct explain *explain, bool show, const char *file)
{
    if (file && explain->sandbox.options.profile)
        return cli_fail("give the profile once: as FILE, or with --profile");
    /* A file is asked about for its own sake, whatever a daemon runs under. */
    if (file)
        explain->sandbox.options.profile = file;
    int status =
        file ? explain_load_from(explain, &explain->sandbox.options) : explain_load(explain);
    if (status != EXPLAIN_GO_ON)
        return status;
    return show ? explain_print(execd_policy_show(explain->policy, explain->format), "", 0)
                : report_valid(explain);
}

int cli_profile(int argc, char **argv)
{
    struct explain explain = {0};
    const char *operands[3] = {"", NULL, NULL};
    size_t count = 0;
    int status;

    while ((status = explain_options(&explain, argc, argv, help)) == EXPLAIN_GO_ON &&
           optind < argc && count < COUNT_OF(operands))
        operands[count++] = argv[optind++];
    bool show = strcmp(operands[0], "show") == 0;
    if (status == EXPLAIN_GO_ON &&
        (operands[2] || explain.caller || (!show && strcmp(operands[0], "check") != 0)))
        status = cli_fail("usage: agent-sandbox profile check|show [OPTIONS] [FILE]");
    if (status == EXPLAIN_GO_ON)
        status = run(&explain, show, operands[1]);
    return explain_finish(&explain, status);
}
