/* execd-key runs where the user's keys are. The broker has checked a request's first word, and its
 * key or host. The rest is a job's, and reaches the real program only in the places made here. */
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/io.h"
#include "keys/fail.h"
#include "policy/executable.h"
#include "policy/keys.h"

#define PATH_BYTES "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789._-/~+@:,= "
#define HEX_BYTES "0123456789abcdef"

/* Its home is read-only here, and an agent that started here would die with the job. A job's
 * signature must not have a running dirmngr look for a key, nor bring one into the keyring. */
#define GPG                                                                                        \
    "gpg", "--batch", "--no-tty", "--no-autostart", "--lock-never", "--no-random-seed-file",       \
        "--no-auto-check-trustdb", "--disable-dirmngr", "--no-auto-key-import"

enum {
    MAX_OBJECT_BYTES = 16 << 20
};

static struct arena arena;

static _Noreturn void run_as(const char *name, const char *const *argv)
{
    const char *program = executable_find(&arena, name, EXECUTABLE_USUAL_PATH);

    if (arena.failed)
        fail(name, strerror(ENOMEM));
    if (!program)
        fail(name, "it is not installed in " EXECUTABLE_USUAL_PATH);
    execv(program, (char *const *)argv);
    fail(name, strerror(errno));
}

static _Noreturn void run(const char *const *argv)
{
    run_as(*argv, argv);
}

static void hold_as(int target, const char *data, size_t length)
{
    int fd = io_memfd("git", data, length);

    if (fd < 0 || dup2(fd, target) < 0 || fcntl(target, F_SETFD, 0) < 0)
        fail(KEYS_SIGN_COMMAND, strerror(fd < 0 ? -fd : errno));
}

static bool has_line(const char **text, const char *start, bool names_object)
{
    const char *rest = text_after(*text, start), *end = rest ? strchr(rest, '\n') : NULL;
    size_t digits = end ? strspn(rest, HEX_BYTES) : 0;

    if (!end || (names_object && (rest + digits != end || (digits != 40 && digits != 64))))
        return false;
    *text = end + 1;
    return true;
}

static bool is_commit_or_tag(const char *text)
{
    if (has_line(&text, "object ", true))
        return has_line(&text, "type ", false) && has_line(&text, "tag ", false) &&
               has_line(&text, "tagger ", false);
    if (!has_line(&text, "tree ", true))
        return false;
    while (has_line(&text, "parent ", true))
        continue;
    return has_line(&text, "author ", false) && has_line(&text, "committer ", false);
}

/* A GPG signature does not say what it is for, so one over a release would pass as the user's. The
 * copy cannot change after it has been checked. */
static void take_object(void)
{
    struct buffer text = {.arena = &arena};
    int rc = buffer_read_fd(&text, STDIN_FILENO, MAX_OBJECT_BYTES);

    if (rc < 0)
        fail(KEYS_SIGN_COMMAND,
             rc == -EFBIG ? "the object is larger than the limit of 16 MiB" : strerror(-rc));
    if (strlen(buffer_string(&text)) != text.length || !is_commit_or_tag(buffer_string(&text)))
        fail(KEYS_SIGN_COMMAND, "--allow-signing signs only commits and tags");
    hold_as(STDIN_FILENO, text.data, text.length);
}

static void sign_ssh(char **words)
{
    const char *key = words[0];

    take_object();
    if (keys_is_public_ssh(key)) {
        hold_as(KEYS_SIGNATURE_FD, key, strlen(key));
        key = text_printf(&arena, "/proc/self/fd/%d", KEYS_SIGNATURE_FD);
    }
    run(WORDS("ssh-keygen", "-q", "-Y", "sign", "-n", "git", "-f", key));
}

static void sign_gpg(char **words)
{
    take_object();
    run(WORDS(GPG, "--status-fd=2", "-bsa", text_printf(&arena, "--local-user=%s", words[0])));
}

static void verify_gpg(char **words)
{
    (void)words;
    run(WORDS(GPG, "--keyid-format=long", "--status-fd=1", "--enable-special-filenames", "--verify",
              "--", text_printf(&arena, "-&%d", KEYS_SIGNATURE_FD), "-"));
}

/* The server's shell reads it, between single quotes. */
static bool is_plain_path(const char *path)
{
    for (const char *at = path; *at; at++) {
        if ((unsigned char)*at < 0x80 && !strchr(PATH_BYTES, *at))
            return false;
    }
    return *path && *path != '-';
}

static void ssh(char **words)
{
    /* These outrank the user's configuration. known_hosts is read-only, so a key that was accepted
     * as new would be new each time. */
    static const char *const fixed[] = {
        "ssh",
        "-T",
        "-oBatchMode=yes",
        "-oStrictHostKeyChecking=yes",
        "-oUpdateHostKeys=no",
        "-oAddKeysToAgent=no",
        "-oForwardAgent=no",
        "-oForwardX11=no",
        "-oClearAllForwardings=yes",
        "-oTunnel=no",
        "-oControlPath=none",
        "-oPermitLocalCommand=no",
        "-oRemoteCommand=none",
        "-oSendEnv=GIT_PROTOCOL",
        NULL,
    };
    const char *host = words[0], *port = words[1], *user = words[2];
    const char *service = words[3], *path = words[4];
    struct list argv = {0};

    if (!texts_have(WORDS("git-upload-pack", "git-receive-pack"), service))
        fail(KEYS_SSH_COMMAND, "--allow-ssh serves only git's fetch and push");
    if (!keys_is_plain_name(user) || !is_plain_path(path))
        fail(KEYS_SSH_COMMAND, "the user or the repository's path has a character that a shell "
                               "or a program could take for more than a name");
    if (!texts_match(WORDS("version=[0-9]"), text_or_empty(getenv("GIT_PROTOCOL")), 0))
        unsetenv("GIT_PROTOCOL");
    /* For ProxyJump, ssh has a shell run its argv[0], and passes none of its options on. */
    list_add(&arena, &argv, texts_join(&arena, fixed, " "));
    list_add_all(&arena, &argv, fixed + 1);
    list_add_all(&arena, &argv, *port ? WORDS("-p", port) : NULL);
    list_add_all(&arena, &argv, *user ? WORDS("-l", user) : NULL);
    list_add_all(&arena, &argv, WORDS("--", host, text_printf(&arena, "%s '%s'", service, path)));
    run_as(*fixed, list_texts(&argv));
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        int words;
        void (*serve)(char **words);
    } requests[] = {
        {KEYS_SIGN_SSH, 1, sign_ssh},
        {KEYS_SIGN_GPG, 1, sign_gpg},
        {KEYS_VERIFY_GPG, 0, verify_gpg},
        {KEYS_SSH, 5, ssh},
    };

    if (chdir("/") < 0)
        fail("/", strerror(errno));
    for (size_t i = 0; i < COUNT_OF(requests); i++) {
        if (argc == requests[i].words + 2 && strcmp(argv[1], requests[i].name) == 0)
            requests[i].serve(argv + 2);
    }
    fail("execd-key", "git starts this program, under --allow-signing or --allow-ssh");
}
