/* Runs mixed jobs from many threads in one confined sandbox, and checks every byte, every status,
 * and that nothing is left or leaked.
 *
 *   soak [JOBS [THREADS [SEED]]]
 */
#include <errno.h>
#include <execd.h>
#include <fcntl.h>
#include <glob.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/buffer.h"
#include "base/clock.h"
#include "process/tree.h"

enum {
    MAX_THREADS = 256,
    SETTLE_S = 7 /* past the time for which a spare keeper stays */
};

enum ending {
    FINISHES,
    TIMES_OUT,
    RACES_TIMEOUT,
    IS_CANCELLED
};

/* Every line prints the numbers from 1 to $N. One that is stopped may print only the first. */
static const struct kind {
    const char *line;
    enum ending ending;
    unsigned weight;
    bool slow_reader;
} kinds[] = {
    {"for ((i = 1; i <= N % 99; i++)); do echo $i; done; seq $i $N; exit $S", FINISHES, 20, false},
    {"seq $N | cat; exit $S", FINISHES, 20, false},
    {"x=$(seq $N); echo \"$x\" | cat | cat; exit $S", FINISHES, 10, false},
    {"seq $N | tac | env tac; exit $S", FINISHES, 10, false}, /* tac is policy-controlled */
    {"(seq $N) & exit $S", FINISHES, 5, false},
    {"seq $N | cat; exit $S", FINISHES, 5, true},
    {"setsid -f sleep 999 >/dev/null; seq $N; exit $S", FINISHES, 3, false},
    {"sh -c \"setsid -f sleep 999; seq $N\" | cat; exit $S", FINISHES, 2, false},
    {"trap '' TERM; seq $N; setsid sleep 999 | cat", TIMES_OUT, 5, false},
    {"seq $N | tac | tac; exit $S", RACES_TIMEOUT, 10, false},
    {"seq $N | cat; sleep 999 & sleep 999", IS_CANCELLED, 10, false},
};

struct digest {
    uint64_t hash, length;
    bool slow;
};

struct soak {
    struct execd_sandbox *sandbox;
    unsigned seed;
    uint64_t jobs;
    _Atomic uint64_t next, failures, bytes, outcomes[EXECD_CANCELLED + 1];
};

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

    if (kind->ending == IS_CANCELLED)
        return result->outcome == EXECD_CANCELLED;
    return kind->ending == FINISHES ? finished
                                    : timed_out || (kind->ending == RACES_TIMEOUT && finished);
}

static int run_job(struct soak *soak, const struct kind *kind, const char *line, unsigned *seed,
                   struct digest *got, struct execd_result **result, struct execd_error *error)
{
    bool timed = kind->ending == TIMES_OUT || kind->ending == RACES_TIMEOUT;
    struct execd_job_options options = {
        .size = sizeof(options),
        .timeout_ms = timed ? 1 + below(seed, 60) : 120000,
        .drain_grace_ms = strstr(line, "setsid") ? 20 : 60000,
        .terminate_grace_ms = 10,
        .out.kind =
            kind->slow_reader || below(seed, 4) == 0 ? EXECD_STREAM_CALLBACK : EXECD_STREAM_DEFAULT,
        .wiring = below(seed, 2) ? EXECD_WIRING_INTERPOSE : EXECD_WIRING_PASS,
        .on_output = on_output,
        .context = got};
    struct execd_job *job;
    int rc = execd_job_start(soak->sandbox, line, &options, &job, error);

    if (rc == 0)
        rc = execd_job_wait(job, kind->ending == IS_CANCELLED ? (int)below(seed, 40) : -1, result,
                            error);
    if (rc == -EAGAIN && (rc = execd_job_cancel(job)) == 0)
        rc = execd_job_wait(job, -1, result, error);
    execd_job_free(job);
    return rc;
}

static void check_job(struct soak *soak, uint64_t number)
{
    unsigned seed = soak->seed + (unsigned)number * 2654435761U;
    const struct kind *kind = pick(&seed);
    unsigned count = 100 + below(&seed, kind->slow_reader || below(&seed, 20) == 0 ? 60000 : 2000);
    int status = (int)below(&seed, 100);
    struct digest got = {.slow = kind->slow_reader};
    struct execd_result *result = NULL;
    struct execd_error error;
    char line[256];

    snprintf(line, sizeof(line), "N=%u S=%d; %s", count, status, kind->line);
    if (run_job(soak, kind, line, &seed, &got, &result, &error) != 0) {
        fprintf(stderr, "job %ju: %s: %s\n", (uintmax_t)number, line, error.message);
        soak->failures++;
        return;
    }
    absorb(&got, result->out.data, result->out.length);
    /* Output that tac has half read comes out in another order, as it would under any shell. */
    bool whole = result->outcome == EXECD_EXITED,
         comparable = whole || kind->ending != RACES_TIMEOUT;
    struct digest expected = expected_digest(count, whole ? UINT64_MAX : got.length);
    if (!ended_right(kind, result, status) ||
        (comparable && (got.hash != expected.hash || got.length != expected.length))) {
        fprintf(stderr, "job %ju: %s: status %d, %ju bytes of %ju: %s\n", (uintmax_t)number, line,
                result->status, (uintmax_t)got.length, (uintmax_t)expected.length,
                result->err.data);
        soak->failures++;
    }
    soak->bytes += comparable ? got.length : 0;
    soak->outcomes[result->outcome]++;
    execd_result_free(result);
}

static void *work(void *context)
{
    struct soak *soak = context;

    for (uint64_t number; (number = soak->next++) < soak->jobs;)
        check_job(soak, number);
    return NULL;
}

struct census {
    size_t processes, zombies, descriptors;
    long private_kib;
};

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
    pthread_t threads[MAX_THREADS];
    struct census census = {0};
    struct buffer found = {0};

    soak->next = soak->jobs;
    soak->jobs = jobs;
    for (size_t i = 0; i < thread_count; i++)
        pthread_create(&threads[i], NULL, work, soak);
    for (size_t i = 0; i < thread_count; i++)
        pthread_join(threads[i], NULL);
    sleep(SETTLE_S);

    tree_collect(getpid(), &found);
    count_process(getpid(), &census);
    for (size_t i = 0; i < found.length / sizeof(struct tree_process); i++)
        count_process(((const struct tree_process *)found.data)[i].pid, &census);
    buffer_free(&found);
    printf(
        "after %ju jobs: %zu processes, %zu zombies, %zu descriptors, %ld KiB of private memory\n",
        (uintmax_t)jobs, census.processes, census.zombies, census.descriptors, census.private_kib);
    return census;
}

int main(int argc, char **argv)
{
    uint64_t jobs = argc > 1 ? strtoull(argv[1], NULL, 10) : 200000, started_us = clock_now_us();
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
    if (!profile || execd_sandbox_open(&options, &soak.sandbox, &error) < 0) {
        fprintf(stderr, "%s\n", error.message);
        return 1;
    }
    setlinebuf(stdout);
    struct census early = run_until(&soak, jobs / 10, threads),
                  late = run_until(&soak, jobs, threads);
    execd_sandbox_close(soak.sandbox);

    /* The host holds sockets to retired keepers until it next needs one, so a few come and go. */
    bool leaked = late.zombies || late.processes > early.processes ||
                  late.descriptors > early.descriptors + 2 * threads ||
                  late.private_kib > early.private_kib + 4096;
    printf("%ju exited, %ju timed out, %ju cancelled; %ju MB checked in %ju s; %ju wrong; %s\n",
           (uintmax_t)soak.outcomes[EXECD_EXITED], (uintmax_t)soak.outcomes[EXECD_TIMED_OUT],
           (uintmax_t)soak.outcomes[EXECD_CANCELLED], (uintmax_t)soak.bytes / 1000000,
           (uintmax_t)(clock_now_us() - started_us) / 1000000, (uintmax_t)soak.failures,
           leaked ? "LEAKED" : "no leak");
    return soak.failures || leaked;
}
