/* A session's state, which a job may forge: through its file, into a shell, and out again. */
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "fuzz.h"
#include "interpreter.h"
#include "shell/state/session.h"
#include "wire/session.h"

static void restore(const struct session_record *record)
{
    struct shell_session session = {record->text + record->head.cwd_bytes, record->head.state_bytes,
                                    0};
    struct shell *sh = unlinked_shell(NULL);
    mode_t mask = umask(0);

    if (session_restore(sh, &session, WORDS("a=1", "PATH=/")))
        session_save(sh, (char *[]){"last", NULL});
    shell_destroy(sh);
    umask(mask);
}

/* Each part is what a line sends. */
void fuzz_session(struct fuzz *in)
{
    int fd = memfd_create("session", MFD_CLOEXEC);

    for (uint64_t lines = 0; in->size;) {
        struct content change = fuzz_part(in);
        struct session_record *record;

        if (session_write(fd, 0, "/", (struct unpack){change.data, change.length, false}) < 0)
            continue;
        assert(session_read(fd, true, &record) == 0 && record->head.lines == ++lines);
        assert(strcmp(record->text, "/") == 0);
        restore(record);
        free(record);
    }
    close(fd);
}
