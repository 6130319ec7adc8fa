/* Redirections to /dev/tcp/HOST/PORT and /dev/udp/HOST/PORT. */
#include <arpa/inet.h>
#include <errno.h>
#include <fcntl.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/io.h"
#include "base/spawn.h"
#include "shell/eval/process.h"

#define PREFIX_BYTES strlen("/dev/tcp/")

bool socket_is_named(const char *path)
{
    return (strncmp(path, "/dev/tcp/", PREFIX_BYTES) == 0 ||
            strncmp(path, "/dev/udp/", PREFIX_BYTES) == 0) &&
           strchr(path + PREFIX_BYTES, '/');
}

struct question {
    const struct shell *sh;
    char *argv[5];
    int ends[2];
};

static int exec_getent(void *context)
{
    const struct question *question = context;
    sigset_t none;

    traps_uncatch(question->sh);
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    if (dup2(question->ends[1], STDOUT_FILENO) >= 0)
        execve("/usr/bin/getent", question->argv, (char *[]){NULL});
    return -errno;
}

/* A static program cannot load the system's name services, so it asks the C library's own tool.
 * Returns what that printed. */
static char *look_up(struct shell *sh, const char *database, const char *key)
{
    struct question question = {sh, {"getent", "--", (char *)database, (char *)key}, {-1, -1}};
    struct buffer answer = {0};
    pid_t pid = io_pipe(question.ends) < 0 ? -1 : spawn_child(exec_getent, &question, 0, NULL);
    struct child child = {.pid = pid, .stage = -1};

    io_close(&question.ends[1]);
    if (pid > 0) {
        child_adopt(sh, &child);
        subshell_collect(sh, question.ends[0], &answer);
        child_wait(sh, &child);
    }
    io_close(&question.ends[0]);
    return (char *)memory_keep(&sh->scratch, &answer).data;
}

/* Returns a descriptor or -errno. */
static int connect_to(struct shell *sh, const struct sockaddr *address, socklen_t size, int type)
{
    int fd = io_own(socket(address->sa_family, type | SOCK_CLOEXEC, 0)), rc;

    if (fd < 0)
        return fd;
    do
        rc = connect(fd, address, size) < 0 ? -errno : 0;
    while (rc == -EINTR && traps_run(sh));
    if (rc < 0)
        close(fd);
    return rc < 0 ? rc : fd;
}

/* The same, or -ENXIO if the text is no address. */
static int connect_numeric(struct shell *sh, const char *text, uint16_t port, int type)
{
    struct sockaddr_in four = {.sin_family = AF_INET, .sin_port = htons(port)};
    struct sockaddr_in6 six = {.sin6_family = AF_INET6, .sin6_port = htons(port)};

    if (inet_aton(text, &four.sin_addr))
        return connect_to(sh, (struct sockaddr *)&four, sizeof(four), type);
    if (inet_pton(AF_INET6, text, &six.sin6_addr) == 1)
        return connect_to(sh, (struct sockaddr *)&six, sizeof(six), type);
    return -ENXIO;
}

/* Tries each of the name's addresses, which start the lines that say STREAM. */
static int connect_named(struct shell *sh, const char *host, uint16_t port, int type)
{
    char local[] = "127.0.0.1 STREAM\n::1 STREAM", *rest;
    char *lines = strcmp(host, "localhost") == 0 ? local : look_up(sh, "ahosts", host);
    int result = -ENXIO;

    for (char *line = strtok_r(lines, "\n", &rest); line && result < 0 && !sh->flow;
         line = strtok_r(NULL, "\n", &rest)) {
        if (!strstr(line, " STREAM"))
            continue;
        line[strcspn(line, " ")] = '\0';
        int fd = connect_numeric(sh, line, port, type);
        result = fd >= 0 || result == -ENXIO ? fd : result;
    }
    return result;
}

int socket_open(struct shell *sh, const char *path)
{
    int type = path[strlen("/dev/")] == 't' ? SOCK_STREAM : SOCK_DGRAM;
    char *host = memory_copy(&sh->scratch, slice_of(path + PREFIX_BYTES));
    char *service = strchr(host, '/');
    int64_t port;

    *service++ = '\0';
    if (!number_parse(service, &port)) {
        const char *entry = strchr(look_up(sh, "services", service), ' ');

        port = entry ? strtol(entry, NULL, 10) : -1;
    }
    int fd =
        port < 0 || port > UINT16_MAX ? -EINVAL : connect_numeric(sh, host, (uint16_t)port, type);
    if (fd == -ENXIO)
        fd = connect_named(sh, host, (uint16_t)port, type);
    if (fd < 0 && !sh->flow)
        shell_error(sh, "%.1000s: %s", path,
                    fd == -ENXIO    ? "the host's name is not known"
                    : fd == -EINVAL ? "the port is not valid"
                                    : strerror(-fd));
    return MAX(fd, -1);
}
