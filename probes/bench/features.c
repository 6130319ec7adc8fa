/* Times each feature through each route, in a lived-in home, at a usual size and at ten times that.
 * Prints the last rows of the table, and then the matrix.
 *
 *   features AGENT-SANDBOX FILES ROUNDS     run it in an empty directory, with HOME elsewhere
 *
 * FURNISH and EXECD_SH name those programs, and PYTHON_PROBE is the command that runs python.py.
 */
#include <limits.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/io.h"
#include "routes.h"
#include "table.h"

#define EDIT "for i in 1 2 3; do echo $RANDOM >>src/1/$i.c; done; /bin/true"
#define LAST_ID "$(\"$0\" changes --list | awk '$4 == 3 { id = $1 } END { print id }')"
#define RECORDED "[ $((" LAST_ID " - $(cat ../id))) = $1 ]"
#define UNEDITED "cmp src/1/1.c ../unedited"
#define EDITED "! " UNEDITED
#define DECIMAL(number) decimal((char[24]){0}, number)

enum {
    SIZES = 2,
    MAX_ROUNDS = 25,
    JOBS = 20
};

enum way {
    LIBRARY,
    DAEMON,
    MCP,
    CLIENT,
    ONE_SHOT,
    SH_CLIENT,
    SH_ONE_SHOT,
    PYTHON,
    COLUMNS,
    ASYNCIO = COLUMNS,
    SUBPROCESS,
    OVERLAY,
    UNCONFINED
};

static const char *const way_names[] = {"library",
                                        "library to a daemon",
                                        "MCP",
                                        "`exec` to a daemon",
                                        "one-shot `exec`",
                                        "`execd-sh` to a daemon",
                                        "one-shot `execd-sh`",
                                        "Python",
                                        "Python's `run_async`",
                                        "`subprocess.run`",
                                        "`bwrap --tmp-overlay`",
                                        "unconfined"};

#define ONE_SHOTS (1U << ONE_SHOT | 1U << SH_ONE_SHOT)
#define SHELLS (1U << SH_CLIENT | 1U << SH_ONE_SHOT)

/* A line fails if its feature is not in effect, or else `check` does. That and `before` run on the
 * host, untimed, around a turn; $0 is the program, and $1 the number of jobs. */
struct work {
    const char *title, *line, *before, *check;
    struct execd_job_options options;
    const char *arguments;    /* the same for MCP and Python */
    const char *const *words; /* and for the program, in place of "exec" */
    unsigned lacking;         /* a bit for each way that cannot do it */
    unsigned jobs;            /* in a turn, if not the usual number */
    unsigned pause_ms;
    bool history;
};

static const struct work plain = {"plain", .line = "/bin/true"};
static const struct work configure = {
    "writing git's configuration", "git config user.name new$$$RANDOM", "git config user.name old",
    .check = "git config user.name | grep new"};
static const struct work store = {"a store and a tool home",
                                  "/bin/cat ~/.npm/_cacache/1/1.c >>~/.cache/tool",
                                  .check = "[ ! -e ~/.cache/tool ]"};
static const struct work limits = {
    "limits",
    "[ $(ulimit -f) != unlimited ] && /bin/true",
    .options = {.max_memory_bytes = 256 << 20,
                .max_processes = 64,
                .max_cpu_ms = 10000,
                .max_file_size_bytes = 1 << 20},
    .arguments = ",\"max_memory_bytes\":268435456,\"max_processes\":64,\"max_cpu_seconds\":10,"
                 "\"max_file_size_bytes\":1048576",
    .words = WORDS("exec", "--max-memory=256M", "--max-processes=64", "--max-cpu=10s",
                   "--max-file-size=1M"),
    .lacking = SHELLS};
static const struct work session = {"session",
                                    "((n++)) && /bin/true",
                                    .options.session = "one",
                                    .arguments = ",\"session\":\"one\"",
                                    .words = WORDS("exec", "--session=one"),
                                    .lacking = SHELLS | 1U << ONE_SHOT};
static const struct work ephemeral = {"ephemeral",
                                      "[ ! -e new ] && /bin/true >new",
                                      .options.ephemeral = true,
                                      .arguments = ",\"ephemeral\":true",
                                      .words = WORDS("exec", "--ephemeral"),
                                      .lacking = SHELLS};
static const struct work history = {"history, 3 files changed",   EDIT,
                                    "echo " LAST_ID " >../id",    RECORDED,
                                    .lacking = 1U << SH_ONE_SHOT, .history = true};
static const struct work paused = {"after a pause", "/bin/true", .lacking = ONE_SHOTS, .jobs = 3,
                                   .pause_ms = 100};
static const struct work *const features[] = {&plain,   &configure, &store,   &limits,
                                              &session, &ephemeral, &history, &paused};

static const struct work empty = {.line = ":", .jobs = 100};
static const struct work edit = {.line = EDIT};
static const struct work snapshot = {
    .line = EDIT,
    .before = "rm -rf ~/.cache/agent-sandbox/checkouts/*/history; echo 0 >../id; sync -f .",
    .check = RECORDED,
    .jobs = 1,
    .history = true};
static const struct work git_add = {.line = "git --git-dir=../new/.git add -A",
                                    .before = "git init ../new; sync -f .",
                                    .check = "rm ../new/.git/index; rm -rf ../new; sync -f .",
                                    .jobs = 1};
static const struct work git_status = {.line = "git status", .before = "git status", .jobs = 3};
static const struct work preview = {.line = EDIT,
                                    .before = "cp src/1/1.c ../unedited",
                                    .check = UNEDITED,
                                    .words = WORDS("exec", "--preview")};
static const struct work apply = {.check = EDITED, .words = WORDS("apply"), .jobs = 1};
static const struct work undo = {.check = UNEDITED, .words = WORDS("undo"), .jobs = 1};
static const struct work redo = {.check = EDITED, .words = WORDS("redo"), .jobs = 1};
static const struct work launch = {.line = "true", .words = WORDS("launch"), .jobs = 3};
static const struct work launch_many = {.line = "for i in $(seq 100); do $SHELL -c :; done",
                                        .words = WORDS("launch", "--", "dash", "-ec"),
                                        .jobs = 1};

/* They run in this order. Apply, undo and redo each act on the row before. */
static const struct row {
    const char *title;
    struct side {
        const struct work *work;
        enum way way;
        const char *name; /* if not the way's */
    } ours, peer;         /* with no peer, the row compares the two sizes */
    bool sized;           /* it is printed for each size */
    bool crowded;         /* with CALLERS at once */
    bool added;           /* it gives the difference, and not the ratio */
    const char *target;
} rows[] = {
    {"an ephemeral job", {&ephemeral, LIBRARY, NULL}, {&ephemeral, OVERLAY, NULL}, .target = "2x"},
    {"the same, 8 callers",
     {&ephemeral, LIBRARY, NULL},
     {&ephemeral, OVERLAY, NULL},
     .crowded = true,
     .target = "2x"},
    {"the same, with set-up", {&ephemeral, ONE_SHOT, NULL}, .peer = {&ephemeral, OVERLAY, NULL}},
    {"`:`", {&empty, PYTHON, NULL}, .peer = {&empty, SUBPROCESS, NULL}},
    {"`:`", {&empty, ASYNCIO, NULL}, .peer = {&empty, SUBPROCESS, NULL}},
    {"`:`, 8 callers", {&empty, PYTHON, NULL}, {&empty, SUBPROCESS, NULL}, .crowded = true},
    {"`git config`",
     {&configure, DAEMON, NULL},
     {&configure, UNCONFINED, NULL},
     .sized = true,
     .added = true},
    {"the first snapshot",
     {&snapshot, ONE_SHOT, NULL},
     {&git_add, UNCONFINED, "`git add -A`"},
     .sized = true},
    {"reopening the history",
     {&history, ONE_SHOT, NULL},
     {&git_status, UNCONFINED, "`git status`"},
     .sized = true},
    {"3 files changed, with history",
     {&history, LIBRARY, NULL},
     {&edit, LIBRARY, "without"},
     .sized = true,
     .added = true},
    {"a preview of that", .ours = {&preview, ONE_SHOT, NULL}},
    {"applying it", .ours = {&apply, ONE_SHOT, "`apply`"}},
    {"undoing that", .ours = {&undo, ONE_SHOT, "`undo`"}},
    {"redoing it", .ours = {&redo, ONE_SHOT, "`redo`"}},
    {"`true` as an agent",
     {&launch, ONE_SHOT, "`launch`"},
     {&plain, ONE_SHOT, NULL},
     .sized = true,
     .added = true},
    {"an agent's 100 `$SHELL -c :`",
     {&launch_many, ONE_SHOT, "`launch`"},
     .peer = {&launch, ONE_SHOT, "`launch true`"},
     .added = true},
};

static const char *const places[SIZES] = {"usual", "large"};
static const char *program;
static size_t files[SIZES], rounds;

static const char *decimal(char text[static 24], size_t number)
{
    snprintf(text, 24, "%zu", number);
    return text;
}

static void on_host(const char *script, size_t jobs)
{
    if (script)
        route_program(&(struct route){.line = script,
                                      .argv = WORDS("sh", "-ec", script, program, DECIMAL(jobs))});
}

static double time_python(const struct work *work, enum way way, size_t callers, size_t jobs)
{
    char answer[64] = "";
    int ends[2];

    if (io_pipe(ends) < 0)
        bench_die("no pipe");
    pid_t pid = routes_start(WORDS("sh", "-c", "$PYTHON_PROBE \"$@\"", "sh",
                                   way == PYTHON    ? "run"
                                   : way == ASYNCIO ? "run_async"
                                                    : "subprocess",
                                   work->line, work->arguments ? work->arguments : "",
                                   DECIMAL(work->history), DECIMAL(callers), DECIMAL(jobs),
                                   DECIMAL(work->pause_ms)),
                             -1, ends[1]);
    routes_finish(pid, work->line);
    io_close(&ends[1]);
    if (read(ends[0], answer, sizeof(answer) - 1) <= 0)
        bench_die("python.py gave no time");
    io_close(&ends[0]);
    return strtod(answer, NULL);
}

static void run_with_line(const struct route *route)
{
    const char *argv[32] = {0};
    size_t count = 0;

    for (; route->argv[count]; count++)
        argv[count] = route->argv[count];
    argv[count] = route->line;
    route_program(&(struct route){.line = route->line, .argv = argv});
}

/* Opens what the way needs and closes it again, since a sandbox that stayed open in the workdir
 * would follow the next one's changes, and spare it a part of its set-up. */
static double time_route(const struct work *work, enum way way, size_t callers, size_t jobs)
{
    char here[PATH_MAX];
    const char *ours[8] = {program, "exec", way == ONE_SHOT && work->history ? "--history" : NULL};
    const char *const *shell = WORDS(bench_required("EXECD_SH"), "-c");
    const char *const *const commands[] = {
        [CLIENT] = ours,
        [ONE_SHOT] = ours,
        [SH_CLIENT] = shell,
        [SH_ONE_SHOT] = shell,
        [OVERLAY] = WORDS(BWRAP, "--tmpfs", "/tmp", "--overlay-src", getcwd(here, sizeof(here)),
                          "--tmp-overlay", here, "dash", "-c"),
        [UNCONFINED] = WORDS("dash", "-c")};
    /* Where the sandbox stays open, this line waits for it, and starts the session. */
    struct route route = {way == MCP      ? route_mcp
                          : commands[way] ? run_with_line
                                          : route_library,
                          "n=1",
                          commands[way],
                          .options = work->options,
                          .arguments = work->arguments,
                          .pause_ms = work->pause_ms};
    struct execd_sandbox_options options = {.size = sizeof(options), .history = work->history};
    struct execd_error error;
    pid_t server = 0;

    for (size_t i = 0; work->words && work->words[i]; i++)
        ours[i + 1] = work->words[i];
    if (way == MCP) {
        server = routes_start_mcp(program, work->history ? NULL : "--no-history", &route);
    } else if (way == DAEMON || way == CLIENT || way == SH_CLIENT) {
        server = routes_start_daemon(program, work->history ? "--history" : NULL);
        setenv("AGENT_SANDBOX_EXECD_SOCKET", SOCKET_PATH, 1);
    }
    if ((way == LIBRARY && execd_sandbox_open(&options, &route.sandbox, &error) < 0) ||
        (way == DAEMON && execd_sandbox_connect(SOCKET_PATH, &route.sandbox, &error) < 0))
        bench_die("%s", error.message);
    if (server || route.sandbox)
        route.run(&route);
    route.line = work->line;
    if (callers > 1)
        route.median_us = routes_time_callers(&route, jobs);
    else
        MEASURE(1, jobs, &route);
    execd_sandbox_close(route.sandbox);
    unsetenv("AGENT_SANDBOX_EXECD_SOCKET");
    if (server)
        routes_stop(server);
    if (way == MCP) {
        fclose(route.requests);
        fclose(route.replies);
    }
    return route.median_us;
}

/* One turn. Returns the median of its jobs, or with several callers the time over all of them. */
static double time_us(const struct work *work, enum way way, size_t callers)
{
    size_t jobs = work->jobs ? work->jobs : ONE_SHOTS >> way & 1 ? JOBS / 4 : JOBS;
    bool python = way >= PYTHON && way <= SUBPROCESS;

    on_host(work->before, jobs);
    double us = (python ? time_python : time_route)(work, way, callers, jobs);
    on_host(work->check, jobs);
    return us;
}

static const char *name_of(const struct side *side)
{
    return side->name ? side->name : way_names[side->way];
}

static void print_row(const struct row *row, double ours[][MAX_ROUNDS], double peer[][MAX_ROUNDS])
{
    char title[128];

    for (size_t size = 0; size < SIZES; size++) {
        double us = routes_median(ours[size], rounds);

        snprintf(title, sizeof(title), "%s, %zu files", row->title, files[size]);
        if (!row->peer.work && size > 0)
            table_growth_row(title, name_of(&row->ours), us, routes_median(ours[0], rounds));
        else if (row->peer.work && us > 0)
            (row->added ? table_cost_row : table_row)(
                row->sized ? title : row->title, name_of(&row->ours), us, name_of(&row->peer),
                routes_median(peer[size], rounds), row->target ? row->target : "");
    }
}

static void print_rows(void)
{
    double ours[COUNT_OF(rows)][SIZES][MAX_ROUNDS] = {0};
    double peer[COUNT_OF(rows)][SIZES][MAX_ROUNDS] = {0};

    for (size_t turn = 0; turn < rounds * SIZES; turn++) {
        size_t size = turn % SIZES, round = turn / SIZES;

        bench_enter(places[size]);
        for (size_t i = 0; i < COUNT_OF(rows); i++) {
            const struct row *row = &rows[i];
            size_t callers = row->crowded ? CALLERS : 1;

            if (size > 0 && row->peer.work && !row->sized)
                continue;
            ours[i][size][round] = time_us(row->ours.work, row->ours.way, callers);
            if (row->peer.work)
                peer[i][size][round] = time_us(row->peer.work, row->peer.way, callers);
        }
    }
    for (size_t i = 0; i < COUNT_OF(rows); i++)
        print_row(&rows[i], ours[i], peer[i]);
}

static void print_feature(const struct work *work)
{
    double us[COLUMNS][SIZES][MAX_ROUNDS];

    for (size_t round = 0; round < rounds; round++) {
        for (enum way way = 0; way < COLUMNS; way++) {
            for (size_t size = 0; size < SIZES && !(work->lacking >> way & 1); size++) {
                bench_enter(places[size]);
                us[way][size][round] = time_us(work, way, 1);
            }
        }
    }
    printf("| %s |", work->title);
    for (enum way way = 0; way < COLUMNS; way++) {
        for (size_t size = 0; size < SIZES && !(work->lacking >> way & 1); size++) {
            double ms = routes_median(us[way][size], rounds) / 1000;

            printf("%s %.*f", size ? " /" : "", ms < 10, ms);
        }
        fputs(" |", stdout);
    }
    putchar('\n');
}

static void print_matrix(void)
{
    printf("\n| A job, in ms, with %zu / %zu files |", files[0], files[1]);
    for (enum way way = 0; way < COLUMNS; way++)
        printf(" %s |", way_names[way]);
    puts("\n| --- | --- | --- | --- | --- | --- | --- | --- | --- |");
    for (size_t i = 0; i < COUNT_OF(features); i++)
        print_feature(features[i]);
}

int main(int argc, char **argv)
{
    if (argc == 4) {
        program = argv[1];
        files[0] = strtoul(argv[2], NULL, 10);
        files[1] = 10 * files[0];
        rounds = strtoul(argv[3], NULL, 10);
    }
    if (files[0] < 500 || rounds < 1 || rounds > MAX_ROUNDS)
        bench_die(
            "usage: features AGENT-SANDBOX FILES ROUNDS, with 500 files or more and 1 to %d rounds",
            MAX_ROUNDS);
    setlinebuf(stdout);
    for (size_t size = 0; size < SIZES; size++) {
        bench_enter(places[size]);
        route_program(&(struct route){
            .argv = WORDS(bench_required("FURNISH"), "sized", DECIMAL(files[size]))});
    }
    print_rows();
    print_matrix();
    return 0;
}
