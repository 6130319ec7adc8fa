/* `sessions`, and `sessions end`. */
#include <inttypes.h>
#include <stdio.h>

#include "command.h"
#include "wire/session.h"

static const char usage[] =
    "sessions [--json | end NAME] [--socket PATH]\n"
    "Lists the daemon's sessions, which `exec --session NAME` makes; or forgets one.\n";

static int print_json(const struct execd_session *sessions)
{
    struct buffer text = {0};

    for (const struct execd_session *session = sessions; session; session = session->next) {
        fields_append_json(&text, fields_to_json(session_fields, session, FIELDS_UTF8));
        buffer_append_string(&text, session->next ? "," : "");
    }
    int status = text.failed ? cli_fail("out of memory") : 0;
    if (status == 0)
        printf("[%s]\n", buffer_string(&text));
    buffer_free(&text);
    return status;
}

static void print_table(const struct execd_session *sessions)
{
    int width = (int)strlen("NAME");

    for (const struct execd_session *session = sessions; session; session = session->next)
        width = MAX(width, (int)strlen(session->name));
    printf("%-*s  STATE  LINES   STATUS  DIRECTORY\n", width, "NAME");
    for (const struct execd_session *session = sessions; session; session = session->next) {
        printf("%-*s  %-6s %-7" PRIu64 " %-7d ", width, session->name,
               session->busy ? "busy" : "idle", session->lines, session->status);
        command_print_line(session->cwd);
    }
}

static int list(struct command *command)
{
    struct execd_session *sessions;
    struct execd_error error;
    int status = 0;

    if (execd_session_list(command->sandbox, &sessions, &error) < 0)
        return cli_fail("%s", error.message);
    if (command->given & OPTION_JSON)
        status = print_json(sessions);
    else if (sessions)
        print_table(sessions);
    execd_session_list_free(sessions);
    return status ? status : command_flush();
}

static int run(struct command *command)
{
    char **operands = command->operands;
    struct execd_error error;

    if (!operands[0])
        return list(command);
    if (strcmp(operands[0], "end") != 0 || !operands[1] || operands[2] || command->given)
        return cli_fail("usage: agent-sandbox %.*s", (int)strcspn(usage, "\n"), usage);
    return execd_session_end(command->sandbox, operands[1], &error) < 0
               ? cli_fail("%s", error.message)
               : 0;
}

int cli_sessions(int argc, char **argv)
{
    return command_main(
        &(struct command){
            .usage = usage, .options = OPTION_JSON, .operand_count = OWN_OPERANDS, .run = run},
        argc, argv);
}
