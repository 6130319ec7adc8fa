/* The ways to run a line that the benchmark compares. Any failure ends the program. */
#ifndef PROBES_BENCH_ROUTES_H
#define PROBES_BENCH_ROUTES_H

#include <execd.h>
#include <stdio.h>

#include "base/macros.h"

struct route {
    void (*run)(const struct route *route);
    const char *line;
    const char *const *argv;
    struct execd_sandbox *sandbox;
    struct execd_job_options options;
    const char *arguments; /* more of run_command's, each after a comma */
    const char *socket_path;
    FILE *requests, *replies;
    unsigned pause_ms; /* before each run */
    double median_us;  /* set by routes_measure */
};

#define BWRAP "bwrap", "--ro-bind", "/", "/", "--dev", "/dev", "--proc", "/proc", "--unshare-all"
#define SOCKET_PATH "../socket"
#define CALLERS 8
#define WORDS(...) ((const char *const[]){__VA_ARGS__, NULL})

_Noreturn void bench_die(const char *format, ...) PRINTF_LIKE(1, 2);
const char *bench_required(const char *variable);

/* Goes to the directory for that name, with a HOME and a PATH of its own. NULL goes back. */
void bench_enter(const char *name);

/* Starts a program with `in` and `out` as its streams, or /dev/null for -1. */
pid_t routes_start(const char *const *argv, int in, int out);
void routes_finish(pid_t pid, const char *name);

/* A daemon at SOCKET_PATH, and an MCP server for the route's `requests` and `replies`. `option`
 * may be NULL. */
pid_t routes_start_daemon(const char *program, const char *option);
pid_t routes_start_mcp(const char *program, const char *option, struct route *route);
void routes_stop(pid_t pid);

void route_program(const struct route *route);       /* argv */
void route_bare_pipeline(const struct route *route); /* three of argv, by vfork and exec */
void route_bare_count(const struct route *route); /* cat of the file `line`, a 1 MiB pipe, wc -l */
void route_library(const struct route *route);    /* line, sandbox, options */
void route_library_read(
    const struct route *route);               /* the same, and looks at every page of output */
void route_popen(const struct route *route);  /* line; keeps max_output_bytes, or all */
void route_socket(const struct route *route); /* line, socket_path */
void route_mcp(const struct route *route);    /* line, arguments, requests, replies */
void routes_mcp_exchange(const struct route *route, const char *request, const char *expected);

/* Takes turns between the routes, `burst` runs back to back at a time, so that all meet the same
 * noise. The list ends with NULL. */
void routes_measure(struct route *const *routes, size_t rounds, size_t burst);
#define MEASURE(rounds, burst, ...)                                                                \
    routes_measure((struct route *const[]){__VA_ARGS__, NULL}, rounds, burst)

/* Runs CALLERS threads. Returns the time over all their jobs, in µs a job. */
double routes_time_callers(const struct route *route, size_t jobs_each);

double routes_median(double *samples, size_t count);

#endif
