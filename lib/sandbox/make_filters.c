/* Run by the build: prints the definitions for filter.h. The filters close the doors that
 * namespaces and Landlock leave open. */
#include <errno.h>
#include <fcntl.h>
#include <linux/seccomp.h>
#include <netinet/in.h>
#include <sched.h>
#include <seccomp.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/macros.h"
#include "sandbox/filter.h"
#include "sandbox/mark.h"

/* The kernel reads only the low half of an int's register. */
#define INT_IS(index, value) ((struct scmp_arg_cmp){index, SCMP_CMP_MASKED_EQ, UINT32_MAX, value})
#define BITS_ARE(index, mask, value) ((struct scmp_arg_cmp){index, SCMP_CMP_MASKED_EQ, mask, value})
#define ABOVE(index, value) ((struct scmp_arg_cmp){index, SCMP_CMP_GT, value, 0})

enum {
    SOCKET_TYPE_BITS = 0xf,
    /* Newer than distributions' headers. */
    UNSHARE_NO_MOUNTS = 0x100000, /* UNSHARE_EMPTY_MNTNS */
    TREE_AS_NAMESPACE = 2,        /* OPEN_TREE_NAMESPACE, and FSMOUNT_NAMESPACE */
    CALL_OPEN_TREE_ATTR = __NR_open_tree + 39,
};

#ifdef __s390__
#define CLONE_FLAGS_ARGUMENT 1
#else
#define CLONE_FLAGS_ARGUMENT 0
#endif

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

static void print_code(const struct sock_filter *code, size_t count)
{
    for (size_t i = 0; i < count; i++)
        printf("    {%#x, %u, %u, %#x},\n", code[i].code, code[i].jt, code[i].jf, code[i].k);
}

/* Releases the filter, and prints the initializer of a struct sock_fprog that starts with `head`.
 */
static void print_program(struct filter *filter, const struct sock_filter *head, size_t head_count)
{
    struct sock_filter code[BPF_MAXINSNS];
    int fd = memfd_create("filter", MFD_CLOEXEC);
    int rc = fd < 0           ? -errno
             : filter->rc < 0 ? filter->rc
                              : seccomp_export_bpf(filter->context, fd);
    ssize_t length = rc < 0 ? -1 : pread(fd, code, sizeof(code), 0);

    if (length <= 0) {
        fprintf(stderr, "cannot compile a seccomp filter: %s\n", strerror(rc < 0 ? -rc : errno));
        exit(EXIT_FAILURE);
    }
    size_t count = (size_t)length / sizeof(*code);
    printf("{%zu, (struct sock_filter[]){\n", head_count + count);
    print_code(head, head_count);
    print_code(code, count);
    fputs("}}", stdout);
    close(fd);
    seccomp_release(filter->context);
}

/* The kernel lets a process remove or rename what is a mount point only in other namespaces than
 * its own, and Landlock lets it make a namespace that lacks the view's mounts. The answers are
 * those of a kernel that does not have these ways. */
static void refuse_bare_mount_namespaces(struct filter *filter)
{
    REFUSE_IF(filter, EINVAL, unshare, BITS_ARE(0, UNSHARE_NO_MOUNTS, UNSHARE_NO_MOUNTS));
    REFUSE_IF(filter, EINVAL, open_tree, BITS_ARE(2, TREE_AS_NAMESPACE, TREE_AS_NAMESPACE));
    REFUSE_IF(filter, EINVAL, fsmount, BITS_ARE(1, TREE_AS_NAMESPACE, TREE_AS_NAMESPACE));
    /* Its flags are in memory, where no filter sees them. One of them also leaves the cgroup. */
    REFUSE(filter, ENOSYS, clone3);
}

static void print_common(enum filter_mounts mounts)
{
    /* libseccomp may not know this call, which has one number on x86-64 and i386. */
    static const struct sock_filter refuse_open_tree_attr[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, CALL_OPEN_TREE_ATTR, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | ENOSYS),
    };
    struct filter filter = filter_create();

    /* A tree, since the kernel runs a new filter on every call's number to fill its cache. */
    if (filter.rc == 0)
        filter.rc = seccomp_attr_set(filter.context, SCMP_FLTATR_CTL_OPTIMIZE, 2);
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
    refuse_bare_mount_namespaces(&filter);
    /* The supervisor could not restore a cover in a job's own copy of the view. */
    if (mounts == FILTER_VIEW_ONLY) {
        REFUSE_IF(&filter, EPERM, unshare, BITS_ARE(0, CLONE_NEWNS, CLONE_NEWNS));
        REFUSE_IF(&filter, EPERM, clone, BITS_ARE(CLONE_FLAGS_ARGUMENT, CLONE_NEWNS, CLONE_NEWNS));
    }
    /* A job could take from its keeper the descriptors that the guard needs. */
    REFUSE_IF(&filter, EPERM, prlimit64, ABOVE(0, 0), ABOVE(2, 0));
    REFUSE_IF(&filter, MARK_ERRNO, prctl, INT_IS(0, MARK_OPTION));
    printf("[%d] = ", mounts);
    print_program(&filter, refuse_open_tree_attr, COUNT_OF(refuse_open_tree_attr));
    puts(",");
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

static void stand_in_for_namespaces(struct filter *filter, enum filter_stand_in reach)
{
    static const int shared_objects[] = {
        SCMP_SYS(shmget),     SCMP_SYS(shmat),
        SCMP_SYS(shmctl),     SCMP_SYS(semget),
        SCMP_SYS(semop),      SCMP_SYS(semtimedop),
        SCMP_SYS(semctl),     SCMP_SYS(msgget),
        SCMP_SYS(msgsnd),     SCMP_SYS(msgrcv),
        SCMP_SYS(msgctl),     SCMP_SYS(mq_open),
        SCMP_SYS(mq_unlink),  SCMP_SYS(ipc),
        SCMP_SYS(socketcall), SCMP_SYS(semtimedop_time64),
    };

    for (size_t i = 0; i < COUNT_OF(shared_objects); i++)
        refuse_if(filter, EACCES, shared_objects[i], 0, NULL);
    if (reach >= FILTER_UNIX_SOCKETS) {
        REFUSE_IF(filter, EACCES, socket, INT_IS(0, AF_UNIX));
        /* Either end of such a pair can still send to a path. */
        REFUSE_IF(filter, EACCES, socketpair, BITS_ARE(1, SOCKET_TYPE_BITS, SOCK_DGRAM));
        REFUSE_IF(filter, EACCES, socketpair, BITS_ARE(1, SOCKET_TYPE_BITS, SOCK_RAW));
    }
    if (reach >= FILTER_TRUNCATION) {
        REFUSE(filter, EACCES, truncate);
        REFUSE(filter, EACCES, truncate64);
        REFUSE(filter, ENOSYS, openat2);
        for (unsigned mode = O_RDONLY; mode <= O_ACCMODE; mode += O_ACCMODE) {
            REFUSE_IF(filter, EACCES, open, BITS_ARE(1, O_ACCMODE | O_TRUNC, mode | O_TRUNC));
            REFUSE_IF(filter, EACCES, openat, BITS_ARE(2, O_ACCMODE | O_TRUNC, mode | O_TRUNC));
        }
    }
}

static void print_narrow(enum filter_network network, enum filter_stand_in reach)
{
    struct filter filter = filter_create();

    if (network != FILTER_ANY_NETWORK)
        narrow_network(&filter, network == FILTER_TCP_ONLY);
    if (reach != FILTER_NOTHING)
        stand_in_for_namespaces(&filter, reach);
    printf("[%d][%d] = ", network, reach);
    print_program(&filter, NULL, 0);
    puts(",");
}

int main(void)
{
    puts("#include \"sandbox/filter.h\"\n\nconst struct sock_fprog filter_common[] = {");
    print_common(FILTER_VIEW_ONLY);
    print_common(FILTER_OWN_MOUNTS);
    puts("};\n\nconst struct sock_fprog filter_narrow[FILTER_NETWORKS][FILTER_STAND_INS] = {");
    for (enum filter_network network = 0; network < FILTER_NETWORKS; network++) {
        for (enum filter_stand_in reach = 0; reach < FILTER_STAND_INS; reach++)
            print_narrow(network, reach);
    }
    puts("};");
    return fflush(stdout) == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}
