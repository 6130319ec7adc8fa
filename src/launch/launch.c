#include "launch.h"

#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>

#include "api/backend.h"
#include "base/io.h"
#include "policy/executable.h"
#include "policy/handle.h"
#include "profile.h"

enum {
    LEFTOVER_GRACE_MS = 200, /* for its MCP servers and the like, once the agent has ended */
};

static int load_once(struct launch *launch)
{
    struct execd_policy *policy;
    struct execd_error error;

    launch->sandbox.options.size = sizeof(launch->sandbox.options);
    if (execd_policy_load(&launch->sandbox.options, &policy, &error) < 0)
        return cli_fail("%s", error.message);
    execd_policy_free(launch->policy);
    launch->policy = policy;
    launch->confined = launch->policy->policy->isolation == POLICY_NAMESPACES;
    return 0;
}

/* Agent settings are protected at the top of each writable grant, and agents read those of the
 * directory that they start in. So where that lies within a grant, it becomes one of its own. */
int launch_load(struct launch *launch)
{
    char here[PATH_MAX];
    int status = getcwd(here, sizeof(here))
                     ? load_once(launch)
                     : cli_fail("cannot name the current directory: %s", strerror(errno));

    if (status || launch->sandbox.options.unconfined ||
        texts_have(launch->policy->policy->checkouts, here) ||
        agent_policy_allows(launch->policy, here, EXECD_ACCESS_READ) <= 0 ||
        agent_policy_allows(launch->policy, here, EXECD_ACCESS_WRITE) <= 0)
        return status;
    agent_add_word(&launch->sandbox, &launch->sandbox.options.allow, here);
    return load_once(launch);
}

static int find_program(struct launch *launch)
{
    struct arena *arena = &launch->sandbox.arena;
    const char *name = launch->argv.items[0];
    char here[PATH_MAX];

    if (!strchr(name, '/'))
        launch->program =
            executable_find(arena, name, agent_variable_or("PATH", EXECUTABLE_USUAL_PATH));
    else if (executable_is(name) && getcwd(here, sizeof(here)))
        launch->program = path_join(arena, text_printf(arena, "%s", here), name);
    if (launch->program)
        return 0;
    cli_fail("cannot run %s: %s", name,
             strchr(name, '/') ? "it is no program" : "it is not on PATH");
    return EXECD_STATUS_NOT_FOUND;
}

int launch_share(struct launch *launch, const char *name, const void *data, size_t length,
                 const char **path)
{
    struct arena *arena = &launch->sandbox.arena;
    const char *file = path_join(arena, launch->daemon_dir, name);
    int fd = io_own(open(file, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600));
    int rc = fd < 0 ? fd : io_write_all(fd, data, length);

    io_close(&fd);
    *path = launch->confined ? path_join(arena, AGENT_DAEMON_PATH, name) : file;
    return rc < 0 ? cli_fail("cannot write %s: %s", file, strerror(-rc)) : 0;
}

static int share_writable(struct launch *launch)
{
    const struct policy *policy = launch->policy->policy;
    const struct policy_grants *floor = &policy->grants[POLICY_FLOOR];
    struct buffer paths = {.arena = &launch->sandbox.arena};
    const char *path;

    buffer_printf(&paths, "/tmp%c", '\0');
    for (const struct policy_rule *rule = floor->rules; rule < floor->rules + floor->rule_count;
         rule++) {
        if (rule->kind == POLICY_GRANT && rule->access & POLICY_WRITE &&
            !path_within(rule->path, policy->state_dir))
            buffer_printf(&paths, "%s%c", rule->path, '\0');
    }
    return launch_share(launch, LAUNCH_WRITABLE_NAME, paths.data, paths.length, &path);
}

static int find_daemon_dir(struct launch *launch)
{
    struct arena *arena = &launch->sandbox.arena;
    struct execd_sandbox *daemon = NULL;
    struct execd_daemon_info *info = NULL;
    struct execd_error error;
    int rc = execd_sandbox_connect(launch->daemon.socket_path, &daemon, &error);

    if (rc == 0 && (rc = execd_daemon_describe(daemon, &info, &error)) == 0)
        launch->daemon_dir =
            path_resolve(arena, text_printf(arena, "%s", info->state_directory), NULL);
    execd_daemon_info_free(info);
    execd_sandbox_close(daemon);
    if (rc == 0 && !launch->daemon_dir)
        rc = error_no_memory(&error);
    if (rc == 0 && link(launch->daemon.socket_path,
                        path_join(arena, launch->daemon_dir, AGENT_SOCKET_NAME)) < 0)
        rc = error_system(&error, errno, "cannot link the socket");
    return rc < 0 ? cli_fail("%s", error.message) : 0;
}

int launch_begin(struct launch *launch)
{
    int status = find_program(launch);

    if (launch->agent_profile && launch->confined)
        agent_add_word(&launch->sandbox, &launch->sandbox.options.read_only, launch->agent_profile);
    if (status == 0 && (!agent_set_unattended(&launch->sandbox) || launch->sandbox.arena.failed))
        status = cli_fail("out of memory");
    if (status == 0)
        status = daemon_start_asking(&launch->sandbox, &launch->daemon, &launch->questions);
    if (status == 0)
        status = find_daemon_dir(launch);
    if (status == 0 && launch->confined && (status = share_writable(launch)) == 0)
        status = launch_serve_queries(launch);
    return status;
}

/* Of the commands' options it gets only those that grant files. */
static int open_confined(struct launch *launch, struct list *args, struct execd_sandbox **sandbox,
                         struct execd_error *error)
{
    const struct execd_sandbox_options *floor = &launch->sandbox.options;
    struct arena *arena = &launch->sandbox.arena;
    struct execd_agent agent = {.program = launch->program,
                                .daemon_dir = launch->daemon_dir,
                                .shown = list_texts(&launch->shown)};
    struct list read_only = {0};

    list_add_all(arena, &read_only, WORDS(floor->audit));
    list_add_all(arena, &read_only, WORDS(launch->agent_profile));
    struct execd_sandbox_options options = {
        .size = sizeof(options),
        .profile = floor->profile,
        .workdir = floor->workdir,
        .allow = floor->allow,
        .read = floor->read,
        .isolation = floor->isolation,
        .closed = WORDS(path_parent(arena, launch->daemon_dir)),
        .read_only = list_texts(&read_only),
        .agent = &agent,
    };
    int rc = launch_profile_load(arena, launch->program, launch->agent_profile,
                                 agent_own_directory(arena, launch->policy->policy), &agent, args,
                                 error);

    list_add(arena, &launch->env, CLI_SOCKET_VARIABLE "=" AGENT_SOCKET_PATH);
    list_add(arena, &launch->env,
             text_printf(arena, "SHELL=%s", text_or_empty(launch->policy->policy->shell_program)));
    return rc < 0 ? rc : execd_sandbox_open(&options, sandbox, error);
}

static int open_sandbox(struct launch *launch, struct list *args, struct execd_sandbox **sandbox)
{
    struct execd_sandbox_options plain = {.size = sizeof(plain), .unconfined = true};
    struct arena *arena = &launch->sandbox.arena;
    struct execd_error error;

    list_add(arena, args, launch->program);
    if (!launch->confined)
        list_add(arena, &launch->env,
                 text_printf(arena, CLI_SOCKET_VARIABLE "=%s", launch->daemon.socket_path));
    int rc = launch->confined ? open_confined(launch, args, sandbox, &error)
                              : execd_sandbox_open(&plain, sandbox, &error);
    list_add_all(arena, args, launch->argv.items + 1);
    if (rc == 0 && arena->failed)
        rc = error_no_memory(&error);
    return rc < 0 ? cli_fail("%s", error.message) : 0;
}

static int run_job(struct launch *launch, struct execd_sandbox *sandbox, const struct list *args,
                   struct execd_result **result)
{
    static const int carrier[] = {3, 0};
    struct job_spec spec = {.command = "exec \"$@\"",
                            .arg0 = "agent-sandbox",
                            .args = list_texts(args),
                            .options = {.size = sizeof(spec.options),
                                        .cwd = ".",
                                        .env = list_texts(&launch->env),
                                        .drain_grace_ms = LEFTOVER_GRACE_MS,
                                        .notes = EXECD_NOTES_REPORT,
                                        .announce = true}};
    struct execd_job *job = NULL;
    struct execd_error error;
    struct console console;
    int rc = console_open(&console, &spec.options);

    /* A job's terminal takes all three streams. */
    if (console.interactive && !isatty(STDERR_FILENO)) {
        spec.command = "exec \"$@\" 2>&3 3>&-";
        spec.options.pass_fds = carrier;
        spec.passed[0] = STDERR_FILENO;
    }
    if (rc < 0)
        error_system(&error, rc, "cannot make the agent's streams");
    else
        rc = job_start_spec(sandbox, &spec, &job, &error);
    if (rc < 0)
        console_close(&console);
    int status = rc < 0 ? cli_fail("%s", error.message)
                        : launch_follow(job, &console, launch->questions, result);
    execd_job_free(job);
    return status;
}

int launch_run(struct launch *launch)
{
    struct execd_sandbox *sandbox = NULL;
    struct execd_result *result = NULL;
    struct list args = {0};
    int status = open_sandbox(launch, &args, &sandbox);

    signal(SIGPIPE, SIG_IGN);
    if (status == 0) {
        fprintf(stderr, "agent-sandbox: %s%s\n", execd_policy_headline(launch->policy),
                buffer_string(&launch->notice));
        status = run_job(launch, sandbox, &args, &result);
    }
    if (result) {
        for (const char *const *note = result->notes; *note; note++)
            fprintf(stderr, "agent-sandbox: %s\n", *note);
        status = result->status;
    }
    execd_result_free(result);
    execd_sandbox_close(sandbox);
    return status;
}

void launch_end(struct launch *launch)
{
    launch_stop_queries(launch);
    if (launch->daemon.pid)
        io_close(&launch->questions);
    daemon_stop_private(&launch->daemon);
    execd_policy_free(launch->policy);
    buffer_free(&launch->notice);
    cli_sandbox_free(&launch->sandbox);
}
