/* Signals and traps. A handler only takes note; the trap runs between two commands. */
#include <unistd.h>

#include "shell/eval/process.h"

/* Those that end a shell from outside, before which its EXIT trap runs. */
static const int fatal_signals[] = {SIGHUP,  SIGINT,  SIGQUIT, SIGPIPE, SIGALRM,   SIGTERM,
                                    SIGUSR1, SIGUSR2, SIGXCPU, SIGXFSZ, SIGVTALRM, SIGABRT};

static struct shell *listener; /* a handler has no other way to it */

static uint64_t bit_of(int number)
{
    return (uint64_t)1 << (number - 1);
}

static void note_signal(int number, siginfo_t *info, void *context)
{
    struct traps *traps = &listener->traps;

    (void)context;
    if (number != SIGCHLD && (info->si_code == SI_KERNEL || info->si_pid == listener->parent_pid))
        traps->job_wide[number] = true;
    traps->arrived[number] = true;
    traps->pending = true;
}

/* Makes the signal's disposition agree with the masks. */
static void install(struct shell *sh, int number)
{
    const struct traps *traps = &sh->traps;
    struct sigaction action = {.sa_handler = SIG_DFL};

    if (traps->caught & bit_of(number) || (number == SIGCHLD && traps->watching)) {
        action.sa_sigaction = note_signal;
        action.sa_flags = SA_SIGINFO;
        /* `wait` notices a job that stops, and a trap does not. */
        if (number == SIGCHLD)
            action.sa_flags |= SA_RESTART | (traps->caught & bit_of(number) ? SA_NOCLDSTOP : 0);
    } else if (traps->ignored & bit_of(number) && number != SIGCHLD) {
        action.sa_handler = SIG_IGN;
    }
    shell_identify(sh);
    listener = sh;
    sigaction(number, &action, NULL);
}

const char *trap_command(const struct shell *sh, int number)
{
    const char *command = sh->traps.commands ? sh->traps.commands[number] : NULL;

    return command && *command && !(sh->traps.inherited && number < NSIG) ? command : NULL;
}

static void update(struct shell *sh, int number)
{
    struct traps *traps = &sh->traps;
    uint64_t bit = bit_of(number), fatal = 0;

    for (size_t i = 0; i < COUNT_OF(fatal_signals); i++)
        fatal |= bit_of(fatal_signals[i]) & bit;
    if (!trap_command(sh, TRAP_EXIT) || trap_command(sh, number) || traps->ignored & bit)
        fatal = 0;
    traps->fatal = (traps->fatal & ~bit) | fatal;
    traps->caught = (traps->caught & ~bit) | fatal | (trap_command(sh, number) ? bit : 0);
    install(sh, number);
}

/* A subshell forgets its parent's traps when it sets one, but goes on ignoring signals. */
static void disinherit(struct traps *traps)
{
    for (int number = 0; number < NSIG; number++) {
        if (traps->commands[number] && traps->commands[number][0]) {
            free(traps->commands[number]);
            traps->commands[number] = NULL;
        }
    }
}

void trap_set(struct shell *sh, int number, const char *command)
{
    struct traps *traps = &sh->traps;

    if (!traps->commands)
        traps->commands = memory_checked(calloc(TRAP_COUNT, sizeof(char *)));
    if (traps->inherited)
        disinherit(traps);
    traps->inherited = false;
    /* A function cannot reset a hook that does not reach into it. */
    if (number >= NSIG && !command && !(sh->state.hooks & trap_hook_bit(number)))
        return;
    bool exits = trap_command(sh, TRAP_EXIT);
    free(traps->commands[number]);
    traps->commands[number] = command ? memory_duplicate(slice_of(command)) : NULL;
    if (number >= NSIG) {
        sh->state.hooks &= ~trap_hook_bit(number);
        sh->state.hooks |= command ? trap_hook_bit(number) : 0;
    } else if (number != TRAP_EXIT) {
        traps->ignored &= ~bit_of(number);
        traps->ignored |= command && !*command ? bit_of(number) : 0;
        update(sh, number);
    } else if (exits != (trap_command(sh, TRAP_EXIT) != NULL)) {
        for (size_t i = 0; i < COUNT_OF(fatal_signals); i++)
            update(sh, fatal_signals[i]);
    }
}

void trap_restore_hook(struct shell *sh, int number, const char *command)
{
    char **slot = &sh->traps.commands[number];

    if (!*slot || strcmp(*slot, command) != 0) {
        free(*slot);
        *slot = memory_duplicate(slice_of(command));
    }
    sh->state.hooks |= trap_hook_bit(number);
}

void trap_ignore_keyboard(struct shell *sh)
{
    sh->traps.ignored |= bit_of(SIGINT) | bit_of(SIGQUIT);
    install(sh, SIGINT);
    install(sh, SIGQUIT);
}

void traps_watch_children(struct shell *sh)
{
    if (!sh->traps.watching) {
        sh->traps.watching = true;
        install(sh, SIGCHLD);
    }
}

unsigned traps_inherited_hooks(const struct shell *sh)
{
    unsigned errors = trap_hook_bit(TRAP_ERR), ignored = 0;

    for (int number = TRAP_DEBUG; number < TRAP_COUNT; number++)
        ignored |= trap_command(sh, number) ? 0 : trap_hook_bit(number);
    return sh->state.hooks & (ignored | (shell_option(sh, OPTION_ERRTRACE) ? errors : 0) |
                              (shell_option(sh, OPTION_FUNCTRACE) ? ~errors : 0));
}

/* Returns the command's status. Leaves the shell's and PIPESTATUS as they were, unless the command
 * starts a flow. */
static int run_command(struct shell *sh, const char *command, bool hook)
{
    struct arena_mark mark = arena_mark(&sh->scratch);
    struct slice text = {memory_copy(&sh->scratch, slice_of(command)), strlen(command)};
    const char *last = sh->last_argument->variable->text;
    struct slice underscore = slice_of(memory_copy(&sh->scratch, slice_of(last ? last : "")));
    struct shell_state before = sh->state;
    int outer_status = sh->traps.status;
    unsigned outer_subshells = sh->traps.subshells;
    struct variable *statuses = &symbol_intern(sh, slice_of("PIPESTATUS"))->global;
    struct array *stages =
        before.lone_status < 0 && statuses->array ? array_copy(statuses->array) : NULL;

    sh->traps.status = before.status;
    sh->traps.subshells = before.subshells;
    sh->traps.running++;
    sh->state.trace_depth++;
    sh->state.line = hook ? before.line : 1;
    int status = source_run(sh, text, SOURCE_TEXT, 0);
    sh->state.trace_depth--;
    sh->traps.running--;
    sh->traps.status = outer_status;
    sh->traps.subshells = outer_subshells;
    if (!hook)
        variable_store(sh, sh->last_argument->variable, underscore, false);
    if (!sh->flow) {
        sh->state.status = before.status;
        sh->state.lone_status = before.lone_status;
    }
    if (stages) {
        variable_clear(sh, statuses);
        statuses->array = stages;
        statuses->flags |= VARIABLE_INDEXED;
    }
    sh->state.line = before.line;
    sh->state.eval_flags = before.eval_flags;
    arena_release(&sh->scratch, mark);
    return status;
}

bool trap_run_hook(struct shell *sh, int number)
{
    const char *command = trap_command(sh, number);
    unsigned bit = trap_hook_bit(number);

    if (!command || sh->traps.running_hooks & bit || sh->flow)
        return !sh->flow;
    sh->traps.running_hooks |= bit;
    int status = run_command(sh, command, true);
    sh->traps.running_hooks &= ~bit;
    if (!status || number != TRAP_DEBUG || !shell_option(sh, OPTION_EXTDEBUG) || sh->flow)
        return !sh->flow;
    if (status == 2 && shell_can_return(sh))
        return shell_unwind(sh, FLOW_RETURN, sh->status_before_return = status);
    sh->state.status = 0;
    return false;
}

void trap_run_exit(struct shell *sh)
{
    const char *command = trap_command(sh, TRAP_EXIT);

    if (!command || sh->traps.exited)
        return;
    sh->traps.exited = true;
    sh->giving_up = false;
    sh->flow = FLOW_NONE;
    run_command(sh, command, false);
    sh->flow = FLOW_EXIT;
}

bool traps_ignore(const struct shell *sh, int number)
{
    return sh->traps.ignored & bit_of(number);
}

int traps_arrived(const struct shell *sh)
{
    for (int number = 1; number < NSIG && sh->traps.pending; number++) {
        if (sh->traps.arrived[number] && sh->traps.caught & bit_of(number) && number != SIGCHLD)
            return number;
    }
    return 0;
}

bool traps_allow_waiting(struct shell *sh)
{
    struct traps *traps = &sh->traps;

    for (int number = 1; number < NSIG && traps->pending; number++) {
        if (!traps->arrived[number] || !(traps->fatal & bit_of(number)))
            continue;
        traps->arrived[number] = false;
        traps->dying = number;
        sh->giving_up = true;
        sh->flow = FLOW_EXIT;
        return false;
    }
    return true;
}

/* The parent's traps wait for a subshell to end. A signal to the whole job would have ended it. */
static void interrupt_subshell(struct shell *sh, int number)
{
    if (!(sh->traps.caught & bit_of(number)))
        sh->traps.arrived[number] = false;
    else
        sh->traps.pending = true;
    if (sh->traps.job_wide[number])
        shell_unwind(sh, FLOW_EXIT, EXECD_STATUS_SIGNAL + number);
}

bool traps_run(struct shell *sh)
{
    struct traps *traps = &sh->traps;

    if (!traps->pending || sh->flow || !traps_allow_waiting(sh))
        return !sh->flow;
    traps->pending = false;
    if (traps->arrived[SIGCHLD])
        children_reap(sh);
    for (int number = 1; number < NSIG; number++) {
        if (!traps->arrived[number])
            continue;
        if (sh->flow || traps->fatal & bit_of(number)) {
            traps->pending = true;
        } else if (sh->subshell) {
            interrupt_subshell(sh, number);
        } else {
            traps->arrived[number] = traps->job_wide[number] = false;
            if (trap_command(sh, number) && !(number == SIGCHLD && traps->running))
                run_command(sh, trap_command(sh, number), false);
        }
    }
    return !sh->flow;
}

void traps_uncatch(const struct shell *sh)
{
    for (int number = 1; number < NSIG && sh->traps.caught >> (number - 1); number++) {
        if (sh->traps.caught & bit_of(number))
            sigaction(number, &(struct sigaction){.sa_handler = SIG_DFL}, NULL);
    }
}

void traps_enter_child(struct shell *sh)
{
    struct traps *traps = &sh->traps;

    traps_uncatch(sh);
    traps->watching &= !(traps->caught & bit_of(SIGCHLD));
    traps->caught = traps->fatal = 0;
    traps->inherited = traps->commands != NULL;
    traps->pending = traps->exited = false;
    traps->dying = 0;
    for (int number = 1; number < NSIG; number++)
        traps->arrived[number] = traps->job_wide[number] = false;
}

void traps_die(struct shell *sh)
{
    traps_allow_waiting(sh);
    if (sh->traps.dying) {
        traps_uncatch(sh);
        signal(sh->traps.dying, SIG_DFL);
        raise(sh->traps.dying);
    }
}

void traps_free(struct shell *sh)
{
    for (int number = 0; sh->traps.commands && number < TRAP_COUNT; number++)
        free(sh->traps.commands[number]);
    free(sh->traps.commands);
}
