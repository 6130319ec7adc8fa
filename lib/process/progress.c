#include "process/progress.h"

#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>

#include "base/clock.h"
#include "base/macros.h"
#include "base/utf8.h"

struct progress *progress_create(void)
{
    void *memory = mmap(NULL, sizeof(struct progress), PROT_READ | PROT_WRITE,
                        MAP_SHARED | MAP_ANONYMOUS, -1, 0);

    return memory == MAP_FAILED ? NULL : memory;
}

size_t progress_kept_count(const struct progress *progress)
{
    uint64_t count = progress->stage_count; /* MIN would read it twice, while a job writes */

    return (size_t)MIN(count, EXECD_MAX_STAGES);
}

void progress_reset(struct progress *progress)
{
    size_t used = progress_kept_count(progress);

    if (progress->moved)
        memset(progress->cwd, 0, sizeof(progress->cwd));
    clues_wipe(&progress->directories);
    clues_wipe(&progress->clues);
    memset(progress->words, 0, used * sizeof(*progress->words));
    memset(progress, 0, offsetof(struct progress, stages) + used * sizeof(*progress->stages));
}

/* Copies what fits, and marks each cut with "...". */
static size_t copy_words(char *text, const char *const *argv)
{
    static const char cut[] = "...";
    size_t used = 0;

    for (; *argv; argv++) {
        size_t length = strnlen(*argv, PROGRESS_WORD_BYTES);
        bool whole = length < PROGRESS_WORD_BYTES;

        if (!whole)
            length -= utf8_unfinished(*argv, length);
        if (used + length + 2 * sizeof(cut) > PROGRESS_ARGV_BYTES) {
            memcpy(text + used, cut, sizeof(cut));
            return used + sizeof(cut);
        }
        memcpy(text + used, *argv, length + 1);
        if (!whole)
            memcpy(text + used + length, cut, sizeof(cut));
        used += length + (whole ? 1 : sizeof(cut));
    }
    return used;
}

/* Ids go round as well, but far too slowly to be confused. */
static int id_of(uint64_t number)
{
    return (int)(number < PROGRESS_HEAD_STAGES
                     ? number
                     : PROGRESS_HEAD_STAGES + (number - PROGRESS_HEAD_STAGES) % (1U << 30));
}

static size_t place_of(int id)
{
    return id < PROGRESS_HEAD_STAGES
               ? (size_t)id
               : PROGRESS_HEAD_STAGES + (size_t)(id - PROGRESS_HEAD_STAGES) % PROGRESS_TAIL_STAGES;
}

int progress_kept_id(uint64_t count, size_t index)
{
    bool moved_on = index >= PROGRESS_HEAD_STAGES && count > EXECD_MAX_STAGES;

    return id_of(index + (moved_on ? count - EXECD_MAX_STAGES : 0));
}

static int add(struct progress *progress, const char *const *argv, struct progress_stage stage)
{
    stage.id = id_of(atomic_fetch_add_explicit(&progress->stage_count, 1, memory_order_relaxed));
    stage.argv_length = (uint16_t)copy_words(progress->words[place_of(stage.id)], argv);
    progress->stages[place_of(stage.id)] = stage;
    return stage.id;
}

int progress_begin(struct progress *progress, const char *const *argv, uint16_t directory,
                   bool piped)
{
    return add(progress, argv,
               (struct progress_stage){
                   .started_us = clock_now_us(), .directory = directory, .piped = piped});
}

void progress_add_ended(struct progress *progress, const char *const *argv, uint16_t directory,
                        int status)
{
    add(progress, argv,
        (struct progress_stage){
            .started_us = 1, .ended_us = 1, .directory = directory, .status = (uint8_t)status});
}

struct progress_stage *progress_stage(struct progress *progress, int id)
{
    struct progress_stage *stage = id < 0 ? NULL : &progress->stages[place_of(id)];

    return stage && stage->id == id && stage->started_us ? stage : NULL;
}

void progress_end(struct progress *progress, int id, int wait_status)
{
    struct progress_stage *stage = progress_stage(progress, id);

    if (stage && !stage->ended_us) {
        stage->status = (uint8_t)progress_status(wait_status);
        stage->signal = WIFSIGNALED(wait_status) ? (uint8_t)WTERMSIG(wait_status) : 0;
        stage->ended_us = clock_now_us();
    }
}

void progress_reaped(struct progress *progress, pid_t pid, int wait_status)
{
    size_t used = progress_kept_count(progress);

    for (size_t place = 0; place < used; place++) {
        if (progress->stages[place].pid == pid)
            progress_end(progress, progress->stages[place].id, wait_status);
    }
}

int progress_status(int wait_status)
{
    return WIFSIGNALED(wait_status) ? EXECD_STATUS_SIGNAL + WTERMSIG(wait_status)
                                    : WEXITSTATUS(wait_status);
}
