#include <signal.h>
#include <stdio.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/io.h"
#include "base/question.h"
#include "launch.h"
#include "process/tree.h"

/* An agent that reads Ctrl-Z stops itself, and nothing tells us. */
enum {
    STOP_CHECK_MS = 1000,
    TYPING_STOP_CHECK_MS = 50,
    TYPING_MS = 3000,
};

struct follower {
    struct execd_job *job;
    struct console *console;
    int signals, questions;
};

static void suspend(const struct follower *follower)
{
    sigset_t one;

    execd_job_signal(follower->job, SIGSTOP);
    console_set_raw(follower->console, false);
    sigemptyset(&one);
    sigaddset(&one, SIGTSTP);
    raise(SIGTSTP);
    sigprocmask(SIG_UNBLOCK, &one, NULL);
    sigprocmask(SIG_BLOCK, &one, NULL);
    console_set_raw(follower->console, true);
    console_resize(follower->console, follower->job, false);
    execd_job_signal(follower->job, SIGCONT);
    follower->console->typed_us = 0;
}

static bool has_stopped(const struct execd_job *job)
{
    struct execd_started started;
    struct tree_process process;

    return execd_job_started(job, &started) == 0 && tree_describe(started.pid, &process) == 0 &&
           process.state == 'T';
}

static void relay_signal(const struct follower *follower)
{
    struct signalfd_siginfo info;

    if (read(follower->signals, &info, sizeof(info)) != sizeof(info))
        return;
    if (info.ssi_signo == SIGWINCH)
        console_resize(follower->console, follower->job, false);
    else if (info.ssi_signo == SIGTSTP)
        suspend(follower);
    else
        execd_job_signal(follower->job, (int)info.ssi_signo);
}

static sigset_t relayed_signals(bool resizes)
{
    static const int numbers[] = {SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, SIGTSTP};
    struct sigaction action;
    sigset_t set;

    sigemptyset(&set);
    /* One that is ignored, as under nohup, stays so. */
    for (size_t i = 0; i < COUNT_OF(numbers); i++) {
        if (sigaction(numbers[i], NULL, &action) == 0 && action.sa_handler != SIG_IGN)
            sigaddset(&set, numbers[i]);
    }
    if (resizes)
        sigaddset(&set, SIGWINCH);
    return set;
}

static void take_question(struct follower *follower)
{
    sigset_t ending = relayed_signals(false), all = relayed_signals(true);
    struct arena arena = {0};
    const char *text;
    int answer = question_receive(follower->questions, &arena, &text);

    if (answer >= 0) {
        signalfd(follower->signals, &ending, 0);
        int agreed = console_ask(follower->console, text, answer, follower->signals);
        if (agreed < 0)
            close(answer);
        else
            question_answer(answer, agreed);
        signalfd(follower->signals, &all, 0);
        console_resize(follower->console, follower->job, true);
    } else if (answer == -EPIPE) {
        follower->questions = -1;
    }
    arena_free(&arena);
}

static void handle_events(struct follower *follower)
{
    struct pollfd watched[3 + CONSOLE_WATCHED] = {
        {.fd = execd_job_fd(follower->job), .events = POLLIN},
        {.fd = follower->signals, .events = POLLIN},
        {.fd = follower->questions, .events = POLLIN},
    };
    bool typed = clock_now_us() < clock_add_ms(follower->console->typed_us, TYPING_MS);

    console_watch(follower->console, watched + 3);
    int ready = poll(watched, COUNT_OF(watched), typed ? TYPING_STOP_CHECK_MS : STOP_CHECK_MS);
    if (ready == 0 && has_stopped(follower->job))
        suspend(follower);
    if (ready <= 0)
        return;
    console_relay(follower->console, watched + 3);
    if (watched[1].revents)
        relay_signal(follower);
    else if (watched[2].revents)
        take_question(follower);
}

int launch_follow(struct execd_job *job, struct console *console, int questions,
                  struct execd_result **result)
{
    sigset_t set = relayed_signals(true);
    struct follower follower = {job, console, signalfd(-1, &set, SFD_CLOEXEC), questions};
    struct execd_error error;
    int rc = follower.signals < 0 ? -errno : execd_job_fd(job);

    sigprocmask(SIG_BLOCK, &set, NULL);
    if (rc < 0)
        error_system(&error, rc, "cannot wait for the agent");
    else
        console_start(console);
    for (rc = rc < 0 ? rc : -EAGAIN; rc == -EAGAIN;) {
        if ((rc = execd_job_wait(job, 0, result, &error)) == -EAGAIN)
            handle_events(&follower);
    }
    io_close(&follower.signals);
    console_close(console);
    return rc < 0 ? cli_fail("%s", error.message) : 0;
}
