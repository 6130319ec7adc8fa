/* The table of jobs that the daemon and the MCP server each keep: names, states, input, logs, and
 * what stays of a finished job. It follows them from a libevent loop, in either kind of sandbox. */
#ifndef JOBS_JOBS_H
#define JOBS_JOBS_H

#include <bsd/sys/queue.h>
#include <event2/event.h>
#include <event2/event_struct.h>
#include <execd/daemon.h>

#include "api/backend.h"

enum {
    JOBS_ID_BYTES = 9,
    JOBS_COMMAND_BYTES = 256,
    JOBS_NOTED_PORTS = 4,
    JOBS_MAX_FINISHED_LOG_BYTES = 256 << 20,
    JOBS_MAX_INPUT_BYTES = 8 << 20, /* waiting for a job to read them */
};

/* What stays of a job once it has finished. */
enum jobs_keeping {
    JOBS_KEEP_NOT,     /* its caller is there to get the result */
    JOBS_KEEP_BRIEFLY, /* its entry, which is among the first to make room */
    JOBS_KEEP_DURABLY,
};

enum jobs_news {
    JOBS_STARTED,
    JOBS_OUTPUT,     /* there may be more; for a log, only after a read has reached its end */
    JOBS_LINE_ENDED, /* and the job runs on as its leftovers */
    JOBS_ENDED,
    JOBS_FORGOTTEN, /* the entry is about to be freed; only the table's owner hears this */
};

struct jobs_entry;
TAILQ_HEAD(jobs_list, jobs_entry);

/* Start it zeroed, set the first group, and call jobs_init. */
struct jobs_table {
    struct event_base *base;
    struct execd_sandbox *sandbox;
    size_t entry_bytes; /* of the owner's struct, which starts with a jobs_entry */
    size_t max_finished;
    /* With this, the table reads each job's stdout and stderr itself: see output.h. */
    struct overflow *overflow;
    /* How a caller lists jobs, and stops one given its port. NULL if jobs can see each other. */
    const char *list_call, *stop_port_call;
    /* Gets each piece of news ahead of the job's watchers. */
    void (*hear)(struct jobs_entry *job, enum jobs_news news);

    struct jobs_list all, finished; /* oldest first */
    size_t running_count, finished_count;
    uint64_t finished_log_bytes;
    struct tap *spare_tap;
    struct event port_watch;
};

/* `hear` may remove its own watcher, and no other. It must do so at JOBS_ENDED. */
struct jobs_watcher {
    void (*hear)(struct jobs_watcher *watcher, enum jobs_news news);
    struct jobs_entry *job; /* or NULL */
    TAILQ_ENTRY(jobs_watcher) link;
};

struct jobs_entry {
    struct jobs_table *table;
    TAILQ_ENTRY(jobs_entry) in_all, in_finished;
    TAILQ_HEAD(, jobs_watcher) watchers;
    struct execd_snapshot snapshot;
    char id[JOBS_ID_BYTES], command[JOBS_COMMAND_BYTES], session[EXECD_MAX_SESSION_NAME_BYTES + 1];
    enum jobs_keeping keeping; /* the owner's to set */
    bool running;

    struct execd_job *handle; /* NULL once there is neither a process nor a log */
    struct event progress, reconnect_window;
    bool has_log;      /* one that its keeper writes */
    bool line_decides; /* it runs on as leftovers, and `snapshot` holds the status of its line */
    /* How each ended, or NULL. A result may hold captured output, and so outlasts its news only if
     * the job has `output` in its place. */
    struct execd_result *line, *leftovers;
    struct execd_error *failure; /* what the executor said instead, or NULL */
    struct jobs_output *output;
    struct buffer ports, closed_ports; /* hold the snapshot's */
    uint16_t noted_ports[JOBS_NOTED_PORTS];
    uint64_t began_us, look_us; /* the second is when to look for new ports; 0 is never */
    pid_t lost_keeper;          /* of a lost job that runs; `progress` then has a pidfd of it */

    int input_fd; /* the job reads what is written here; or -1 */
    struct jobs_input *input;
};

/* ---- The table ---- */

void jobs_init(struct jobs_table *table);

/* Fills `text` with random hexadecimal digits and a NUL. */
void jobs_random_name(char *text, size_t size);

/* Adds an entry with a fresh id, to be started or discarded. NULL when memory runs out. */
struct jobs_entry *jobs_add(struct jobs_table *table, const struct job_spec *spec);
void jobs_discard(struct jobs_entry *job);

/* Adds one that was running when an earlier owner died. Once it is set up, call
 * jobs_follow_lost or jobs_retire. */
struct jobs_entry *jobs_add_lost(struct jobs_table *table, const struct execd_snapshot *snapshot);

struct jobs_entry *jobs_find(const struct jobs_table *table, const char *id);

/* The job whose line is running in the session in which `job` waits, or NULL. It is for a table
 * with `overflow`, whose entries keep their results. */
const struct jobs_entry *jobs_find_awaited(const struct jobs_entry *job);

/* For a job that no longer runs: frees it, or keeps it and makes room by dropping the oldest. */
void jobs_retire(struct jobs_entry *job);

/* Frees every entry. Stop those that run first. */
void jobs_free_all(struct jobs_table *table);

/* ---- One job ---- */

/* `open_input` gives it a pipe for stdin, at `input_fd`. A daemon's sandbox replaces the id with
 * its own. After a failure, discard the entry. */
int jobs_start(struct jobs_entry *job, const struct job_spec *given, bool open_input,
               struct execd_error *error);

/* The process that tends a running job, or 0 if that is not known, as in a daemon's sandbox. */
pid_t jobs_keeper(const struct jobs_entry *job);

/* If that keeper still lives, the lost job counts as running until it ends, and can be stopped.
 * Returns 0, -ESRCH if it has ended, or another -errno. */
int jobs_follow_lost(struct jobs_entry *job, pid_t keeper, uint64_t start_ticks);

void jobs_watch(struct jobs_entry *job, struct jobs_watcher *watcher);
void jobs_unwatch(struct jobs_watcher *watcher);

void jobs_stop(struct jobs_entry *job, int64_t grace_ms); /* negative: the job's own grace */

/* Each applies the job's `on_disconnect`. */
void jobs_client_gone(struct jobs_entry *job);
void jobs_client_back(struct jobs_entry *job);

/* Brings `snapshot` up to date, but for its ports. */
const struct execd_snapshot *jobs_snapshot(struct jobs_entry *job);

/* As execd_job_read_log. What the table has read itself comes first, and the leftovers' follows. */
int jobs_read_log(struct jobs_entry *job, uint64_t offset, void *data, size_t size,
                  struct execd_log_chunk *chunk);
uint64_t jobs_log_bytes(struct jobs_entry *job);

/* Queues input for the job, and closes its pipe after it if `last`. -EPIPE if that is closed, and
 * -ENOBUFS past JOBS_MAX_INPUT_BYTES. */
int jobs_write(struct jobs_entry *job, const char *data, size_t length, bool last);
void jobs_close_input(struct jobs_entry *job);

/* ---- Ports ---- */

/* Sets `ports` in the snapshot of each job, or of `only` that one. */
void jobs_find_ports(struct jobs_table *table, const struct jobs_entry *only);
bool jobs_listens_on(const struct execd_snapshot *job, uint64_t port);

/* The words for a port of `closed_ports`, which is given twice. */
#define JOBS_CLOSED_PORT                                                                           \
    "listens on port %u, inside the sandbox; open it to the user's browser with " GRANT_COMMAND    \
    " --open-port %u"

/* Has a job that has just started get a note when it listens on such a port. */
void jobs_watch_ports(struct jobs_entry *job);

/* Returns `note`, filled in, if the job runs a program that would look in vain for another job's
 * port. Else NULL. */
const char *jobs_port_note(struct jobs_table *table, const struct job_spec *spec, char *note,
                           size_t size);

/* For the files of this folder: passes the news to the table's owner and then to the watchers. */
void jobs_tell(struct jobs_entry *job, enum jobs_news news);

#endif
