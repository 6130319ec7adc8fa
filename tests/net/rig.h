/* A real proxy between two private networks, with the test as its supervisor, its clients and its
 * servers. Nothing can leave: the "host" is a network namespace with only a loopback. */
#ifndef TESTS_NET_RIG_H
#define TESTS_NET_RIG_H

#include "../support/support.h"
#include "net/net.h"

/* Addresses of the host's loopback device, and the names that its /etc/hosts gives them:
 * site.test and www.site.test, intranet.test, local.test, and mixed.test for two of them. */
#define RIG_PUBLIC "203.0.113.7"
#define RIG_PRIVATE "10.1.2.3"

enum {
    RIG_HOST = -1, /* in place of a view */
    RIG_VIEWS = 2, /* the floor, and a command named git */
    RIG_PATIENCE_MS = 100000,
};

struct rig {
    struct policy policy;
    struct policy_grants grants[RIG_VIEWS];
    int net_fds[RIG_VIEWS];
    struct net *net;
    int denial_count;
    pid_t denied_pid;
    char denied_reason[512];
};

extern struct rig rig;

#define NAMES(...) ((const char *const[]){__VA_ARGS__, NULL})
#define PORTS(...) ((const uint16_t[]){__VA_ARGS__, 0})

/* Each test gets new networks. Set rig.grants and rig.policy, and then call rig_start. The audit
 * file is "audit". */
#define RIG_TEST(test) cmocka_unit_test_setup_teardown(test, rig_setup, rig_teardown)
int rig_enter(void **state);
int rig_setup(void **state);
int rig_teardown(void **state);
void rig_start(void);

/* Sockets are closed when the test ends, or by rig_close. */
int rig_listen(int view, const char *host);
int rig_connect(int view, const char *host);
int rig_accept(int listener);
void rig_close(int fd);

/* Connects to a view's proxy, and sends `text`. */
int rig_ask(int view, const char *text);

/* These do the supervisor's work while they wait. */
bool rig_ready(int fd, short events, int timeout_ms);
void rig_send(int fd, const char *text);
void rig_expect(int fd, const char *text);
char *rig_read_to_end(int fd);

/* The proxy's pid, or 0. */
pid_t rig_proxy(void);

#endif
