/* Git's arguments for ssh, through both helpers, and what they are given to sign. Where a helper
 * would exit or start a program, it comes back here. */
#include <setjmp.h>
#include <stdlib.h>
#include <unistd.h>

#include "fuzz.h"
#include "policy/executable.h"
#include "policy/key_settings.h"

static struct arena arena; /* both helpers' too */
static jmp_buf back;
static struct list started;

static _Noreturn int leave(char *const *argv)
{
    started = (struct list){0};
    list_add_all(&arena, &started, (const char *const *)argv);
    longjmp(back, 1);
}

int git_main(int argc, char **argv), key_main(int argc, char **argv);

#define exit(status) leave(((void)(status), NULL))
#define execv(path, argv) leave(((void)(path), argv))
#define executable_find(...) "ssh"
#define main git_main
#define ssh git_ssh
#include "keys/git.c" // NOLINT(bugprone-suspicious-include)
#undef main
#undef ssh
#define main key_main
#include "keys/key.c" // NOLINT(bugprone-suspicious-include)

/* ssh must take the host for no option, and the server's shell must see two words. */
static void check_ssh(const char *const *argv, size_t count)
{
    const char *host = argv[count - 2], *path = strchr(argv[count - 1], ' ');

    assert(strcmp(argv[count - 3], "--") == 0 && *host && *host != '-' && !strpbrk(host, " \n$`"));
    assert(texts_match(WORDS("git-upload-pack '[!-]*'", "git-receive-pack '[!-]*'"),
                       argv[count - 1], 0));
    assert(strcspn(path + 2, "'\\\n!") == strlen(path) - 3);
}

static void ask_for_ssh(const char *const *argv, size_t count)
{
    if (!setjmp(back))
        git_ssh((int)count, (char **)argv);
    if (!started.count)
        return;
    if (!setjmp(back))
        ssh((char **)started.items + 2);
    if (started.count)
        check_ssh(started.items, started.count);
}

/* The arguments, one a line; an object; a key's name; ssh's configuration. */
void fuzz_keys(struct fuzz *in)
{
    const char *home = getenv("HOME");
    struct list argv = {0};

    list_add(in->arena, &argv, "ssh");
    list_add_all(in->arena, &argv, text_split(in->arena, fuzz_part(in).data, "\n"));
    ask_for_ssh(argv.items, argv.count);
    arena_free(&arena);
    is_commit_or_tag(fuzz_part(in).data);
    keys_spelling(in->arena, fuzz_part(in).data);
    const char *config = fuzz_file(in, home, ".ssh/config").data;
    /* An Include with these could search the whole disk. */
    if (!strstr(config, "..") && !strpbrk(config, strchr(config, '*') ? "/" : ""))
        key_settings_read_ssh(in->arena, home, &(struct ssh_settings){0});
}
