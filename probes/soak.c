/* Runs mixed jobs from many threads in one confined sandbox, and checks every byte, every status,
 * and that nothing is left or leaked. Any job may also have limits, a session, or be ephemeral.
 *
 *   soak [JOBS [THREADS [SEED]]]     after SIGINT or SIGTERM, it judges the jobs so far
 */
#include <errno.h>
#include <execd.h>
#include <fcntl.h>
#include <fts.h>
#include <glob.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/buffer.h"
#include "base/clock.h"
#include "process/tree.h"

enum {
    MAX_THREADS = 256,
    LINES_A_SESSION = 50,
    SETTLE_S = 7 /* past the time for which a spare keeper stays */
};

enum ending {
    FINISHES,
    TIMES_OUT,
    RACES_TIMEOUT,
    IS_CANCELLED,
    PASSES_LIMIT
};

/* Every line prints the numbers from 1 to $N. One that is stopped may print only the first. The
 * weights add up to 100. */
static const struct kind {
    const char *line;
    enum ending ending;
    unsigned weight;
    const char *limit;
    bool slow_reader;
} kinds[] = {
    {"for ((i = 1; i <= N % 99; i++)); do echo $i; done; seq $i $N; exit $S", .weight = 18},
    {"seq $N | cat; exit $S", .weight = 18},
    {"x=$(seq $N); echo \"$x\" | cat | cat; exit $S", .weight = 10},
    {"seq $N | tac | env tac; exit $S", .weight = 10}, /* tac is policy-controlled */
    {"(seq $N) & exit $S", .weight = 5},
    {"seq $N | cat; exit $S", .weight = 5, .slow_reader = true},
    {"setsid -f sleep 999 >/dev/null; seq $N; exit $S", .weight = 3},
    {"sh -c \"setsid -f sleep 999; seq $N\" | cat; exit $S", .weight = 2},
    {"trap '' TERM; seq $N; setsid sleep 999 | cat", TIMES_OUT, .weight = 5},
    {"seq $N | tac | tac; exit $S", RACES_TIMEOUT, .weight = 10},
    {"seq $N | cat; sleep 999 & sleep 999", IS_CANCELLED, .weight = 10},
    {"seq $N; for i in {1..8}; do sleep 999 & done; wait", PASSES_LIMIT, 1, .limit = "processes"},
    {"seq $N; while :; do :; done", PASSES_LIMIT, 1, .limit = "cpu"},
    {"seq $N; printf -v x %16000000s; sleep 999; :", PASSES_LIMIT, 1, .limit = "memory"},
    {"seq $N; head -c 2M /dev/zero >/tmp/big$T", PASSES_LIMIT, 1, .limit = "file_size"},
};

/* All ephemeral jobs write these names, and none may find another's. */
static const char ephemeral_prefix[] = "[[ -e new || -e /tmp/new || ! -e old ]] && exit 101; "
                                       ": >new >/tmp/new; rm old; ";

/* A thread has a session, which counts the lines that it has kept. */
struct caller {
    struct soak *soak;
    pthread_t thread;
    size_t index;
    char session[24];
    unsigned kept;
};

struct digest {
    uint64_t hash, length;
    bool slow;
};

struct soak {
    struct execd_sandbox *sandbox;
    unsigned seed;
    uint64_t jobs;
    _Atomic uint64_t next, failures, bytes, outcomes[EXECD_LIMIT + 1], ephemeral, in_session;
};

static atomic_bool stopped;

static void stop(int signal)
{
    (void)signal;
    stopped = true;
}

static void absorb(struct digest *digest, const char *data, size_t length)
{
    for (size_t i = 0; i < length; i++)
        digest->hash = (digest->hash ^ (unsigned char)data[i]) * 0x100000001b3;
    digest->length += length;
}

static void on_output(void *digest, int stream, const char *data, size_t length)
{
    (void)stream;
    absorb(digest, data, length);
    if (((struct digest *)digest)->slow)
        usleep(3000);
}

static struct digest expected_digest(unsigned count, uint64_t most_bytes)
{
    struct digest digest = {0};

    for (unsigned i = 1; i <= count && digest.length < most_bytes; i++) {
        char line[16];
        size_t length = (size_t)snprintf(line, sizeof(line), "%u\n", i);

        absorb(&digest, line, (size_t)MIN(length, most_bytes - digest.length));
    }
    return digest;
}

static unsigned below(unsigned *seed, unsigned bound)
{
    return (unsigned)rand_r(seed) % bound;
}

static const struct kind *pick(unsigned *seed)
{
    const struct kind *kind = kinds;

    for (unsigned left = below(seed, 100); left >= kind->weight; kind++)
        left -= kind->weight;
    return kind;
}

static bool ended_right(const struct kind *kind, const struct execd_result *result, int status)
{
    bool timed_out = result->outcome == EXECD_TIMED_OUT && result->status == EXECD_STATUS_TIMEOUT;
    bool finished = result->outcome == EXECD_EXITED && result->status == status;

    if (kind->ending == PASSES_LIMIT)
        return result->outcome == EXECD_LIMIT && result->status == EXECD_STATUS_LIMIT &&
               strcmp(result->limit, kind->limit) == 0;
    if (kind->ending == IS_CANCELLED)
        return result->outcome == EXECD_CANCELLED;
    return kind->ending == FINISHES ? finished
                                    : timed_out || (kind->ending == RACES_TIMEOUT && finished);
}

/* One that was stopped may not have got that far. */
static bool changed_right(const struct execd_job_options *options,
                          const struct execd_result *result)
{
    const struct execd_change *const *changes = result->changes;

    return !options->ephemeral || result->outcome != EXECD_EXITED ||
           (result->change_count == 2 && strcmp(changes[0]->path, "new") == 0 &&
            changes[0]->change == EXECD_ADDED && strcmp(changes[1]->path, "old") == 0 &&
            changes[1]->change == EXECD_DELETED);
}

static bool passes(const struct kind *kind, const char *limit)
{
    return kind->limit && strcmp(kind->limit, limit) == 0;
}

static struct execd_job_options choose_options(const struct caller *caller, const struct kind *kind,
                                               unsigned *seed, struct digest *got)
{
    bool timed = kind->ending == TIMES_OUT || kind->ending == RACES_TIMEOUT;
    bool calls_back = kind->slow_reader || below(seed, 4) == 0;
    struct execd_job_options options = {.size = sizeof(options),
                                        .drain_grace_ms = strstr(kind->line, "setsid") ? 20 : 60000,
                                        .terminate_grace_ms = 10,
                                        .out.kind = calls_back ? EXECD_STREAM_CALLBACK
                                                               : EXECD_STREAM_DEFAULT,
                                        .on_output = calls_back ? on_output : NULL,
                                        .context = got};

    options.timeout_ms = timed ? 1 + below(seed, 60) : 120000;
    options.wiring = below(seed, 2) ? EXECD_WIRING_INTERPOSE : EXECD_WIRING_PASS;
    options.ephemeral = below(seed, 5) == 0;
    options.session = !options.ephemeral && below(seed, 4) == 0 ? caller->session : NULL;
    if (kind->limit || below(seed, 4) == 0) {
        options.max_processes = passes(kind, "processes") ? 5 : 100;
        options.max_cpu_ms = passes(kind, "cpu") ? 10 : 60000;
        options.max_memory_bytes = (uint64_t)(passes(kind, "memory") ? 8 : 512) << 20;
        options.max_file_size_bytes = 1 << 20;
    }
    return options;
}

static int run_job(struct soak *soak, const char *line, const struct execd_job_options *options,
                   int cancel_after_ms, struct execd_result **result, struct execd_error *error)
{
    struct execd_job *job;
    int rc = execd_job_start(soak->sandbox, line, options, &job, error);

    if (rc == 0)
        rc = execd_job_wait(job, cancel_after_ms, result, error);
    if (rc == -EAGAIN && (rc = execd_job_cancel(job)) == 0)
        rc = execd_job_wait(job, -1, result, error);
    execd_job_free(job);
    return rc;
}

static void check_job(struct caller *caller, uint64_t number)
{
    struct soak *soak = caller->soak;
    unsigned seed = soak->seed + (unsigned)number * 2654435761U;
    const struct kind *kind = pick(&seed);
    unsigned count = 100 + below(&seed, kind->slow_reader || below(&seed, 20) == 0 ? 60000 : 2000);
    int status = (int)below(&seed, 100);
    struct digest got = {.slow = kind->slow_reader};
    struct execd_job_options options = choose_options(caller, kind, &seed, &got);
    struct execd_result *result = NULL;
    struct execd_error error;
    char line[512], counting[64];

    snprintf(counting, sizeof(counting), "unset x; ((kept++ == %u)) || exit 102; ", caller->kept);
    snprintf(line, sizeof(line), "N=%u S=%d T=%zu; %s%s%s", count, status, caller->index,
             options.session ? counting : "", options.ephemeral ? ephemeral_prefix : "",
             kind->line);
    if (run_job(soak, line, &options, kind->ending == IS_CANCELLED ? (int)below(&seed, 40) : -1,
                &result, &error) != 0) {
        fprintf(stderr, "job %ju: %s: %s\n", (uintmax_t)number, line, error.message);
        soak->failures++;
        return;
    }
    absorb(&got, result->out.data, result->out.length);
    /* Output that tac has half read comes out in another order, as it would under any shell. */
    bool whole = result->outcome == EXECD_EXITED,
         comparable = whole || kind->ending != RACES_TIMEOUT;
    struct digest expected = expected_digest(count, whole ? UINT64_MAX : got.length);
    if (!ended_right(kind, result, status) || !changed_right(&options, result) ||
        (comparable && (got.hash != expected.hash || got.length != expected.length))) {
        fprintf(stderr, "job %ju: %s: status %d, %ju bytes of %ju: %s\n", (uintmax_t)number, line,
                result->status, (uintmax_t)got.length, (uintmax_t)expected.length,
                result->err.data);
        soak->failures++;
    }
    soak->bytes += comparable ? got.length : 0;
    soak->outcomes[result->outcome]++;
    soak->ephemeral += options.ephemeral;
    soak->in_session += options.session != NULL;
    caller->kept += options.session && whole;
    execd_result_free(result);
}

static void *work(void *context)
{
    struct caller *caller = context;
    struct soak *soak = caller->soak;

    for (uint64_t number; !stopped && (number = soak->next++) < soak->jobs;) {
        if (caller->kept % LINES_A_SESSION == 0) {
            execd_session_end(soak->sandbox, caller->session, NULL);
            snprintf(caller->session, sizeof(caller->session), "%ju", (uintmax_t)number);
            caller->kept = 0;
        }
        check_job(caller, number);
    }
    execd_session_end(soak->sandbox, caller->session, NULL);
    return NULL;
}

struct census {
    size_t processes, zombies, descriptors, mounts, files;
    long private_kib;
};

/* Of the scratch directory: the workdir, and the home with the sandbox's state. Jobs
 * themselves leave some: a tac that is stopped may not have unlinked its own yet. */
static size_t count_files(void)
{
    FTS *walk = fts_open((char *[]){"..", NULL}, FTS_PHYSICAL | FTS_NOCHDIR, NULL);
    size_t count = 0;

    for (FTSENT *entry; walk && (entry = fts_read(walk));)
        count += entry->fts_info != FTS_DP && strncmp(entry->fts_name, "big", 3) != 0 &&
                 strncmp(entry->fts_name, "tac", 3) != 0;
    if (walk)
        fts_close(walk);
    return count;
}

static void count_process(pid_t pid, struct census *census)
{
    struct buffer text = {0};
    char path[64];
    glob_t found;

    snprintf(path, sizeof(path), "/proc/%d/fd/*", pid);
    if (glob(path, GLOB_NOSORT, NULL, &found) == 0)
        census->descriptors += found.gl_pathc;
    globfree(&found);
    snprintf(path, sizeof(path), "/proc/%d/status", pid);
    buffer_read_file(&text, AT_FDCWD, path, SIZE_MAX);
    const char *anonymous = strstr(buffer_string(&text), "RssAnon:");
    census->private_kib += anonymous ? strtol(anonymous + strlen("RssAnon:"), NULL, 10) : 0;
    census->processes++;

    text.length = 0;
    snprintf(path, sizeof(path), "/proc/%d/mountinfo", pid);
    buffer_read_file(&text, AT_FDCWD, path, SIZE_MAX);
    for (size_t i = 0; i < text.length; i++)
        census->mounts += text.data[i] == '\n';

    /* The walk passes over zombies, so they are the children that it did not find. */
    text.length = 0;
    snprintf(path, sizeof(path), "/proc/%d/task/%d/children", pid, pid);
    buffer_read_file(&text, AT_FDCWD, path, SIZE_MAX);
    char *next = (char *)buffer_string(&text);
    struct tree_process child;
    for (pid_t child_pid; (child_pid = (pid_t)strtol(next, &next, 10)) > 0;)
        census->zombies += tree_describe(child_pid, &child) == 0 && child.state == 'Z';
    buffer_free(&text);
}

static struct census run_until(struct soak *soak, uint64_t jobs, size_t thread_count)
{
    struct caller callers[MAX_THREADS];
    struct census census = {0};
    struct buffer found = {0};

    soak->next = MIN(soak->next, soak->jobs);
    soak->jobs = jobs;
    for (size_t i = 0; i < thread_count; i++) {
        callers[i] = (struct caller){.soak = soak, .index = i};
        pthread_create(&callers[i].thread, NULL, work, &callers[i]);
    }
    for (size_t i = 0; i < thread_count; i++)
        pthread_join(callers[i].thread, NULL);
    /* After an ephemeral job a keeper has no shell waiting, and the counts would differ by one. */
    for (int i = 0; i < 4; i++) {
        struct execd_result *result = NULL;

        soak->failures += execd_run(soak->sandbox, ":", NULL, &result, NULL) != 0;
        execd_result_free(result);
    }
    sleep(SETTLE_S);

    tree_collect(getpid(), &found);
    count_process(getpid(), &census);
    for (size_t i = 0; i < found.length / sizeof(struct tree_process); i++)
        count_process(((const struct tree_process *)found.data)[i].pid, &census);
    buffer_free(&found);
    census.files = count_files();
    printf("after %ju jobs: %zu processes, %zu zombies, %zu descriptors, %zu mounts, %zu files, "
           "%ld KiB of private memory\n",
           (uintmax_t)MIN(soak->next, jobs), census.processes, census.zombies, census.descriptors,
           census.mounts, census.files, census.private_kib);
    return census;
}

int main(int argc, char **argv)
{
    uint64_t jobs = argc > 1 ? strtoull(argv[1], NULL, 10) : 1000000, started_us = clock_now_us();
    size_t threads = argc > 2 ? MIN(strtoul(argv[2], NULL, 10), MAX_THREADS) : 16;
    struct soak soak = {.seed = argc > 3 ? (unsigned)strtoul(argv[3], NULL, 10) : 1};
    struct execd_sandbox_options options = {.size = sizeof(options), .profile = "../profile.json"};
    struct execd_error error = {.message = "cannot write the profile"};
    FILE *profile = fopen(options.profile, "we");

    if (profile) {
        fputs("{\"extends\": \"workspace\", \"command_policies\": {\"commands\": {\"tac\": "
              "{\"sandbox\": {}}}}}",
              profile);
        fclose(profile);
    }
    close(creat("old", 0600));
    if (!profile || execd_sandbox_open(&options, &soak.sandbox, &error) < 0) {
        fprintf(stderr, "%s\n", error.message);
        return 1;
    }
    setlinebuf(stdout);
    signal(SIGINT, stop);
    signal(SIGTERM, stop);
    struct census early = run_until(&soak, jobs / 10, threads),
                  late = run_until(&soak, jobs, threads);
    execd_sandbox_close(soak.sandbox);

    /* The host holds sockets to retired keepers until it next needs one, so a few come and go. */
    bool leaked = late.zombies || late.processes > early.processes || late.mounts > early.mounts ||
                  late.files > early.files || late.descriptors > early.descriptors + 2 * threads ||
                  late.private_kib > early.private_kib + 4096;
    printf("%ju exited, %ju timed out, %ju cancelled, %ju at a limit; %ju ephemeral, %ju in "
           "sessions; %ju MB checked in %ju s; %ju wrong; %s\n",
           (uintmax_t)soak.outcomes[EXECD_EXITED], (uintmax_t)soak.outcomes[EXECD_TIMED_OUT],
           (uintmax_t)soak.outcomes[EXECD_CANCELLED], (uintmax_t)soak.outcomes[EXECD_LIMIT],
           (uintmax_t)soak.ephemeral, (uintmax_t)soak.in_session, (uintmax_t)soak.bytes / 1000000,
           (uintmax_t)(clock_now_us() - started_us) / 1000000, (uintmax_t)soak.failures,
           leaked ? "LEAKED" : "no leak");
    return soak.failures || leaked;
}
