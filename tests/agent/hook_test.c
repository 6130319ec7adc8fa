#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "client.h"

#define UPDATED "/hookSpecificOutput/updatedInput"

static struct run hook_on(const char *payload, const char *options)
{
    write_file("../payload", payload);
    return run_host(format("\"$AS\" hook %s <../payload", options));
}

static struct run hook(const char *tool, const char *input)
{
    return hook_on(json_spelled(format("{`hook_event_name`:`PreToolUse`,`tool_name`:`%s`,"
                                       "`transcript_path`:`%s/home/.claude/projects/p/s.jsonl`,"
                                       "`cwd`:`%s/work`,`tool_input`:{%s}}",
                                       tool, scratch_root(), scratch_root(), input)),
                   "");
}

static const char *rewritten(const char *command)
{
    struct json_object *string = json_text(command);
    struct run run = hook_on(
        format("{\"tool_name\":\"Bash\",\"tool_input\":{\"command\":%s}}", json_line(string, NULL)),
        "");

    json_object_put(string);
    return text_at(json_parsed(run.out), UPDATED "/command");
}

/* Runs the line as Claude Code does, which asks its shell for the directory in `then`. */
static struct run as_claude(const char *command, const char *then)
{
    return RUN("bash", "-c", format("eval \"$0\" </dev/null && %s", then), rewritten(command));
}

static struct run through_hook(const char *command)
{
    return as_claude(command, ":");
}

static void assert_blocked(struct run run, const char *reason)
{
    assert_run(run, 2, "");
    assert_contains(run.err, reason);
}

static void other_fields_stay_and_the_prompt_is_not_waived(void **state)
{
    (void)state;
    struct json_object *reply =
        json_parsed(hook("Monitor", "`command`:`ls`,`timeout_ms`:1.50e3,`x`:{`y`:[null,`é`]}").out);
    assert_string_equal(text_at(reply, "/hookSpecificOutput/hookEventName"), "PreToolUse");
    assert_contains(text_at(reply, UPDATED "/command"), " exec --daemon --leftovers keep -- ");
    assert_string_equal(text_at(reply, UPDATED "/timeout_ms"), "1.50e3");
    assert_string_equal(text_at(reply, UPDATED "/x/y/1"), "é");
    assert_false(has_member(reply, "/hookSpecificOutput/permissionDecision"));
    reply = json_parsed(hook_on(read_file("../payload"), "--auto-allow").out);
    assert_string_equal(text_at(reply, "/hookSpecificOutput/permissionDecision"), "allow");
    assert_false(has_member(reply, "/hookSpecificOutput/additionalContext"));
    assert_contains(hook("Bash", "`command`:`tail /tmp/claude-0/p/s/tasks/b.output`").out,
                    "Read can");
    assert_contains(hook("Bash", "`command`:`agent-sandbox logs 1 2>&1 | tail`").out,
                    "only as a whole line");
    assert_null(strstr(hook("Bash", "`command`:`agent-sandbox logs 1`").out, "additionalContext"));
    assert_null(
        strstr(hook("Bash", "`command`:`agent-sandbox $x; $y z`").out, "additionalContext"));
}

static void what_cannot_be_rewritten_is_blocked(void **state)
{
    (void)state;
    assert_blocked(hook_on("", ""), "cannot read");
    assert_blocked(hook_on("{\"tool_name\":\"Bash\"", ""), "cannot read");
    assert_blocked(hook_on("[]", ""), "tool_input");
    assert_blocked(hook("Bash", ""), "`command`");
    assert_blocked(hook("Bash", "`command`:[`ls`]"), "`command`");
    assert_blocked(hook("Bash", "`command`:`a\\u0000b`"), "NUL");
    assert_blocked(hook("Monitor", "`ws`:{`url`:`ws://example.invalid`}"), "`command`");
    assert_blocked(hook("PowerShell", "`command`:`ls`"), "cannot confine PowerShell");
    assert_blocked(hook("Read", "`file_path`:`a`"), "exec daemon is not available");
    assert_int_equal(hook("Bash", "`command`:`ls`").status, 0);
    assert_blocked(run_host("\"$AS\" hook --what <../payload"), "--auto-allow");
    assert_blocked(run_host("\"$AS\" hook <../payload >/dev/full"), "cannot write");
    assert_run(through_hook("touch ran"), 125, "");
    assert_run(through_hook("cd .; touch ran"), 125, "");
    assert_null(read_file("ran"));
}

static void commands_arrive_byte_for_byte(void **state)
{
    static const char *const lines[] = {
        "cat <<E\n$((1+1)) 'a' \"b\" \\\nE",      "<<E cat\nx\nE\n",
        "echo 'a!=b' \"it's\" `echo é` \\\\ # '", "printf '%s\\n' 'a\r\tb' $'\\''; exit 7",
        "cd /; echo \"')\" $(echo ')') # )",
    };

    (void)state;
    DAEMON_START(NULL);
    for (size_t i = 0; i < COUNT_OF(lines); i++) {
        struct run plain = RUN("bash", "-c", lines[i]);

        assert_run(through_hook(lines[i]), plain.status, plain.out);
    }
    assert_int_equal(through_hook("--help").status, 127);
    assert_int_equal(through_hook("'; touch ../escaped; '").status, 127);
    assert_int_equal(through_hook("echo $(touch ../escaped) >../escaped").status, 1);
    assert_null(read_file("../escaped"));
}

static void the_directory_carries_over(void **state)
{
    const char *work = format("%s/work", scratch_root());

    (void)state;
    DAEMON_START(NULL);
    assert_run(as_claude("mkdir 'a $b'; cd 'a $b' && echo in", "pwd"), 0,
               format("in\n%s/a $b\n", work));
    assert_run(as_claude("cd a*; (sleep 99 &)", "pwd"), 0, format("%s/a $b\n", work));
    assert_run(as_claude("(cd a*)", "pwd"), 0, format("%s\n", work));
    struct run unseen = as_claude("cd $(mktemp -d)", "pwd");
    assert_run(unseen, 0, format("%s\n", work));
    assert_string_equal(unseen.err, format("Shell cwd was reset to %s\n", work));
    assert_run(as_claude("cd a*; exit 3", "pwd"), 3, "");
    assert_run(RUN("bash", "-c", format("%s; echo $? $PWD", rewritten("cd a* && false"))), 0,
               format("1 %s/a $b\n", work));
}

static void the_agent_reads_and_stops_its_own_server(void **state)
{
    static const char *const confined[] = {
        "agent-sandbox jobs; ls",      "agent-sandbox jobs >out",       "agent-sandbox logs $x",
        "agent-sandbox down",          "A=b agent-sandbox jobs",        "./agent-sandbox jobs",
        "agent-sandbox why --pro x y", "agent-sandbox jobs --socket=x",
    };
    const char *sleeper = unique_sleep();

    (void)state;
    DAEMON_START("--allow-domain", "packages.example.com");
    struct run run =
        through_hook(format("mkfifo go; { read _ <go; echo serving; %s; } &", sleeper));
    char *line = strstr(run.err, "agent-sandbox logs ");
    assert_non_null(line);
    const char *id = line + strlen("agent-sandbox logs ");
    id = format("%.*s", (int)strcspn(id, "` "), id);
    assert_run(through_hook("echo >go"), 0, "");
    await_process(sleeper, true);
    assert_contains(through_hook("agent-sandbox jobs --json").out, id);
    assert_int_equal(through_hook(format("agent-sandbox stop --grace 1s %s", id)).status, 0);
    assert_false(process_exists(sleeper));
    assert_run(through_hook(format("agent-sandbox logs '%s'", id)), 0, "serving\n");
    assert_contains(through_hook("agent-sandbox stop --port 3000").err, "no job listens");
    assert_int_equal(through_hook("agent-sandbox why packages.example.com").status, 0);
    for (size_t i = 0; i < COUNT_OF(confined); i++)
        assert_contains(rewritten(confined[i]), " exec --daemon ");
}

static struct run on_file(const char *tool, const char *path)
{
    return hook(tool, format("`file_path`:`%s`", path));
}

static const char *in_scratch(const char *path)
{
    return format("%s/%s", scratch_root(), path);
}

static void file_tools_are_held_to_the_profile(void **state)
{
    (void)state;
    write_file("../profile",
               json_spelled("{`extends`:`workspace`,`filesystem`:{`deny`:[`$WORKDIR/.env`]}}"));
    run_host("git init -q .; mkdir src; echo s >.env; echo s >~/secret; ln -s ~/secret link;"
             "ln -s ~/new dangling; ln -s /proc/self/cwd here; mkdir -p ~/.claude/projects/p");
    DAEMON_START("--profile", "../profile");
    assert_run(on_file("Write", in_scratch("work/new/file")), 0, "");
    assert_run(on_file("Read", "/etc/passwd"), 0, "");
    assert_blocked(on_file("Write", "/etc/passwd"), "Write may not write /etc/passwd");
    assert_blocked(on_file("Read", "~/secret"), "home/secret");
    assert_blocked(on_file("Read", ".env"), "may not read");
    assert_blocked(on_file("Read", "link"), "home/secret");
    assert_blocked(on_file("Write", "dangling"), "home/new");
    assert_blocked(on_file("Read", "src/../../home/secret"), "may not read");
    assert_blocked(on_file("Edit", ".git/hooks/pre-commit"), "may not write");
    assert_blocked(on_file("Edit", ".git/config"), "a command may");
    assert_blocked(on_file("Write", ".claude/settings.json"), "may not write");
    assert_blocked(on_file("Read", "/proc/self/environ"), "use a command");
    assert_blocked(on_file("Read", "here/src"), "use a command");
    assert_blocked(hook("NotebookEdit", "`notebook_path`:`~/n.ipynb`"), "may not write");

    assert_blocked(hook("Grep", "`pattern`:`s`"), "denied files below");
    assert_blocked(hook("Grep", "`pattern`:`s`,`path`:`.env\\u00a0`"), "white space");
    assert_run(hook("Grep", format("`pattern`:`s`,`path`:`%s`", in_scratch("work/src"))), 0, "");
    assert_run(hook("Glob", "`pattern`:`**/*.c`"), 0, "");
    assert_blocked(hook("Glob", format("`pattern`:`%s`", in_scratch("home/*"))), "may not read");
    assert_blocked(hook("Glob", "`pattern`:`../home/*`"), "no `..`");

    assert_run(on_file("Write", in_scratch("home/.claude/plans/a.md")), 0, "");
    assert_run(on_file("Read", in_scratch("home/.claude/projects/p/s/tool-results/a")), 0, "");
    assert_run(on_file("Read", format("/tmp/claude-%u/p/s/tasks/a.output", getuid())), 0, "");
    assert_blocked(on_file("Write", "~/.claude/settings.json"), "may not write");
    assert_blocked(on_file("Read", "~/.claude/plans/../.credentials.json"), "may not read");
}

static void file_tools_see_the_same_tmp(void **state)
{
    (void)state;
    DAEMON_START(NULL);
    assert_run(
        through_hook("echo one >/tmp/a; ln -s /tmp/a /tmp/b; ln -s /tmp/b c; ln -s ~/x /tmp/d"), 0,
        "");
    assert_string_equal(
        read_file(text_at(json_parsed(on_file("Read", "c").out), UPDATED "/file_path")), "one\n");
    struct json_object *reply = json_parsed(on_file("Write", "/tmp/a").out);
    const char *path = text_at(reply, UPDATED "/file_path");
    assert_contains(text_at(reply, "/hookSpecificOutput/additionalContext"), path);
    assert_run(on_file("Edit", path), 0, "");
    write_file(path, "two\n");
    assert_run(through_hook("cat /tmp/a"), 0, "two\n");
    assert_blocked(on_file("Write", "/tmp/d"), "home/x");
}

static void a_workdir_under_tmp_is_the_hosts_own(void **state)
{
    char *work = mkdtemp(format("/tmp/execd-test.XXXXXX"));

    (void)state;
    assert_non_null(work);
    DAEMON_START("--workdir", work);
    struct run inside = on_file("Write", format("%s/new/file", work));
    struct run guarded = on_file("Write", format("%s/.mcp.json", work));
    RUN("rm", "-rf", work);
    assert_run(inside, 0, "");
    assert_blocked(guarded, "may not write");
}

/* ---- agent-sandbox claude, with a script in the place of Claude Code ---- */

static void install_claude(const char *script)
{
    write_file("../claude", format("#!/bin/bash\n%s\n", script));
    RUN("chmod", "+x", "../claude");
    setenv("PATH", format("%s:%s", scratch_root(), getenv("PATH")), true);
    setenv("AS", program_path(), true);
    use_own_runtime_directory();
}

/* The one directory that all of a user's daemons share may stay. */
#define NO_DAEMON_FILES "test -z \"$(find ../run -mindepth 2)\""

static void claude_gets_the_hook_and_a_daemon(void **state)
{
    (void)state;
    install_claude(
        "echo \"$2\" >settings; echo \"$1 ${*:3}\"; echo $AGENT_SANDBOX_EXECD_SOCKET >socket;"
        "$AS exec --daemon 'echo $PAGER $A'; exit 9");
    struct run run = SANDBOX("claude", "--env", "A=b", "--", "-p", "hi");
    assert_run(run, 9, "--settings -p hi\ncat b\n");
    assert_contains(run.err, in_scratch("work"));
    assert_ptr_equal(strchr(run.err, '\n'), run.err + strlen(run.err) - 1);
    assert_run(run_host(NO_DAEMON_FILES " && test ! -e ~/.claude"), 0, "");
    assert_contains(read_file("socket"), in_scratch("run/"));
    struct json_object *entry = at(json_parsed(read_file("settings")), "/hooks/PreToolUse/0");
    assert_contains(text_at(entry, "/matcher"), "Bash|Monitor|Read|Write|Edit");
    assert_contains(text_at(entry, "/matcher"), "|PowerShell");
    write_file("../payload", json_spelled("{`tool_name`:`Bash`,`tool_input`:{`command`:`ls`}}"));
    run = run_host(format("{ %s; } <../payload", text_at(entry, "/hooks/0/command")));
    assert_true(has_member(json_parsed(run.out), UPDATED));
    entry = at(json_parsed(read_file("settings")), "/hooks/SessionStart/0");
    entry = json_parsed(run_host(text_at(entry, "/hooks/0/command")).out);
    assert_contains(text_at(entry, "/hookSpecificOutput/additionalContext"), in_scratch("work"));
    assert_contains(text_at(entry, "/hookSpecificOutput/additionalContext"), "/tmp/FILE for /tmp");
    assert_contains(text_at(entry, "/systemMessage"), in_scratch("work"));
}

static void settings_that_jobs_can_write_are_not_reloaded(void **state)
{
    (void)state;
    install_claude("echo \"$2\"");
    struct json_object *entry = at(json_parsed(SANDBOX("claude").out), "/hooks/ConfigChange/0");
    assert_false(has_member(entry, "/matcher"));
    assert_blocked(run_host(text_at(entry, "/hooks/0/command")), "need a restart");
    RUN("mkdir", ".claude");
    assert_false(has_member(json_parsed(SANDBOX("claude").out), "/hooks/ConfigChange"));
    /* Local settings are read at the top of the checkout too. */
    struct run below = run_host("git init -q .; mkdir part; mv .claude part; cd part; $AS claude");
    assert_true(has_member(json_parsed(below.out), "/hooks/ConfigChange"));
}

static void settings_are_protected_where_claude_starts(void **state)
{
    (void)state;
    install_claude("$AS exec 'touch a ../b; echo x >.claude/settings.json; echo x >.mcp.json'");
    assert_run(run_host("git init -q .; mkdir -p part/.claude; cd part; \"$AS\" claude; "
                        "find . ../b -type f"),
               0, "./a\n../b\n");
    assert_run(run_host("mkdir ../other; cd ../other; \"$AS\" claude --workdir ../work; ls -A"), 0,
               "");
}

static void the_users_arguments_cannot_drop_the_hook(void **state)
{
    (void)state;
    install_claude("test $# = 2 && cat \"$2\"");
    write_file("mine", json_spelled("\xef\xbb\xbf{`model`:`m`,\r\n`disableAllHooks`:true,"
                                    "`hooks`:{`PreToolUse`:[{`matcher`:`Mine`}]}}\r\n"));
    struct json_object *settings =
        json_parsed(SANDBOX("claude", "--auto-allow", "--", "--settings", "mine").out);
    assert_string_equal(text_at(settings, "/model"), "m");
    assert_false(number_at(settings, "/disableAllHooks"));
    assert_string_equal(text_at(settings, "/hooks/PreToolUse/0/matcher"), "Mine");
    assert_contains(text_at(settings, "/hooks/PreToolUse/1/hooks/0/command"), "hook --auto-allow");
    assert_run(SANDBOX("claude", "--", "--settings={"), 125, "");
    assert_contains(SANDBOX("claude", "--", "--bare").err,
                    "--bare makes Claude Code skip the hook");
    setenv("PATH", "/nowhere", true);
    assert_run(SANDBOX("claude"), 127, "");
    setenv("PATH", "/usr/bin:/bin", true);
}

static void rules_that_stop_matching_are_pointed_out(void **state)
{
    (void)state;
    install_claude(":");
    RUN("mkdir", ".claude", "../home/.claude");
    write_file(".claude/settings.json",
               json_spelled("{`permissions`:{`allow`:[`Bash(ls:*)`],`deny`:[`Bash(*rm *)`,7]}}"));
    write_file(".claude/settings.local.json", "{");
    assert_null(strstr(SANDBOX("claude", "--", "--allowedTools", "Bash(ls:*)").err, "rules"));
    write_file("../home/.claude/settings.json",
               json_spelled("{`permissions`:{`deny`:[`Read(a)`],`ask`:[`Bash(git push:*)`]}}"));
    struct run run = SANDBOX("claude", "--", "--disallowedTools", "Edit", "Bash(rm:*),Read");
    assert_run(run, 0, "");
    assert_contains(run.err, format("\"Bash(git push:*)\" in %s", in_scratch("home/.claude")));
    assert_contains(run.err, "\"Bash(rm:*)\" in --disallowedTools do not match");
}

static void a_hook_that_could_overrule_ours_needs_consent(void **state)
{
    static const char *const rivals[] = {
        "",
        "`matcher`:``",
        "`matcher`:`*`",
        "`matcher`:`Edit, Bash`",
        "`matcher`:`^M.*r$`",
        "`matcher`:`^\\\\w+$`",
    };

    (void)state;
    install_claude("echo ran");
    RUN("mkdir", ".claude");
    for (size_t i = 0; i < COUNT_OF(rivals); i++) {
        write_file(".claude/settings.json",
                   json_spelled(format("{`hooks`:{`PreToolUse`:[{%s}]}}", rivals[i])));
        struct run run = SANDBOX("claude");
        assert_run(run, 125, "");
        assert_contains(run.err, "hook in .claude/settings.json");
    }
    assert_run(SANDBOX("claude", "--allow-other-hooks"), 0, "ran\n");
    write_file(".claude/settings.json",
               json_spelled("{`hooks`:{`PreToolUse`:[{`matcher`:`Edit|mcp__.*`}],`Stop`:[{}]}}"));
    assert_run(SANDBOX("claude"), 0, "ran\n");
}

static void every_source_of_settings_is_looked_at(void **state)
{
    static const char rival[] = "{`hooks`:{`PreToolUse`:[{}]}}";
    static const char *const cases[][3] = {
        {"work/.claude/settings.local.json", rival, "work/.claude/settings.local.json sees"},
        {"linked/.claude/settings.local.json", rival, "linked/.claude/settings.local.json sees"},
        {"home/.claude/settings.json", "{`enabledPlugins`:{`p@m`:true}}", "1/hooks/hooks.json"},
        {"home/.claude/settings.json", "{`enabledPlugins`:{`p@m`:false,`q`:true}}", NULL},
        {"home/.claude/settings.json", "{`env`:{`CLAUDE_CODE_SIMPLE`:`1`}}",
         "CLAUDE_CODE_SIMPLE in"},
        {"home/.claude/remote-settings.json", "{`allowManagedHooksOnly`:true}", "skip the hook"},
        {"home/.claude/remote-settings.json", "{`strictPluginOnlyCustomization`:[`hooks`]}",
         "skip the hook"},
        {"home/.claude/remote-settings.json",
         "{`strictPluginOnlyCustomization`:[`mcp`],`disableAllHooks`:false}", NULL},
    };

    (void)state;
    install_claude("echo ran");
    assert_run(
        run_host("git init -q . && git -c user.name=a -c user.email=a@example.com commit "
                 "-q --allow-empty -m a && git worktree add -q ../linked && "
                 "mkdir -p .claude ../linked/{.claude,part} ~/.claude/plugins/cache/m/p/1/hooks"),
        0, "");
    write_file("../home/.claude/plugins/cache/m/p/1/hooks/hooks.json", json_spelled(rival));
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        write_file(in_scratch(cases[i][0]), json_spelled(cases[i][1]));
        struct run run = run_host("cd ../linked/part; $AS claude");
        assert_run(run, cases[i][2] ? 125 : 0, cases[i][2] ? "" : "ran\n");
        assert_contains(run.err, cases[i][2] ? cases[i][2] : "writes to");
        unlink(in_scratch(cases[i][0]));
    }
}

static void claude_leaves_nothing_when_killed(void **state)
{
    static const int signals[] = {SIGTERM, SIGKILL};

    (void)state;
    install_claude("$AS exec --daemon --leftovers keep \"$JOB &\" && exec $SELF");
    for (size_t i = 0; i < COUNT_OF(signals); i++) {
        const char *job = unique_sleep(), *self = unique_sleep();

        setenv("JOB", job, true);
        setenv("SELF", self, true);
        pid_t pid = start_argv((const char *const[]){program_path(), "claude", NULL}, -1, -1, -1);
        await_process(self, true);
        await_process(job, true);
        kill(pid, signals[i]);
        assert_int_equal(finish(pid), 128 + signals[i]);
        await_process(self, false);
        await_process(job, false);
        assert_run(run_host("timeout 100 sh -c 'until " NO_DAEMON_FILES "; do sleep .02; done'"), 0,
                   "");
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        CLIENT_TEST(other_fields_stay_and_the_prompt_is_not_waived),
        CLIENT_TEST(what_cannot_be_rewritten_is_blocked),
        CLIENT_TEST(commands_arrive_byte_for_byte),
        CLIENT_TEST(the_directory_carries_over),
        CLIENT_TEST(the_agent_reads_and_stops_its_own_server),
        CLIENT_TEST(file_tools_are_held_to_the_profile),
        CLIENT_TEST(file_tools_see_the_same_tmp),
        CLIENT_TEST(a_workdir_under_tmp_is_the_hosts_own),
        CLIENT_TEST(claude_gets_the_hook_and_a_daemon),
        CLIENT_TEST(settings_that_jobs_can_write_are_not_reloaded),
        CLIENT_TEST(settings_are_protected_where_claude_starts),
        CLIENT_TEST(the_users_arguments_cannot_drop_the_hook),
        CLIENT_TEST(rules_that_stop_matching_are_pointed_out),
        CLIENT_TEST(a_hook_that_could_overrule_ours_needs_consent),
        CLIENT_TEST(every_source_of_settings_is_looked_at),
        CLIENT_TEST(claude_leaves_nothing_when_killed),
    };

    unsetenv("CLAUDE_CONFIG_DIR");
    unsetenv("CLAUDE_CODE_TMPDIR");
    unsetenv("CLAUDE_CODE_SIMPLE");
    unsetenv("CLAUDE_CODE_SAFE_MODE");
    unsetenv("TMPDIR");
    return cmocka_run_group_tests(tests, NULL, NULL);
}
