/* The seccomp filters: they close the doors that namespaces and Landlock leave open. */
#include <fcntl.h>
#include <netinet/in.h>
#include <seccomp.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/io.h"
#include "sandbox/landlock.h"

/* The kernel reads only the low half of an int's register. */
#define INT_IS(index, value) ((struct scmp_arg_cmp){index, SCMP_CMP_MASKED_EQ, UINT32_MAX, value})
#define BITS_ARE(index, mask, value) ((struct scmp_arg_cmp){index, SCMP_CMP_MASKED_EQ, mask, value})
#define ABOVE(index, value) ((struct scmp_arg_cmp){index, SCMP_CMP_GT, value, 0})

enum {
    SOCKET_TYPE_BITS = 0xf
};

struct filter {
    scmp_filter_ctx context;
    int rc;
};

static void refuse_if(struct filter *filter, int code, int call, unsigned count,
                      const struct scmp_arg_cmp *conditions)
{
    if (filter->rc == 0)
        filter->rc = seccomp_rule_add_array(filter->context, SCMP_ACT_ERRNO((unsigned)code), call,
                                            count, conditions);
}

#define REFUSE(filter, code, call) refuse_if(filter, code, SCMP_SYS(call), 0, NULL)
#define REFUSE_IF(filter, code, call, ...)                                                         \
    refuse_if(filter, code, SCMP_SYS(call), COUNT_OF(((struct scmp_arg_cmp[]){__VA_ARGS__})),      \
              (struct scmp_arg_cmp[]){__VA_ARGS__})

static struct filter filter_create(void)
{
    struct filter filter = {seccomp_init(SCMP_ACT_ALLOW), 0};

    filter.rc = filter.context ? seccomp_attr_set(filter.context, SCMP_FLTATR_ACT_BADARCH,
                                                  SCMP_ACT_ERRNO(ENOSYS))
                               : -ENOMEM;
    if (filter.rc == 0 && seccomp_arch_native() == SCMP_ARCH_X86_64)
        filter.rc = seccomp_arch_add(filter.context, SCMP_ARCH_X86);
    return filter;
}

/* Releases the filter, and gives it as a program, which can be loaded without allocating. */
static int filter_finish(const struct filter *filter, struct sock_fprog *program)
{
    struct buffer code = {0};
    int fd = filter->rc < 0 ? filter->rc : io_memfd("filter", NULL, 0);
    int rc = fd < 0 ? fd : seccomp_export_bpf(filter->context, fd);

    if (rc == 0)
        rc = lseek(fd, 0, SEEK_SET) < 0
                 ? -errno
                 : buffer_read_fd(&code, fd, BPF_MAXINSNS * sizeof(struct sock_filter));
    io_close(&fd);
    seccomp_release(filter->context);
    program->len = (unsigned short)(code.length / sizeof(struct sock_filter));
    if (rc == 0 && !(program->filter = (void *)buffer_take(&code)))
        rc = -ENOMEM;
    buffer_free(&code);
    return rc;
}

int filter_compile_common(struct sock_fprog *program)
{
    struct filter filter = filter_create();

    /* These type into a passed terminal. */
    REFUSE_IF(&filter, EPERM, ioctl, INT_IS(1, TIOCSTI));
    REFUSE_IF(&filter, EPERM, ioctl, INT_IS(1, TIOCLINUX));
    /* No namespace parts the session's keyring, or the way to a hypervisor. */
    REFUSE(&filter, ENOSYS, keyctl);
    REFUSE(&filter, ENOSYS, add_key);
    REFUSE(&filter, ENOSYS, request_key);
    REFUSE_IF(&filter, EAFNOSUPPORT, socket, INT_IS(0, AF_VSOCK));
    /* These go around the filter, and around the mounts. */
    REFUSE(&filter, ENOSYS, io_uring_setup);
    REFUSE(&filter, EPERM, open_by_handle_at);
    /* A job could take from its keeper the descriptors that the guard needs. */
    REFUSE_IF(&filter, EPERM, prlimit64, ABOVE(0, 0), ABOVE(2, 0));
    return filter_finish(&filter, program);
}

/* Landlock's ports bind only plain TCP. */
static void refuse_all_but_tcp(struct filter *filter, unsigned family)
{
    for (unsigned type = SOCK_STREAM + 1; type <= SOCK_PACKET; type++)
        REFUSE_IF(filter, EACCES, socket, INT_IS(0, family), BITS_ARE(1, SOCKET_TYPE_BITS, type));
    REFUSE_IF(filter, EACCES, socket, INT_IS(0, family), ABOVE(2, IPPROTO_TCP));
}

static void narrow_network(struct filter *filter, bool tcp)
{
    REFUSE_IF(filter, EACCES, socket, ABOVE(0, AF_NETLINK));
    for (unsigned family = AF_UNIX + 1; family < AF_NETLINK; family++) {
        if (tcp && (family == AF_INET || family == AF_INET6))
            refuse_all_but_tcp(filter, family);
        else
            REFUSE_IF(filter, EACCES, socket, INT_IS(0, family));
    }
    /* On i386 this takes the same arguments from memory, where no filter sees them. */
    REFUSE(filter, EACCES, socketcall);
    /* TCP Fast Open connects without connect(). */
    REFUSE_IF(filter, EOPNOTSUPP, sendto, BITS_ARE(3, MSG_FASTOPEN, MSG_FASTOPEN));
    REFUSE_IF(filter, EOPNOTSUPP, sendmsg, BITS_ARE(2, MSG_FASTOPEN, MSG_FASTOPEN));
    REFUSE_IF(filter, EOPNOTSUPP, sendmmsg, BITS_ARE(3, MSG_FASTOPEN, MSG_FASTOPEN));
}

static void stand_in_for_namespaces(struct filter *filter, int abi)
{
    static const int shared_objects[] = {
        SCMP_SYS(shmget),    SCMP_SYS(shmat),      SCMP_SYS(shmctl),     SCMP_SYS(semget),
        SCMP_SYS(semop),     SCMP_SYS(semtimedop), SCMP_SYS(semctl),     SCMP_SYS(msgget),
        SCMP_SYS(msgsnd),    SCMP_SYS(msgrcv),     SCMP_SYS(msgctl),     SCMP_SYS(mq_open),
        SCMP_SYS(mq_unlink), SCMP_SYS(ipc),        SCMP_SYS(socketcall),
    };

    for (size_t i = 0; i < COUNT_OF(shared_objects); i++)
        refuse_if(filter, EACCES, shared_objects[i], 0, NULL);
    if (abi < ABI_UNIX) {
        REFUSE_IF(filter, EACCES, socket, INT_IS(0, AF_UNIX));
        /* Either end of such a pair can still send to a path. */
        REFUSE_IF(filter, EACCES, socketpair, BITS_ARE(1, SOCKET_TYPE_BITS, SOCK_DGRAM));
        REFUSE_IF(filter, EACCES, socketpair, BITS_ARE(1, SOCKET_TYPE_BITS, SOCK_RAW));
    }
    if (abi < ABI_TRUNCATE) {
        REFUSE(filter, EACCES, truncate);
        REFUSE(filter, EACCES, truncate64);
        REFUSE(filter, ENOSYS, openat2);
        for (unsigned mode = O_RDONLY; mode <= O_ACCMODE; mode += O_ACCMODE) {
            REFUSE_IF(filter, EACCES, open, BITS_ARE(1, O_ACCMODE | O_TRUNC, mode | O_TRUNC));
            REFUSE_IF(filter, EACCES, openat, BITS_ARE(2, O_ACCMODE | O_TRUNC, mode | O_TRUNC));
        }
    }
}

bool filter_is_needed(const struct policy *policy, size_t grants)
{
    return policy->isolation == POLICY_LANDLOCK ||
           *policy->grants[grants].network.tcp_connect_ports;
}

int filter_prepare(struct sandbox *sandbox, struct execd_error *error)
{
    const struct policy *policy = sandbox->policy;
    size_t grants = 0;

    while (grants < policy->grants_count && !filter_is_needed(policy, grants))
        grants++;
    if (grants == policy->grants_count)
        return 0;
    const struct policy_network *network = &policy->grants[grants].network;
    struct filter filter = filter_create();
    if (!network->allow_all)
        narrow_network(&filter, *network->tcp_connect_ports);
    if (policy->isolation == POLICY_LANDLOCK)
        stand_in_for_namespaces(&filter, sandbox->abi);
    int rc = filter_finish(&filter, &sandbox->narrow_filter);
    return rc < 0 ? error_system(error, rc, "cannot build the seccomp filter") : 0;
}
