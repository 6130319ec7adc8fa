#include "net/peer.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/io.h"
#include "net/endpoint.h"
#include "policy/policy.h"

/* A client with an IPv6 socket is listed there, even when it connects to 127.0.0.1. */
static const char *const tables[] = {"/proc/self/net/tcp", "/proc/self/net/tcp6"};

/* Writes the name that /proc/PID/fd gives the socket between these ports. */
static bool find_socket(int net_fd, const char *path, unsigned port, char *name, size_t size)
{
    int fd = endpoint_open_table(net_fd, path);
    FILE *table = fd < 0 ? NULL : fdopen(fd, "r");
    char line[256], inode[24];
    unsigned local, remote;
    bool found = false;

    if (!table) {
        io_close(&fd);
        return false;
    }
    while (!found && fgets(line, sizeof(line), table)) {
        found = sscanf(line, "%*s %*[^:]:%x %*[^:]:%x %*s %*s %*s %*s %*s %*s %23s", &local,
                       &remote, inode) == 3 &&
                local == port && remote == POLICY_PROXY_PORT && strcmp(inode, "0") != 0;
    }
    fclose(table);
    if (found)
        snprintf(name, size, "socket:[%s]", inode);
    return found;
}

static bool holds(pid_t pid, const char *name)
{
    char path[32], target[48];
    bool found = false;

    snprintf(path, sizeof(path), "/proc/%d/fd", pid);
    DIR *fds = opendir(path);
    if (!fds)
        return false;
    for (struct dirent *entry; !found && (entry = readdir(fds));) {
        ssize_t length = readlinkat(dirfd(fds), entry->d_name, target, sizeof(target));

        found = length == (ssize_t)strlen(name) && memcmp(target, name, (size_t)length) == 0;
    }
    closedir(fds);
    return found;
}

static pid_t find_holder(const char *name)
{
    DIR *processes = opendir("/proc");
    pid_t found = 0;

    if (!processes)
        return 0;
    for (struct dirent *entry; !found && (entry = readdir(processes));) {
        pid_t pid = (pid_t)strtol(entry->d_name, NULL, 10);

        if (pid > 0 && pid != getpid() && holds(pid, name))
            found = pid;
    }
    closedir(processes);
    return found;
}

pid_t peer_find(int net_fd, int fd)
{
    struct sockaddr_in peer = {0};
    char name[40];

    if (getpeername(fd, (struct sockaddr *)&peer, &(socklen_t){sizeof(peer)}) < 0)
        return 0;
    for (size_t i = 0; i < COUNT_OF(tables); i++) {
        if (find_socket(net_fd, tables[i], ntohs(peer.sin_port), name, sizeof(name)))
            return find_holder(name);
    }
    return 0;
}
