#include "process/ledger.h"

#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>

#include "base/clock.h"
#include "base/macros.h"
#include "base/utf8.h"

struct ledger *ledger_create(void)
{
    void *memory = mmap(NULL, sizeof(struct ledger), PROT_READ | PROT_WRITE,
                        MAP_SHARED | MAP_ANONYMOUS, -1, 0);

    return memory == MAP_FAILED ? NULL : memory;
}

size_t ledger_used_bytes(const struct ledger *ledger)
{
    size_t claimed = ledger->stage_bytes;

    return MIN(claimed, sizeof(ledger->stages));
}

void ledger_reset(struct ledger *ledger)
{
    /* The next job can read the stages too, and a word may be a secret. */
    memset(ledger, 0, offsetof(struct ledger, stages) + ledger_used_bytes(ledger));
}

/* Copies what fits, and marks each cut with "...". */
static size_t copy_words(char *text, const char *const *argv)
{
    static const char cut[] = "...";
    size_t used = 0;

    for (; *argv; argv++) {
        size_t length = strnlen(*argv, LEDGER_WORD_BYTES);
        bool whole = length < LEDGER_WORD_BYTES;

        if (!whole)
            length -= utf8_unfinished(*argv, length);
        if (used + length + 2 * sizeof(cut) > LEDGER_ARGV_BYTES) {
            memcpy(text + used, cut, sizeof(cut));
            return used + sizeof(cut);
        }
        memcpy(text + used, *argv, length);
        used += length;
        memcpy(text + used, whole ? "" : cut, whole ? 1 : sizeof(cut));
        used += whole ? 1 : sizeof(cut);
    }
    return used;
}

int ledger_begin(struct ledger *ledger, const char *const *argv, bool piped)
{
    uint64_t stage = atomic_fetch_add_explicit(&ledger->stage_count, 1, memory_order_relaxed);
    char text[LEDGER_ARGV_BYTES];

    if (stage >= EXECD_MAX_STAGES)
        return -1;
    size_t length = copy_words(text, argv);
    uint32_t size = (uint32_t)(sizeof(struct ledger_stage) + length + 7) / 8 * 8;
    uint32_t offset = atomic_fetch_add(&ledger->stage_bytes, size);
    if (offset > sizeof(ledger->stages) - LEDGER_STAGE_BYTES || offset % 8)
        return -1;

    struct ledger_stage *record = (void *)(ledger->stages + offset);
    *record = (struct ledger_stage){.started_us = clock_now_us(),
                                    .status = -1,
                                    .argv_length = (uint16_t)length,
                                    .piped = piped};
    memcpy(record->argv, text, length);
    explicit_bzero(text, length);
    ledger->offsets[stage] = offset + 1;
    return (int)stage;
}

struct ledger_stage *ledger_stage(struct ledger *ledger, int stage)
{
    if (stage < 0 || stage >= EXECD_MAX_STAGES)
        return NULL;
    uint32_t offset = ledger->offsets[stage] - 1;
    if (offset > sizeof(ledger->stages) - LEDGER_STAGE_BYTES || offset % 8)
        return NULL;
    return (void *)(ledger->stages + offset);
}

void ledger_end(struct ledger *ledger, int stage, int status)
{
    struct ledger_stage *record = ledger_stage(ledger, stage);

    if (record && !record->ended_us) {
        record->ended_us = clock_now_us();
        record->status = status;
    }
}

void ledger_reaped(struct ledger *ledger, pid_t pid, int status)
{
    uint64_t count = ledger->stage_count;

    for (int stage = 0; stage < (int)MIN(count, EXECD_MAX_STAGES); stage++) {
        const struct ledger_stage *record = ledger_stage(ledger, stage);

        if (record && record->pid == pid)
            ledger_end(ledger, stage, status);
    }
}

int ledger_status(int wait_status)
{
    return WIFSIGNALED(wait_status) ? EXECD_STATUS_SIGNAL + WTERMSIG(wait_status)
                                    : WEXITSTATUS(wait_status);
}
