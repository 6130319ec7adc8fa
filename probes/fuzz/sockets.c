/* The kernel's table of TCP sockets, through both of its readers. */
#include <stdio.h>

#include "base/io.h"
#include "fuzz.h"
#include "net/endpoint.h"

static struct fuzz *input;

static int open_table(void)
{
    return io_memfd("tcp", input->data, input->size);
}

#define scan ports_scan
#define fopen(path, mode) fdopen(open_table(), "r")
#define endpoint_open_table(net_fd, path) ((void)(net_fd), (void)(path), open_table())
#include "jobs/ports.c" // NOLINT(bugprone-suspicious-include)
#include "net/peer.c"   // NOLINT(bugprone-suspicious-include)

void fuzz_sockets(struct fuzz *in)
{
    struct scan scan = {.listeners.arena = in->arena};
    char name[40];

    input = in;
    read_listeners(&scan, 0, "tcp");
    if (find_socket(-1, "tcp", 0x8000, name, sizeof(name)))
        assert(name[strlen(name) - 1] == ']');
}
