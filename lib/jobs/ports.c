/* The TCP ports on which jobs listen. Jobs cannot look into each other, but their host can. */
#include <dirent.h>
#include <execd/syntax.h>
#include <fcntl.h>
#include <netinet/tcp.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"
#include "jobs/jobs.h"
#include "policy/host.h"
#include "process/tree.h"

/* ---- Finding them ---- */

struct listener {
    uint64_t inode;
    uint16_t port;
};

/* Each network's listeners are read once, however many processes share it. */
struct scan {
    struct buffer networks;  /* ino_t */
    struct buffer listeners; /* struct listener, by inode */
};

static int by_inode(const void *a, const void *b)
{
    uint64_t first = ((const struct listener *)a)->inode;
    uint64_t second = ((const struct listener *)b)->inode;

    return (first > second) - (first < second);
}

static int by_number(const void *a, const void *b)
{
    return *(const uint16_t *)a - *(const uint16_t *)b;
}

/* See the kernel's networking/proc_net_tcp.rst. The listeners come first. */
static void read_listeners(struct scan *scan, pid_t pid, const char *table)
{
    char path[64], row[512], port[8], state[4], inode[24];

    snprintf(path, sizeof(path), "/proc/%d/net/%s", pid, table);
    FILE *file = fopen(path, "re");
    if (!file)
        return;
    for (bool more = fgets(row, sizeof(row), file); more && fgets(row, sizeof(row), file);) {
        more = sscanf(row, "%*s %*[^:]:%7s %*s %3s %*s %*s %*s %*s %*s %23s", port, state, inode) ==
                   3 &&
               strtol(state, NULL, 16) == TCP_LISTEN;
        if (more)
            buffer_append(
                &scan->listeners,
                &(struct listener){strtoull(inode, NULL, 10), (uint16_t)strtoul(port, NULL, 16)},
                sizeof(struct listener));
    }
    fclose(file);
}

static void read_network(struct scan *scan, pid_t pid)
{
    const ino_t *known = (const void *)scan->networks.data;
    struct stat network;
    char path[64];

    snprintf(path, sizeof(path), "/proc/%d/ns/net", pid);
    if (stat(path, &network) < 0)
        return;
    for (size_t i = 0; i < scan->networks.length / sizeof(*known); i++) {
        if (known[i] == network.st_ino)
            return;
    }
    buffer_append(&scan->networks, &network.st_ino, sizeof(*known));
    read_listeners(scan, pid, "tcp");
    read_listeners(scan, pid, "tcp6");
    if (scan->listeners.length)
        qsort(scan->listeners.data, scan->listeners.length / sizeof(struct listener),
              sizeof(struct listener), by_inode);
}

static void add_process(struct scan *scan, pid_t pid, struct buffer *ports)
{
    static const char prefix[] = "socket:[";
    char path[64];

    read_network(scan, pid);
    snprintf(path, sizeof(path), "/proc/%d/fd", pid);
    DIR *fds = scan->listeners.length ? opendir(path) : NULL;
    if (!fds)
        return;
    for (const struct dirent *fd; (fd = readdir(fds));) {
        char target[64] = "";

        if (readlinkat(dirfd(fds), fd->d_name, target, sizeof(target) - 1) < 0 ||
            strncmp(target, prefix, strlen(prefix)) != 0)
            continue;
        const struct listener *found =
            bsearch(&(struct listener){.inode = strtoull(target + strlen(prefix), NULL, 10)},
                    scan->listeners.data, scan->listeners.length / sizeof(*found), sizeof(*found),
                    by_inode);
        if (found)
            buffer_append(ports, &found->port, sizeof(found->port));
    }
    closedir(fds);
}

static void add_processes(struct scan *scan, pid_t keeper, struct buffer *ports)
{
    struct buffer found = {0};

    tree_collect(keeper, &found);
    const struct tree_process *processes = (const void *)found.data;
    for (size_t i = 0; i < found.length / sizeof(*processes); i++)
        add_process(scan, processes[i].pid, ports);
    buffer_free(&found);
}

static void ask_daemon(struct jobs_entry *job, struct buffer *ports)
{
    struct execd_snapshot *snapshot;

    if (execd_daemon_status(job->table->sandbox, job->id, execd_job_token(job->handle), &snapshot,
                            NULL) < 0)
        return;
    for (const uint16_t *port = snapshot->ports; port && *port; port++)
        buffer_append(ports, port, sizeof(*port));
    for (const uint16_t *port = snapshot->closed_ports; port && *port; port++)
        buffer_append(&job->closed_ports, port, sizeof(*port));
    execd_snapshot_free(snapshot);
}

/* The floor's network, if a grant can open its ports. */
static const struct policy_network *own_network(const struct jobs_entry *job)
{
    const struct policy *policy = grants_policy(job->table->sandbox);
    const struct policy_network *network = policy ? &policy->grants[POLICY_FLOOR].network : NULL;

    return network && network->proxied ? network : NULL;
}

static void find_closed(struct jobs_entry *job)
{
    const struct policy_network *network = job->look_us ? own_network(job) : NULL;
    struct buffer *closed = &job->closed_ports;

    for (const uint16_t *port = job->snapshot.ports; network && *port; port++) {
        if (!net_port_listed(network->open_ports, *port))
            buffer_append(closed, port, sizeof(*port));
    }
    if (closed->length)
        buffer_append(closed, &(uint16_t){0}, sizeof(uint16_t));
    job->snapshot.closed_ports = closed->length && !closed->failed ? (void *)closed->data : NULL;
}

static void find_ports(struct scan *scan, struct jobs_entry *job)
{
    pid_t keeper = jobs_keeper(job);
    size_t kept = 0;

    buffer_free(&job->ports);
    buffer_free(&job->closed_ports);
    job->snapshot.ports = job->snapshot.closed_ports = NULL;
    if (keeper)
        add_processes(scan, keeper, &job->ports);
    else if (job->running && execd_job_token(job->handle))
        ask_daemon(job, &job->ports);
    size_t count = job->ports.length / sizeof(uint16_t);
    if (count == 0 || !buffer_reserve(&job->ports, sizeof(uint16_t)))
        return;
    uint16_t *ports = (void *)job->ports.data;
    qsort(ports, count, sizeof(*ports), by_number);
    for (size_t i = 0; i < count; i++) {
        if (kept == 0 || ports[kept - 1] != ports[i])
            ports[kept++] = ports[i];
    }
    ports[kept] = 0;
    job->snapshot.ports = ports;
    find_closed(job);
}

void jobs_find_ports(struct jobs_table *table, const struct jobs_entry *only)
{
    struct scan scan = {0};
    struct jobs_entry *job;

    TAILQ_FOREACH (job, &table->all, in_all) {
        if (!only || job == only)
            find_ports(&scan, job);
    }
    buffer_free(&scan.networks);
    buffer_free(&scan.listeners);
}

bool jobs_listens_on(const struct execd_snapshot *job, uint64_t number)
{
    const uint16_t *port = job->ports;

    while (port && *port && *port != number)
        port++;
    return port && *port;
}

/* ---- The note for a job that starts to listen. The kernel has no event for that. ---- */

enum {
    TICK_MS = 250,
    TICK_BUDGET_MS = 5,
    LONGEST_PAUSE_MS = 4000,
    FIRST_CHOSEN_PORT = 32768, /* from here on, the kernel has usually chosen it, for a test */
};

static void note_new_ports(struct jobs_entry *job)
{
    char note[256];

    for (const uint16_t *port = job->snapshot.closed_ports; port && *port; port++) {
        size_t i = 0;

        while (i < JOBS_NOTED_PORTS && job->noted_ports[i] && job->noted_ports[i] != *port)
            i++;
        if (*port >= FIRST_CHOSEN_PORT || i == JOBS_NOTED_PORTS || job->noted_ports[i])
            continue;
        job->noted_ports[i] = *port;
        snprintf(note, sizeof(note), "the job " JOBS_CLOSED_PORT, *port, *port);
        job_add_note(job->handle, note);
    }
}

static void arm(struct jobs_table *table)
{
    if (!evtimer_pending(&table->port_watch, NULL))
        event_add(&table->port_watch, &(struct timeval){.tv_usec = TICK_MS * 1000L});
}

/* The older a job, the less often it is looked at. */
static void on_tick(evutil_socket_t fd, short events, void *context)
{
    struct jobs_table *table = context;
    uint64_t end_us = clock_after_ms(TICK_BUDGET_MS);
    struct scan scan = {0};
    struct jobs_entry *job;

    (void)fd, (void)events;
    TAILQ_FOREACH (job, &table->all, in_all) {
        uint64_t now_us = job->running && job->look_us ? clock_now_us() : 0;

        if (!now_us || now_us < job->look_us || now_us > end_us)
            continue;
        find_ports(&scan, job);
        note_new_ports(job);
        job->look_us = now_us + MIN((now_us - job->began_us) / 8, LONGEST_PAUSE_MS * 1000UL);
    }
    buffer_free(&scan.networks);
    buffer_free(&scan.listeners);
    if (table->running_count)
        arm(table);
}

void jobs_watch_ports(struct jobs_entry *job)
{
    struct jobs_table *table = job->table;

    if (!own_network(job))
        return;
    job->began_us = clock_now_us();
    job->look_us = clock_after_ms(TICK_MS / 2);
    if (!event_initialized(&table->port_watch))
        evtimer_assign(&table->port_watch, table->base, on_tick, table);
    arm(table);
}

/* ---- The note for a line that looks for them ---- */

static const char *const seekers[] = {"lsof", "fuser", "ss", "netstat", NULL};
static const char *const wrappers[] = {"sudo", "env", "command", "exec", "timeout", "xargs", NULL};

static const char *find_name(const char *word, const char *const *names)
{
    const char *slash = word ? strrchr(word, '/') : NULL;

    while (word && *names && strcmp(slash ? slash + 1 : word, *names) != 0)
        names++;
    return word ? *names : NULL;
}

static const char *seeker_in_command(const struct execd_command *command)
{
    const char *seeker = NULL;

    for (size_t i = 0; i < command->word_count && !seeker; i++) {
        if (i == 0 || find_name(command->words[0]->literal, wrappers))
            seeker = find_name(command->words[i]->literal, seekers);
    }
    return seeker;
}

static const char *seeker_in_line(const char *line)
{
    const char *const *name = seekers, *seeker = NULL;
    struct execd_listing *listing;

    while (*name && !strstr(line, *name))
        name++;
    if (!*name || execd_check(line, &listing, NULL) < 0)
        return NULL;
    for (size_t i = 0; i < listing->command_count && !seeker; i++)
        seeker = seeker_in_command(listing->commands[i]);
    execd_listing_free(listing);
    return seeker;
}

/* Marks each number in the text that could be a port. */
static void mark_numbers(const char *text, bool named[UINT16_MAX + 1])
{
    for (char *end; (text = strpbrk(text, "0123456789")); text = end) {
        unsigned long number = strtoul(text, &end, 10);

        named[number <= UINT16_MAX ? number : 0] = true;
    }
}

const char *jobs_port_note(struct jobs_table *table, const struct job_spec *spec, char *note,
                           size_t size)
{
    if (!table->list_call || table->running_count == 0 || spec->script)
        return NULL;
    const char *seeker =
        spec->argv ? find_name(spec->argv[0], seekers) : seeker_in_line(spec->command);
    if (!seeker)
        return NULL;

    /* The first port, unless the line names another. */
    bool named[UINT16_MAX + 1] = {0};
    const struct jobs_entry *job, *holder = NULL;
    unsigned chosen = 0;
    mark_numbers(spec->argv ? "" : spec->command, named);
    for (const char *const *word = spec->argv; word && *word; word++)
        mark_numbers(*word, named);
    jobs_find_ports(table, NULL);
    TAILQ_FOREACH (job, &table->all, in_all) {
        for (const uint16_t *port = job->snapshot.ports; port && *port; port++) {
            if (!holder || (named[*port] && !named[chosen])) {
                holder = job;
                chosen = *port;
            }
        }
    }
    if (!holder)
        return NULL;
    snprintf(note, size,
             "%s cannot see into other jobs, and job %s listens on port %u: `%s` lists their "
             "ports, and `%s %u` frees this one",
             seeker, holder->id, chosen, table->list_call, table->stop_port_call, chosen);
    return note;
}
