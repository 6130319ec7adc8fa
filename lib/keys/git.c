/* execd-git stands where a job's git expects ssh, ssh-keygen or gpg. It runs with its caller's
 * grants and opens every file that git names, so that execd-key never follows a job's path. */
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "keys/fail.h"
#include "policy/keys.h"
#include "policy/path.h"

enum {
    MAX_KEY_BYTES = 64 << 10
};

static struct arena arena;

static _Noreturn void request(const char *const *words)
{
    if (arena.failed)
        fail(*words, strerror(ENOMEM));
    execv(KEYS_REQUEST_PATH, (char *const *)words);
    fail(*words, strerror(errno));
}

/* For what needs none of the user's keys. */
static _Noreturn void run_plainly(const char *program, char **argv)
{
    *argv = (char *)program;
    execvp(program, argv);
    fail(program, strerror(errno));
}

static void open_as(int target, const char *path, int flags)
{
    int fd = open(path, flags, 0666);

    if (fd < 0 || (fd != target && (dup2(fd, target) < 0 || close(fd) < 0)))
        fail(path, strerror(errno));
}

static const char *value_of(char **argv, const char *option)
{
    while (*argv && strcmp(*argv, option) != 0)
        argv++;
    return *argv ? argv[1] : NULL;
}

/* A project's tests may sign with a key of their own, in a file or in an agent. */
static bool has_own_ssh_key(const char *path, const char *text)
{
    const char *suffix = strrchr(path, '.');

    if (suffix && strcmp(suffix, ".pub") == 0 &&
        access(text_copy(&arena, path, (size_t)(suffix - path)), R_OK) == 0)
        return true;
    return text_after(text, "-----BEGIN") ||
           (*text && path_type(text_or_empty(getenv("SSH_AUTH_SOCK"))) == S_IFSOCK);
}

/* -Y sign -n git -f KEY [-U] FILE, which makes FILE.sig. Git writes a literal key to a file. */
static _Noreturn void ssh_keygen(int argc, char **argv)
{
    const char *key = value_of(argv, "-f"), *file = argv[argc - 1];
    struct buffer text = {.arena = &arena};

    if (!key || strcmp(text_or_empty(value_of(argv, "-Y")), "sign") != 0)
        run_plainly("ssh-keygen", argv);
    path_read(key, MAX_KEY_BYTES, &text);
    if (has_own_ssh_key(key, buffer_string(&text)))
        run_plainly("ssh-keygen", argv);
    if (text_after(path_name(key), ".git_signing_key_tmp"))
        key = keys_spelling(&arena, buffer_string(&text));
    open_as(STDIN_FILENO, file, O_RDONLY);
    const char *signature = text_printf(&arena, "%s.sig", file);
    open_as(STDOUT_FILENO, signature, O_WRONLY | O_CREAT | O_TRUNC);
    int status = 0;
    pid_t pid = fork();
    if (pid == 0)
        request(WORDS(KEYS_SIGN_COMMAND, KEYS_SIGN_SSH, key));
    if (pid > 0 && waitpid(pid, &status, 0) == pid && status == 0)
        exit(0);
    /* Git removes it only after a success. */
    unlink(signature);
    exit(WEXITSTATUS(status) ? WEXITSTATUS(status) : EXECD_STATUS_CANNOT_RUN);
}

/* --status-fd=2 -bsau KEY, or --status-fd=1 --verify FILE -. */
static _Noreturn void gpg(char **argv)
{
    const char *key = value_of(argv, "-bsau"), *signature = value_of(argv, "--verify");
    const char *home = getenv("GNUPGHOME");

    home = home ? home : text_printf(&arena, "%s/.gnupg", text_or_empty(getenv("HOME")));
    if ((!key && !signature) || access(home, R_OK | W_OK) == 0)
        run_plainly("gpg", argv);
    if (key)
        request(WORDS(KEYS_SIGN_COMMAND, KEYS_SIGN_GPG, keys_spelling(&arena, key)));
    open_as(KEYS_SIGNATURE_FD, signature, O_RDONLY);
    request(WORDS(KEYS_SIGN_COMMAND, KEYS_VERIFY_GPG));
}

/* [-4] [-6] [-o SendEnv=GIT_PROTOCOL] [-p PORT] [USER@]HOST "SERVICE 'PATH'" */
static _Noreturn void ssh(int argc, char **argv)
{
    static const char refusal[] = "--allow-ssh serves only git's fetch and push";
    struct keys_address address;

    /* Git asks this to learn whether it may pass OpenSSH's options. */
    if (argc > 1 && strcmp(argv[1], "-G") == 0)
        exit(0);
    if (argc < 3)
        fail(KEYS_SSH_COMMAND, refusal);
    const char *command = argv[argc - 1], *path = strchr(command, ' ');
    const char *port = value_of(argv, "-p"), *target = argv[argc - 2];
    const char *at = strchr(target, '@'), *host = at ? at + 1 : target;
    if (!path || !texts_match(WORDS(" '*'"), path, 0))
        fail(KEYS_SSH_COMMAND, refusal);
    if (!keys_parse_address(&arena,
                            text_printf(&arena, "%.*s[%s]%s%s", (int)(host - target), target, host,
                                        port ? ":" : "", text_or_empty(port)),
                            &address))
        fail(KEYS_SSH_COMMAND, "the user, the host or the port is not a plain one");
    request(WORDS(KEYS_SSH_COMMAND, KEYS_SSH, address.host, address.port, address.user,
                  text_copy(&arena, command, (size_t)(path - command)),
                  text_copy(&arena, path + 2, strlen(path) - 3)));
}

int main(int argc, char **argv)
{
    if (argc < 1)
        return EXECD_STATUS_CANNOT_RUN;
    if (strcmp(path_name(*argv), path_name(KEYS_SSH_PATH)) == 0)
        ssh(argc, argv);
    if (value_of(argv, "-Y"))
        ssh_keygen(argc, argv);
    gpg(argv);
}
