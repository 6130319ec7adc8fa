/* Times the executor against its peers and prints the ratios. Confinement is the default one.
 *
 *   bench AGENT-SANDBOX SECTION...     run it in an empty directory, with HOME elsewhere
 *
 * FURNISH names the script of that name, CODEX and SRT the peers' programs, and PREVIOUS perhaps
 * the agent-sandbox of another release.
 */
#include <fcntl.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/buffer.h"
#include "base/clock.h"
#include "base/io.h"
#include "process/tree.h"
#include "routes.h"
#include "table.h"

#define PIPELINE "/bin/true | /bin/true | /bin/true"
#define BWRAP_DASH BWRAP, "--die-with-parent", "--new-session", "dash", "-c"
#define GIB ((size_t)1 << 30)

enum {
    JOBS_EACH = 60
};

static const char *program;

/* With `command`, that program is policy-controlled. */
static struct execd_sandbox *open_sandbox(const char *command)
{
    struct execd_sandbox_options options = {.size = sizeof(options),
                                            .profile = command ? "../profile.json" : NULL};
    struct execd_sandbox *sandbox;
    struct execd_error error;

    if (command) {
        FILE *file = fopen(options.profile, "we");

        if (!file)
            bench_die("cannot write the profile");
        fprintf(file,
                "{\"extends\": \"workspace\", \"command_policies\": {\"commands\": "
                "{\"%s\": {\"sandbox\": {\"fs_read\": [\".\"]}}}}}",
                command);
        fclose(file);
    }
    if (execd_sandbox_open(&options, &sandbox, &error) < 0)
        bench_die("%s", error.message);
    return sandbox;
}

static void set_up(const char *script)
{
    route_program(&(struct route){.argv = WORDS("sh", "-ec", script)});
}

static void empty_line(void)
{
    pid_t daemon = routes_start_daemon(program, NULL);
    struct route library = {route_library, ":", .sandbox = open_sandbox(NULL)};
    struct route socket = {route_socket, ":", .socket_path = SOCKET_PATH};
    struct route dash = {route_program, .argv = WORDS("/bin/dash", "-c", ":")};

    MEASURE(15, 100, &library, &socket, &dash);
    table_row("`:`", "library", library.median_us, "`dash -c`", dash.median_us, "5x");
    table_row("`:`", "socket", socket.median_us, "`dash -c`", dash.median_us, "3x");
    execd_sandbox_close(library.sandbox);
    routes_stop(daemon);
}

static void pipeline(void)
{
    pid_t daemon = routes_start_daemon(program, NULL);
    struct route library = {route_library, PIPELINE, .sandbox = open_sandbox(NULL)};
    struct route socket = {route_socket, PIPELINE, .socket_path = SOCKET_PATH};
    struct route mcp = {.run = route_mcp, .line = PIPELINE};
    pid_t server = routes_start_mcp(program, NULL, &mcp);
    struct route client = {route_program, .argv = WORDS(program, "exec", PIPELINE)};
    struct route start = {route_program, .argv = WORDS(program, "--version")};
    struct route bare = {route_bare_pipeline, .argv = WORDS("/bin/true")};
    struct route dash = {route_program, .argv = WORDS("/bin/dash", "-c", PIPELINE)};
    struct route timeout = {route_program,
                            .argv = WORDS("/usr/bin/timeout", "10", "dash", "-c", PIPELINE)};
    struct route bwrap = {route_program, .argv = WORDS(BWRAP_DASH, PIPELINE)};
    const struct {
        const char *name;
        const struct route *route;
    } ours[] = {{"library", &library}, {"socket", &socket}, {"MCP", &mcp}};

    setenv("AGENT_SANDBOX_EXECD_SOCKET", SOCKET_PATH, 1);
    MEASURE(15, 40, &library, &socket, &mcp, &client, &start, &bare, &dash, &timeout, &bwrap);
    unsetenv("AGENT_SANDBOX_EXECD_SOCKET");
    for (size_t i = 0; i < COUNT_OF(ours); i++) {
        double our_us = ours[i].route->median_us;

        table_row("three `/bin/true`", ours[i].name, our_us, "`timeout 10 dash -c`",
                  timeout.median_us, "2x");
        table_row("three `/bin/true`", ours[i].name, our_us, "bwrap", bwrap.median_us,
                  ours[i].route == &socket ? "4x" : "5x");
    }
    table_row("three `/bin/true`", "library", library.median_us, "`dash -c`", dash.median_us, "");
    table_row("three `/bin/true`", "library", library.median_us, "bare `vfork`", bare.median_us,
              "0.83x");
    table_row("three `/bin/true`", "`exec` to a daemon", client.median_us, "bwrap", bwrap.median_us,
              "3x");
    table_row("bare `vfork`, and `--version`", "a floor for that", bare.median_us + start.median_us,
              "bwrap", bwrap.median_us, "");
    table_cost_row("three `/bin/true`", "MCP", mcp.median_us, "library", library.median_us,
                   "+0.2 ms");
    fclose(mcp.requests);
    fclose(mcp.replies);
    waitpid(server, NULL, 0);
    execd_sandbox_close(library.sandbox);
    routes_stop(daemon);
}

/* Runs `measure` in a checkout of that kind, with a home that looks lived in. */
static void in_project(const char *kind, void (*measure)(void))
{
    bench_enter(kind);
    route_program(&(struct route){.argv = WORDS(bench_required("FURNISH"), kind)});
    measure();
    bench_enter(NULL);
}

static void time_one_shot(const char *work, const char *target, const char *mounts)
{
    const char *previous = getenv("PREVIOUS");
    struct route ours = {route_program, .argv = WORDS(program, "exec", "/bin/true")};
    struct route bwrap = {route_program, .argv = WORDS(BWRAP_DASH, "/bin/true")};
    struct route other = {route_program, .argv = WORDS(previous, "exec", "/bin/true")};
    struct route least = {route_program, .argv = WORDS(bench_required("FLOOR"), mounts)};
    bool compared = previous && *previous;

    MEASURE(120, 4, &ours, &bwrap, &least, compared ? &other : NULL);
    table_row(work, "one-shot `exec`", ours.median_us, "bwrap", bwrap.median_us, target);
    table_row("the same", "the floor", least.median_us, "bwrap", bwrap.median_us, "");
    if (compared)
        table_cost_row("the same", "one-shot `exec`", ours.median_us, "the previous release",
                       other.median_us, "+1 ms");
}

static void one_shot_lived_in(void)
{
    time_one_shot("`/bin/true`, in a lived-in home", "", "58");
}

static void one_shot(void)
{
    time_one_shot("`/bin/true`, with set-up", "1.5x", "48");
    in_project("small", one_shot_lived_in);
}

static void time_peers(void)
{
    struct route ours = {route_program, .argv = WORDS(program, "exec", "/bin/true")};
    struct route codex = {route_program,
                          .argv = WORDS(bench_required("CODEX"), "sandbox", "-c",
                                        "sandbox_mode=workspace-write", "--", "/bin/true")};
    struct route runtime = {route_program, .argv = WORDS(bench_required("SRT"), "-c", "/bin/true")};

    MEASURE(7, 3, &ours, &codex, &runtime);
    table_row("`/bin/true`, in a lived-in home", "one-shot `exec`", ours.median_us,
              "`codex sandbox`", codex.median_us, "");
    table_row("the same", "one-shot `exec`", ours.median_us, "sandbox-runtime", runtime.median_us,
              "");
}

static void peers(void)
{
    in_project("peers", time_peers);
}

static void time_task(const char *work, const char *line, size_t rounds, size_t burst)
{
    struct route ours = {route_library, line, .sandbox = open_sandbox(NULL)};
    struct route dash = {route_program, .argv = WORDS("dash", "-c", line)};

    MEASURE(1, 1, &ours, &dash);
    MEASURE(rounds, burst, &ours, &dash);
    table_row(work, "library", ours.median_us, "unconfined", dash.median_us, "0.97x");
    execd_sandbox_close(ours.sandbox);
}

static void time_make(void)
{
    time_task("`make -j2`, 24 files", "make -sBj2", 11, 1);
}

static void time_npm(void)
{
    time_task("`npm ci`, 40 cached packages", "npm ci --offline --no-audit --silent", 11, 1);
}

static void time_git(void)
{
    time_task("`git status`, 20,000 files", "git status", 15, 3);
    time_task("the same, ten times in one job", "for i in $(seq 10); do git status; done", 9, 1);
    time_task("`git add` of one file", "echo >>new; git add new", 15, 3);
}

static void tasks(void)
{
    in_project("make", time_make);
    in_project("npm", time_npm);
    in_project("git", time_git);
}

static void callers(void)
{
    enum {
        ROUNDS = 5
    };
    struct route library = {route_library, PIPELINE, .sandbox = open_sandbox(NULL)};
    struct route timeout = {route_program,
                            .argv = WORDS("/usr/bin/timeout", "10", "dash", "-c", PIPELINE)};
    double small[ROUNDS], large[ROUNDS], peer[ROUNDS];

    for (size_t i = 0; i < ROUNDS; i++) {
        small[i] = routes_time_callers(&library, JOBS_EACH);
        peer[i] = routes_time_callers(&timeout, JOBS_EACH);
        void *ballast = mmap(NULL, 4 * GIB, PROT_READ | PROT_WRITE,
                             MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);
        if (ballast == MAP_FAILED)
            bench_die("cannot map 4 GiB");
        large[i] = routes_time_callers(&library, JOBS_EACH);
        munmap(ballast, 4 * GIB);
    }
    table_row("three `/bin/true`, 8 callers", "library", routes_median(small, ROUNDS),
              "`timeout 10 dash -c`", routes_median(peer, ROUNDS), "2x");
    table_row("the same, host of 4 GiB", "library", routes_median(large, ROUNDS), "a small host",
              routes_median(small, ROUNDS), "0.95x");
    execd_sandbox_close(library.sandbox);
}

static void bulk(void)
{
    static const char count[] = "cat big | wc -l";
    struct route plain = {route_library, count, .sandbox = open_sandbox(NULL)};
    struct route controlled = {route_library, count, .sandbox = open_sandbox("cat")};
    struct route client = {route_program, .argv = WORDS(program, "exec", count)};
    struct route dash = {route_program, .argv = WORDS("dash", "-c", count)};
    struct route direct = {.run = route_bare_count, .line = "big"};
    struct route all = {route_library_read, "cat big", .sandbox = plain.sandbox,
                        .options.max_output_bytes = EXECD_UNLIMITED};
    struct route capped = {route_library_read, "cat big", .sandbox = plain.sandbox};
    struct route popen_all = {route_popen, "cat big", .options.max_output_bytes = EXECD_UNLIMITED};
    struct route popen_capped = {route_popen, "cat big",
                                 .options.max_output_bytes = EXECD_CAPTURE_BYTES};

    set_up("yes 'a line of ordinary length, as in a log' | head -c 1G >big; sync big");
    MEASURE(15, 1, &plain, &controlled, &client, &dash, &direct);
    table_row("`cat FILE \\| wc -l`, 1 GiB", "library", plain.median_us, "dash", dash.median_us,
              "2x");
    table_row("the same", "library", plain.median_us, "a direct 1 MiB pipe", direct.median_us,
              "0.95x");
    table_row("the same", "one-shot `exec`", client.median_us, "dash", dash.median_us, "2x");
    table_row("the same", "one-shot `exec`", client.median_us, "a direct 1 MiB pipe",
              direct.median_us, "0.95x");
    table_row("the same, `cat` policy-controlled", "library", controlled.median_us, "dash",
              dash.median_us, "2x");
    MEASURE(3, 1, &all, &popen_all, &capped, &popen_capped);
    table_row("capturing 1 GiB, all kept", "library", all.median_us, "`popen`", popen_all.median_us,
              "2x");
    table_row("capturing 1 GiB, 16 MiB kept", "library", capped.median_us, "`popen`",
              popen_capped.median_us, "2x");
    unlink("big");
    execd_sandbox_close(plain.sandbox);
    execd_sandbox_close(controlled.sandbox);
}

static void launches(void)
{
    enum {
        LAUNCHES = 20
    };
    static const char direct[] = "for i in {1..20}; do /bin/true; done";
    static const char nested[] = "dash -c 'for i in $(seq 20); do /bin/true; done'";
    struct execd_sandbox *plain = open_sandbox(NULL), *controlled = open_sandbox("true");
    struct route routes[] = {{route_library, direct, .sandbox = controlled},
                             {route_library, direct, .sandbox = plain},
                             {route_library, nested, .sandbox = controlled},
                             {route_library, nested, .sandbox = plain}};

    MEASURE(15, 3, &routes[0], &routes[1], &routes[2], &routes[3]);
    table_cost_row("a policy-controlled launch", "the shell", routes[0].median_us / LAUNCHES,
                   "a plain one", routes[1].median_us / LAUNCHES, "+0.3 ms");
    table_cost_row("a policy-controlled launch", "a nested program", routes[2].median_us / LAUNCHES,
                   "a plain one", routes[3].median_us / LAUNCHES, "+1.5 ms");
    execd_sandbox_close(plain);
    execd_sandbox_close(controlled);
}

static void time_out(const struct route *route)
{
    struct execd_job_options options = {.size = sizeof(options), .timeout_ms = 50};
    struct execd_result *result;

    if (execd_run(route->sandbox, route->line, &options, &result, NULL) < 0 ||
        result->outcome != EXECD_TIMED_OUT)
        bench_die("no timeout");
    execd_result_free(result);
}

static void timeouts(void)
{
    struct route library = {time_out, "sleep 9 | cat", .sandbox = open_sandbox(NULL)};
    struct route client = {
        route_program,
        .argv =
            WORDS("sh", "-c", "\"$0\" exec --timeout 50ms 'sleep 9 | cat'; [ $? = 124 ]", program)};

    MEASURE(5, 5, &library, &client);
    printf("| a 50 ms timeout | library | %.1f ms | the deadline | 50 ms | %+.2f ms | +10 ms |\n",
           library.median_us / 1000, library.median_us / 1000 - 50);
    printf("| the same, with set-up | one-shot `exec` | %.1f ms | the deadline | 50 ms | %+.2f ms "
           "| +10 ms |\n",
           client.median_us / 1000, client.median_us / 1000 - 50);
    execd_sandbox_close(library.sandbox);
}

static void wide(void)
{
    struct route few = {route_program,
                        .argv = WORDS(program, "exec", "--profile", "../50.json", "/bin/true")};
    struct route many = {route_program,
                         .argv = WORDS(program, "exec", "--profile", "../500.json", "/bin/true")};
    struct route small = {route_program, .argv = WORDS("env", "-C", "../10000", program, "exec",
                                                       "touch new; rm new")};
    struct route large = {route_program, .argv = WORDS("env", "-C", "../100000", program, "exec",
                                                       "touch new; rm new")};

    set_up("cd ..; mkdir bin; for i in $(seq 500); do cp /bin/true bin/c$i; done\n"
           "for n in 50 500; do\n"
           "  list=$(seq $n | sed 's|.*|\"c&\": {\"executable\": \"'$PWD'/bin/c&\", "
           "\"sandbox\": {\"fs_read\": [\".\"]}}|' | paste -sd,)\n"
           "  echo '{\"extends\": \"workspace\", \"filesystem\": {\"read\": [\"'$PWD'/bin\"]}, "
           "\"command_policies\": {\"commands\": {'$list'}}}' >$n.json\n"
           "done");
    MEASURE(5, 8, &few, &many);
    table_growth_row("a profile with 500 commands", "one-shot `exec`", many.median_us,
                     few.median_us);
    set_up("for n in 10000 100000; do\n"
           "  git init -q ../$n; cd ../$n; seq $n | xargs touch; git add .\n"
           "done; sync");
    MEASURE(5, 8, &small, &large);
    table_growth_row("a workdir with 100,000 tracked files", "one-shot `exec`", large.median_us,
                     small.median_us);
}

static long pss_kib(pid_t pid)
{
    struct buffer text = {0};
    char path[64];

    snprintf(path, sizeof(path), "/proc/%d/smaps_rollup", pid);
    buffer_read_file(&text, AT_FDCWD, path, SIZE_MAX);
    const char *pss = strstr(buffer_string(&text), "Pss:");
    if (!pss)
        bench_die("cannot read %s", path);
    long kib = strtol(pss + strlen("Pss:"), NULL, 10);
    buffer_free(&text);
    return kib;
}

static void idle_memory(void)
{
    struct route library = {route_library, PIPELINE, .sandbox = open_sandbox(NULL)};
    struct buffer found = {0};
    long kib = 0;

    MEASURE(1, 100, &library);
    usleep(100000);
    tree_collect(getpid(), &found);
    const struct tree_process *processes = (const void *)found.data;
    size_t count = found.length / sizeof(*processes);
    for (size_t i = 0; i < count; i++)
        kib += pss_kib(processes[i].pid);
    printf("| an idle sandbox, %zu processes | library | %ld KiB PSS | | | | 4096 KiB |\n", count,
           kib);
    buffer_free(&found);
    execd_sandbox_close(library.sandbox);
}

/* The library is git's completion under two names: 160 KB of source, which is the size of nvm. */
static void sessions(void)
{
    static const char load[] = "f=/usr/share/bash-completion/completions/git; . $f && "
                               "eval \"$(sed s/_git/_copy/g $f)\"";
    struct execd_sandbox *sandbox = open_sandbox(NULL);
    struct route routes[] = {
        {route_library, "((++n))", .sandbox = sandbox},
        {route_library, "((++n))", .sandbox = sandbox, .options.session = "plain"},
        {route_library, "((++n))", .sandbox = sandbox, .options.session = "loaded"},
        {route_library, "/bin/true", .sandbox = sandbox},
        {route_library, "/bin/true", .sandbox = sandbox, .options.session = "plain"}};
    char name[16];

    route_library(&(struct route){.line = load, .sandbox = sandbox, .options.session = "loaded"});
    MEASURE(25, 60, &routes[0], &routes[1], &routes[2], &routes[3], &routes[4]);
    table_cost_row("`((++n))` in a session", "library", routes[1].median_us, "outside",
                   routes[0].median_us, "+0.1 ms");
    table_cost_row("`/bin/true` in a session", "library", routes[4].median_us, "outside",
                   routes[3].median_us, "+0.1 ms");
    table_cost_row("`((++n))` with a library of functions", "library", routes[2].median_us,
                   "outside", routes[0].median_us, "+2 ms");
    long before_kib = pss_kib(getpid());
    for (int i = 0; i < 1000; i++) {
        snprintf(name, sizeof(name), "%d", i);
        route_library(&(struct route){.line = "cd /usr; PATH=/usr/x:$PATH; f() { :; }",
                                      .sandbox = sandbox,
                                      .options.session = name});
    }
    printf("| 1,000 idle sessions | library | %ld KiB PSS | | | | 51200 KiB |\n",
           pss_kib(getpid()) - before_kib);
    execd_sandbox_close(sandbox);
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*run)(void);
    } sections[] = {{"empty", empty_line},  {"pipeline", pipeline}, {"one-shot", one_shot},
                    {"callers", callers},   {"bulk", bulk},         {"launches", launches},
                    {"timeouts", timeouts}, {"wide", wide},         {"idle", idle_memory},
                    {"sessions", sessions}, {"tasks", tasks},       {"peers", peers}};

    if (argc < 3)
        bench_die("usage: bench AGENT-SANDBOX SECTION...");
    program = argv[1];
    setlinebuf(stdout);
    for (char **name = argv + 2; *name; name++) {
        size_t i = 0;

        while (strcmp(*name, sections[i].name) != 0) {
            if (++i == COUNT_OF(sections))
                bench_die("there is no section %s", *name);
        }
        sections[i].run();
    }
    return 0;
}
