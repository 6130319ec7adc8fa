/* The life of the recorder. The supervisor holds both ends of its door, so that keepers can reach
 * one that has taken another's place. */
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/error.h"
#include "supervisor/supervisor.h"
#include "workdir/undo/recorder.h"

enum {
    MAX_RECORDERS = 4
};

static void spawn(struct supervisor *supervisor)
{
    _Atomic uint64_t *busy_us = &supervisor->setup.commons->recorder_busy_us;

    *busy_us = clock_now_us();
    pid_t pid = supervisor->recorder_count++ < MAX_RECORDERS ? fork() : -1;
    if (pid == 0)
        recorder_main(supervisor->setup.policy, supervisor->recorders_end, busy_us);
    supervisor->recorder = MAX(pid, 0);
    if (pid < 0)
        io_close(&supervisor->recorders_end);
}

/* Without a recorder, each job is told that it is not covered. */
int history_start(struct supervisor *supervisor, struct execd_error *error)
{
    int ends[2];

    if (!supervisor->setup.policy->history)
        return 0;
    int rc = io_socket_pair(SOCK_SEQPACKET, ends);
    if (rc < 0)
        return error_system(error, rc, "cannot start the history's recorder");
    supervisor->setup.recorder_door = ends[0];
    supervisor->recorders_end = ends[1];
    spawn(supervisor);
    return 0;
}

void history_reaped(struct supervisor *supervisor, pid_t pid)
{
    if (pid != supervisor->recorder)
        return;
    supervisor->recorder = 0;
    if (!supervisor->closing)
        spawn(supervisor);
}

void history_stop(struct supervisor *supervisor)
{
    if (!supervisor->recorder)
        return;
    shutdown(supervisor->setup.recorder_door, SHUT_RDWR);
    waitpid(supervisor->recorder, NULL, 0);
}
