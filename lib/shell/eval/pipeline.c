/* Pipelines, in the foreground and in the background. Each stage is a subshell. */
#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "base/io.h"
#include "shell/eval/process.h"

static size_t count_stages(const struct node *stage)
{
    size_t count = 0;

    for (; stage; stage = stage->next)
        count++;
    return count;
}

static bool read_from(struct shell *sh, int fd)
{
    int rc = fd < 0 ? 0 : descriptor_redirect(sh, STDIN_FILENO, fd, true);

    return rc == 0 || shell_cannot(sh, "wire a pipe", rc);
}

/* What the next stage reads, which is a plain pipe if the stage is over and needed no process. */
static int output_of(struct shell *sh, struct subshell *stage)
{
    int fd = subshell_take_output(sh, stage), ends[2];

    if (fd >= 0 || sh->flow)
        return fd;
    int rc = io_pipe(ends);
    if (rc == 0)
        rc = io_write_all(ends[1], stage->capture->data, stage->capture->length);
    io_close(&ends[1]);
    if (rc < 0)
        shell_cannot(sh, "make a pipe", rc);
    return ends[0];
}

/* Without `set -m`, an `&` command is deaf to the keyboard, and unless it is a pipeline, as in
 * bash, gets no input that was not meant for it. */
static void detach(struct shell *sh, const struct node *node, bool monitored)
{
    if (node->kind != NODE_SIMPLE)
        coprocess_close(sh);
    if (monitored)
        return;
    trap_ignore_keyboard(sh);
    if (sh->state.stdin_redirected || node->stage)
        return;
    int null = open("/dev/null", O_RDONLY | O_CLOEXEC | O_NOCTTY);
    descriptor_replace(sh, STDIN_FILENO, null, null >= 0);
}

/* Takes over `input`, unless that is -1. */
static void start_stage(struct shell *sh, struct subshell *stage, const struct node *node,
                        int input, bool detached, unsigned flags)
{
    const struct redirection *mark = sh->redirections;
    bool simple = node->kind == NODE_SIMPLE, monitored = sh->state.monitoring;
    pid_t group = node->stage == STAGE_LATER ? stage[-1].child.group : 0;

    stage->label = print_label(node);
    if (read_from(sh, input) && (!simple || eval_announce(sh, node, flags))) {
        subshell_enter(sh, stage);
        subshell_reset_state(sh);
        sh->state.subshells -= node->kind == NODE_SUBSHELL;
        sh->state.loops = 0;
        sh->state.staged |= node->stage != STAGE_NONE;
        flags |= EVAL_LAST;
        if (monitored ? monitor_fork(sh, group, !detached)
                      : (!detached && (simple || !stage->concurrent)) || subshell_fork(sh)) {
            if (detached)
                detach(sh, node, monitored);
            eval_node(sh, node,
                      simple                                    ? flags | EVAL_HOOKED
                      : node->kind == NODE_SUBSHELL || detached ? flags
                                                                : eval_inner_flags(sh, flags));
        }
        subshell_leave(sh, stage);
    }
    descriptors_restore(sh, mark);
}

/* Starts all stages but the last, and returns what that is to read. */
static int start_writers(struct shell *sh, struct subshell *stage, const struct node **node,
                         bool detached, unsigned flags)
{
    struct buffer output = {0};
    int input = -1;

    for (; (*node)->next && !sh->flow; *node = (*node)->next, stage++) {
        stage->capture = &output;
        stage->concurrent = true;
        start_stage(sh, stage, *node, input, detached, flags);
        input = output_of(sh, stage);
        stage->capture = NULL;
        output.length = 0;
    }
    buffer_free(&output);
    if (sh->flow)
        io_close(&input);
    return input;
}

static struct subshell *make_stages(struct shell *sh, size_t count)
{
    return memory_checked(arena_array(&sh->scratch, count, sizeof(struct subshell)));
}

static void record_statuses(struct shell *sh, const struct subshell *stages, size_t count)
{
    struct array *array =
        variable_fresh_array(sh, &symbol_intern(sh, slice_of("PIPESTATUS"))->global);
    const struct child *decisive = &stages[count - 1].child;
    char digits[NUMBER_BYTES];

    for (size_t i = 0; i < count; i++) {
        array_push(array, number_format(digits, stages[i].child.status));
        if (stages[i].child.status && shell_option(sh, OPTION_PIPEFAIL))
            decisive = &stages[i].child;
    }
    sh->state.lone_status = -1;
    sh->state.status = decisive->status;
    sh->signal = decisive->signal;
    if (decisive != &stages[count - 1].child)
        child_report(sh, decisive);
}

static void run_stages(struct shell *sh, const struct node *node, unsigned flags)
{
    bool lastpipe = shell_option(sh, OPTION_LASTPIPE) && !sh->state.monitoring;

    if ((lastpipe || !eval_is_last(sh, flags)) && !subshell_fork(sh))
        return;
    size_t count = count_stages(node);
    struct subshell *stages = make_stages(sh, count), *last = &stages[count - 1];
    int input = start_writers(sh, stages, &node, false, flags);

    if (!sh->flow && lastpipe) {
        const struct redirection *mark = sh->redirections;

        if (read_from(sh, input))
            last->child.status = eval_node(sh, node, flags & ~(unsigned)EVAL_LAST);
        descriptors_restore(sh, mark);
    } else if (!sh->flow) {
        last->capture = sh->capture;
        start_stage(sh, last, node, input, false, flags);
        subshell_wait(sh, last);
    }
    for (size_t i = 0; i + 1 < count; i++)
        child_wait(sh, &stages[i].child);
    if (!sh->flow)
        record_statuses(sh, stages, count);
}

void eval_pipeline(struct shell *sh, const struct node *node, unsigned flags)
{
    const struct node *first = node->body;
    bool negated = node->pipeline.negated, timed = node->pipeline.timing != TIMING_NONE;
    unsigned inner =
        (flags | (negated ? eval_negation(sh) : 0)) & ~(timed ? (unsigned)EVAL_LAST : 0U);

    /* A forked subshell would start its times anew. */
    if (timed && !subshell_fork(sh))
        return;
    struct stopwatch start = timed ? stopwatch_read() : (struct stopwatch){0};
    if (!first)
        shell_set_status(sh, 0);
    else if (first->next)
        run_stages(sh, first, inner);
    else
        eval_node(sh, first, inner & ~(unsigned)EVAL_LAST);
    if (timed && !sh->giving_up)
        stopwatch_report(sh, start, node->pipeline.timing);
    if (negated && sh->flow <= FLOW_CONTINUE)
        sh->state.status = !sh->state.status;
    else if (first && first->next)
        eval_check_status(sh, flags);
}

void eval_background(struct shell *sh, const struct node *node, unsigned flags)
{
    const struct node *stage = node->body;

    if (!subshell_fork(sh))
        return;
    if (stage->kind == NODE_PIPELINE && !stage->pipeline.negated && !stage->pipeline.timing &&
        stage->body)
        stage = stage->body;
    size_t count = count_stages(stage);
    struct subshell *stages = make_stages(sh, count);
    struct background *job = background_create(sh, count);
    int input = start_writers(sh, stages, &stage, true, flags);

    if (!sh->flow)
        start_stage(sh, &stages[count - 1], stage, input, true, flags);
    for (size_t i = 0; i < count; i++) {
        bool running = stages[i].child.running;

        child_forget(&stages[i].child);
        job->children[i] = stages[i].child;
        if (running)
            child_adopt(sh, &job->children[i]);
    }
    background_add(sh, job, node->body);
    if (!sh->flow)
        sh->state.status = 0;
}
