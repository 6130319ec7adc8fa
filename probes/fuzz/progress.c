/* The record that a shell shares with its keeper, once a job has scribbled on it. */
#include "fuzz.h"
#include "policy/obstacles.h"

static struct progress *record;

static bool check_search(const struct obstacles *obstacles, const char *const *words);

/* The search itself looks at the host's files, and has the target `words`. */
#define obstacles_in_path(obstacles, path, write) check_search(obstacles, WORDS(path))
#define obstacles_in_command check_search
#define obstacles_in_git(obstacles, argv, status) check_search(obstacles, argv)
#define obstacles_in_key_command(obstacles, argv, status) check_search(obstacles, argv)
#include "keeper/explain.c" // NOLINT(bugprone-suspicious-include)
#include "keeper/result.c"  // NOLINT(bugprone-suspicious-include)

/* A job could still change a text that is not a copy. */
static void check_copy(const char *text)
{
    assert(strlen(text) <= CLUES_BYTES && (uintptr_t)text - (uintptr_t)record >= sizeof(*record));
}

static bool check_search(const struct obstacles *obstacles, const char *const *words)
{
    assert((size_t)(obstacles->grants - obstacles->policy->grants) <
           obstacles->policy->grants_count);
    check_copy(text_or_empty(obstacles->directory));
    for (; *words; words++)
        check_copy(*words);
    return false;
}

/* Each change is a member, two bytes of a place in it, a count, and the byte to repeat. */
static void scribble(struct content changes)
{
    static const size_t starts[] = {0,
                                    offsetof(struct progress, stages),
                                    offsetof(struct progress, words),
                                    offsetof(struct progress, cwd),
                                    offsetof(struct progress, directories),
                                    offsetof(struct progress, clues),
                                    sizeof(struct progress)};

    for (size_t i = 0; i + 5 <= changes.length; i += 5) {
        const uint8_t *change = (const uint8_t *)changes.data + i;
        const size_t *start = &starts[change[0] % (COUNT_OF(starts) - 1)];
        size_t at = *start + (change[1] * 256U + change[2]) % (start[1] - *start);

        memset((char *)record + at, change[4],
               MIN((size_t)change[3] * change[3], sizeof(*record) - at));
    }
}

/* The result must reach the host, and from a daemon its client. */
static struct execd_result conclude_job(struct arena *arena)
{
    struct policy policy = *fuzz_policy()->policy;
    struct keeper keeper = {&(struct keeper_setup){.policy = &policy}, .progress = record,
                            .job = {.arena = arena, .spec.options.cwd = "/w"}};
    struct buffer packed = {.arena = arena}, json = packed;
    struct execd_result result = {0};

    policy.withheld = WORDS("TOKEN=", "DENIED=1");
    explain_variables(&keeper);
    search_line(&keeper, "/w", &(struct obstacles){arena, &policy, .grants = policy.grants});
    complete(&keeper, LANE_KEPT);
    check_copy(keeper.job.result.cwd);
    fields_pack(result_fields, &keeper.job.result, &packed);
    struct unpack in = {packed.data, packed.length, false};
    fields_unpack(result_fields, &in, &result, arena);
    assert(!in.failed && !in.left);
    fields_append_json(&json, fields_to_json(result_fields, &result, 0));
    assert(fields_read(result_fields, &json, &(struct execd_result){0}, arena, NULL) == 0);
    return result;
}

/* Lines, each a failed command and a clue that starts with its kind; then the changes. Nothing of
 * them may show in the next job's result. */
void fuzz_progress(struct fuzz *in)
{
    record = ARENA_NEW(in->arena, struct progress);
    for (const char *const *line = text_split(in->arena, fuzz_part(in).data, "\n"); *line; line++) {
        progress_add_ended(record, text_split(in->arena, *line, " "),
                           clues_add(&record->directories, CLUE_DIRECTORY, "/w", *line), 1);
        clues_add(&record->clues, (enum clue_kind)(*line)[0], NULL, *line + 1);
    }
    scribble(fuzz_part(in));
    progress_reaped(record, 0, 0);
    progress_begin(record, WORDS("brokered"), CLUES_FULL, false);
    conclude_job(in->arena);

    progress_reset(record);
    progress_add_ended(record, WORDS("next"), 0, 1);
    struct execd_result next = conclude_job(in->arena);
    assert(next.stage_count == 1 && !next.stages[1] && !*next.denials);
    assert(strcmp(texts_join(in->arena, next.stages[0]->argv, " "), "next") == 0);
    assert(strcmp(next.cwd, "/w") == 0);
}
