/* execd-shim is mounted over each policy-controlled command. It asks the broker to run the command,
 * and stands in for it meanwhile. It has no rights of its own. */
#include <errno.h>
#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "base/io.h"
#include "process/launch.h"
#include "sandbox/sandbox.h"

static uint64_t ignored_signals(void)
{
    uint64_t ignored = 0;

    for (int number = 1; number < NSIG; number++) {
        struct sigaction action;

        if (sigaction(number, NULL, &action) == 0 && action.sa_handler == SIG_IGN)
            ignored |= (uint64_t)1 << (number - 1);
    }
    return ignored;
}

int main(int argc, char **argv)
{
    static const struct sockaddr_un broker = {AF_UNIX, SANDBOX_BROKER_PATH};
    char executable[PATH_MAX];
    struct launch_request request = {.facts = {.ignored_signals = ignored_signals(), .stage = -1},
                                     .executable = executable,
                                     .argv = (const char *const *)argv,
                                     .envp = (const char *const *)environ};
    ssize_t length = readlink("/proc/self/exe", executable, sizeof(executable) - 1);
    int connection =
        length < 0 ? -errno : io_own(socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0));
    int rc = connection;

    executable[MAX(length, 0)] = '\0';
    if (rc >= 0)
        rc = connect(connection, (const struct sockaddr *)&broker, sizeof(broker)) < 0
                 ? -errno
                 : launch_stand_in(connection, &request, -1, -1);
    fprintf(stderr, "agent-sandbox: %s: cannot ask the broker: %s\n", argc ? argv[0] : "shim",
            strerror(-rc));
    return EXECD_STATUS_CANNOT_RUN;
}
