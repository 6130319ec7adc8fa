#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "client.h"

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

static void assert_blocked(struct run run, const char *reason)
{
    assert_run(run, 2, "");
    assert_contains(run.err, reason);
}

static const char *our_shell(void)
{
    return format("%.*s/execd-bash", (int)(strrchr(program_path(), '/') - program_path()),
                  program_path());
}

/* The hook, under a Claude Code that started with one shell and has another in its settings. */
static struct run hook_under(const char *at_start, const char *now, const char *options)
{
    write_file("../payload", json_spelled("{`tool_name`:`Bash`,`tool_input`:{`command`:`ls`}}"));
    return run_host(format("CLAUDE_CODE_SHELL=%s bash -c 'CLAUDE_PID=$$ CLAUDE_CODE_SHELL=%s "
                           "\"$AS\" hook %s; exit' <../payload",
                           at_start, now, options));
}

static void a_command_passes_only_on_its_way_to_our_shell(void **state)
{
    const char *ours = our_shell();

    (void)state;
    assert_run(hook_under(ours, ours, ""), 0, "");
    struct json_object *reply = json_parsed(hook_under(ours, ours, "--auto-allow").out);
    assert_string_equal(text_at(reply, "/hookSpecificOutput/permissionDecision"), "allow");
    assert_false(has_member(reply, "/hookSpecificOutput/updatedInput"));
    assert_blocked(hook("Bash", "`command`:`ls`"), format("CLAUDE_CODE_SHELL=%s", ours));
    assert_blocked(hook_under("/bin/bash", ours, "--auto-allow"), "start Claude Code again");
    assert_blocked(hook_under(ours, "", ""), "out of Claude Code's settings");
    assert_blocked(hook_under("/gone/execd-bash", "/gone/execd-bash", ""), "outside the sandbox");
    RUN("ln", "-s", "/bin/bash", "execd-bash");
    assert_blocked(hook_under("$PWD/execd-bash", "$PWD/execd-bash", ""), "outside the sandbox");
    assert_blocked(hook_under(ours, ours, "--auto-allow >/dev/full"), "cannot write");
}

static void what_the_hook_cannot_judge_is_blocked(void **state)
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
    assert_blocked(run_host("\"$AS\" hook --what <../payload"), "--auto-allow");
}

/* A line of the shape that Claude Code gives its shell. `before` is its session's environment. */
static struct run as_claude(const char *before, const char *command)
{
    const char *quoted = "'";

    for (const char *at = command; *at; at++)
        quoted = *at == '\'' ? format("%s'\"'\"'", quoted) : format("%s%c", quoted, *at);
    unlink("../cwd");
    return RUN(our_shell(), "-c", "-l",
               format("%sshopt -u extglob 2>/dev/null || true && eval %s' < /dev/null && pwd -P >| "
                      "'%s/cwd'",
                      before, quoted, scratch_root()));
}

static void the_shell_runs_the_models_command_as_a_job(void **state)
{
    static const char *const lines[] = {
        "cat <<E\n$((1+1)) 'a' \"b\" \\\nE",
        "printf '%s\\n' 'a\r\tb' $'\\''; exit 7",
        "echo 'x\n: && eval y < /dev/null && pwd -P >| z'",
    };

    (void)state;
    assert_run(as_claude("", "touch ran"), 125, "");
    assert_null(read_file("ran"));
    DAEMON_START(NULL);
    for (size_t i = 0; i < COUNT_OF(lines); i++) {
        struct run plain = RUN("bash", "-c", lines[i]);

        assert_run(as_claude("", lines[i]), plain.status, plain.out);
    }
    assert_run(as_claude("source /gone 2>/dev/null || true && export A=1\n: && ", "echo $A"), 0,
               "1\n");
    assert_run(as_claude("", "mkdir 'a $b'; cd a*"), 0, "");
    assert_string_equal(read_file("../cwd"), format("%s/work/a $b\n", scratch_root()));
    assert_int_equal(as_claude("", "touch ../escaped").status, 1);
    assert_int_equal(RUN(our_shell(), "-c", "touch ../escaped").status, 1);
    assert_null(read_file("../escaped"));
}

static void only_plain_requests_reach_the_daemon(void **state)
{
    static const char *const confined[] = {
        "agent-sandbox jobs; :",  "agent-sandbox jobs $x",         "A=b agent-sandbox jobs",
        "agent-sandbox sessions", "agent-sandbox jobs --socket=x", "agent-sandbox grant --list",
    };
    const char *sleeper = unique_sleep();

    (void)state;
    DAEMON_START("--env",
                 format("PATH=%.*s:/usr/bin:/bin",
                        (int)(strrchr(program_path(), '/') - program_path()), program_path()));
    assert_contains(as_claude("", format("%s &", sleeper)).err, "agent-sandbox logs ");
    assert_contains(as_claude("export A=1\n: && ", "agent-sandbox jobs").out,
                    format("  %s &\n", sleeper));
    for (size_t i = 0; i < COUNT_OF(confined); i++) {
        struct run run = as_claude("", confined[i]);

        assert_string_equal(run.out, "");
        assert_true(*run.err);
    }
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
    assert_blocked(hook("Grep", "`pattern`:`s`,`path`:` .env`"), "white space");
    assert_blocked(on_file("Write", "/tmp/a"), "may not write");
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
    RUN("mkdir", "../bin");
    write_file("../bin/claude", format("#!/bin/bash\n%s\n", script));
    RUN("chmod", "+x", "../bin/claude");
    setenv("PATH", format("%s/bin:%s", scratch_root(), getenv("PATH")), true);
    setenv("AS", program_path(), true);
    use_own_runtime_directory();
}

static void claude_gets_our_shell_and_the_hook(void **state)
{
    static const char *const modes[] = {"--isolation=namespaces", "--isolation=landlock"};

    (void)state;
    install_claude("cp \"$2\" settings; echo \"$1 ${*:3}\"; $CLAUDE_CODE_SHELL -c 'echo $PAGER $A';"
                   "CLAUDE_PID=$$ $AS hook <payload && exit 9");
    write_file("payload", json_spelled("{`tool_name`:`Bash`,`tool_input`:{`command`:`ls`}}"));
    for (size_t i = 0; i < COUNT_OF(modes); i++) {
        struct run run = SANDBOX("claude", modes[i], "--env", "A=b", "--", "-p", "hi");

        assert_run(run, 9, "--settings -p hi\ncat b\n");
        assert_int_equal(strstr(run.err, "not confined") != NULL, i);
    }
    struct json_object *settings = json_parsed(read_file("settings"));
    assert_string_equal(text_at(settings, "/env/CLAUDE_CODE_SHELL"), our_shell());
    assert_string_equal(text_at(settings, "/env/CLAUDE_CODE_SHELL_PREFIX"), "");
    assert_contains(text_at(settings, "/hooks/PreToolUse/0/matcher"), "Bash|Monitor|Read|Write");
    assert_contains(text_at(settings, "/hooks/PreToolUse/0/hooks/0/command"), " hook || exit 2");
    struct json_object *entry =
        json_parsed(run_host(text_at(settings, "/hooks/SessionStart/0/hooks/0/command")).out);
    assert_contains(text_at(entry, "/hookSpecificOutput/additionalContext"), in_scratch("work"));
    assert_contains(text_at(entry, "/systemMessage"), in_scratch("work"));
}

static void its_file_tools_are_kept_from_what_is_its_own(void **state)
{
    (void)state;
    install_claude(json_spelled(
        "try() { $AS hook <<<'{`tool_name`:`'$1'`,`tool_input`:{`file_path`:`'$2'`,`path`:`'$2'`}}'"
        "; echo -n $?; }; ln -s ~/.claude/.credentials.json link;"
        "for p in ~/.claude/.credentials.json link ~/.claude.json /proc/self/environ ~/secret; do "
        "try Read $p; done; try Grep ~; echo; for p in ~/.cache/a .mcp.json a/.git/config; do "
        "try Write $p; done; echo; try Read /etc/passwd; for p in /tmp/a a ~/.claude/plans/a "
        ".claude/worktrees/w/a; do try Write $p; done"));
    assert_run(SANDBOX("claude"), 0, "222222\n222\n00000");
}

static void deny_rules_hold_for_any_program(void **state)
{
    (void)state;
    install_claude("$CLAUDE_CODE_SHELL -c 'for f in .env a/.env keys/k a/b.pem a/ok.pem a/flag "
                   "given spared lock; do cat $f; done; echo x >lock || echo fixed'");
    assert_run(run_host("mkdir .claude a keys ~/.claude; for f in .env a/.env keys/k a/b.pem "
                        "a/ok.pem a/flag given spared lock; do echo $f >$f; done"),
               0, "");
    write_file("../home/.claude/settings.json",
               json_spelled("{`permissions`:{`deny`:[`Read(.env)`,7,`Read(`,`Read(//**)`]}}"));
    write_file(".claude/settings.json",
               json_spelled("{`permissions`:{`deny`:[`Read(/keys/**)`,`Read(**/*.pem)`,"
                            "`Read(!ok.pem)`,`Edit(./lock)`,`Read(spared)`,`Bash(cat:*)`]}}"));
    struct run run = SANDBOX("claude", "--read", "spared", "--", "--disallowedTools", "Edit",
                             "Grep,Read(a/f?ag)", "--settings",
                             json_spelled("{`permissions`:{`deny`:[`Read(/given)`]}}"));
    assert_run(run, 0, "a/ok.pem\nspared\nlock\nfixed\n");
    assert_contains(run.err, "\"Read(//**)\" takes in too much");

    write_file("../bin/claude",
               "#!/bin/bash\n$CLAUDE_CODE_SHELL -c 'chmod 700 a; cat a/b.pem || echo denied'\n");
    write_file(".claude/settings.json",
               json_spelled("{`permissions`:{`deny`:[`Read(**/*.pem)`]}}"));
    assert_run(run_host("chmod 0 a; \"$AS\" claude; chmod 700 a"), 0, "denied\n");
    run = run_host(
        "chmod 300 a; \"$AS\" claude --allow a; chmod 300 .; \"$AS\" claude; chmod 700 . a");
    assert_null(strstr(run.out, "b.pem"));
}

static void its_directories_and_variables_reach_commands(void **state)
{
    (void)state;
    install_claude("$CLAUDE_CODE_SHELL -c 'echo $A $B $C [$ANTHROPIC_API_KEY$HTTPS_PROXY$AWS_X];"
                   "touch ../{one,two,three,four}/x; ls ../*/x'");
    assert_run(run_host("mkdir .claude ~/.claude ../{one,two,three,four}"), 0, "");
    write_file("../home/.claude.json", json_spelled("{`env`:{`A`:1,`B`:`low`}}"));
    write_file("../home/.claude/settings.json",
               json_spelled("{`env`:{`B`:`b`,`C`:`low`,`ANTHROPIC_API_KEY`:`mock`,`AWS_X`:`mock`,"
                            "`CLAUDE_CODE_USE_BEDROCK`:`1`,`HTTPS_PROXY`:`mock`},"
                            "`permissions`:{`additionalDirectories`:[`../three`,`~/gone`]}}"));
    write_file(".claude/settings.json",
               json_spelled("{`permissions`:{`additionalDirectories`:[`../four`]}}"));
    struct run run = SANDBOX("claude", "--env", "C=c", "--", "--add-dir", "../one", "../two", "-p");
    assert_run(run, 0, "1 b c [http://127.0.0.1:3128]\n../one/x\n../three/x\n../two/x\n");
    assert_contains(run.err, "additionalDirectories are not granted");
}

static void it_finds_what_the_users_settings_name(void **state)
{
    (void)state;
    install_claude("cd; cat .claude/settings.json .claude/skills/s/SKILL.md 'my bin/guard.py' "
                   "../CLAUDE.md mcp.json >/dev/null && ! ls -d log theirs.sh secret 2>&1 | grep "
                   "-v No.such && cd - >/dev/null && "
                   "touch .claude/worktrees/a && ! touch .claude/a");
    assert_run(run_host("mkdir .claude; cd; mkdir -p .claude/skills dot/s 'my bin'; touch "
                        "dot/{settings.json,s/SKILL.md} 'my bin/guard.py' ../CLAUDE.md mcp.json "
                        "log theirs.sh secret; ln -s ../dot/settings.json .claude; "
                        "ln -s ~/dot/s .claude/skills; ln -s ~/secret .claude/planted"),
               0, "");
    write_file("../home/dot/settings.json",
               json_spelled("{`hooks`:{`Stop`:[{`hooks`:[{`command`:"
                            "`python3 \\`$HOME/my bin/guard.py\\` >>~/log`}]}]}}"));
    write_file(".claude/settings.json", json_spelled("{`statusLine`:{`command`:`~/theirs.sh`}}"));
    assert_run(SANDBOX("claude", "--", "--mcp-config", "../home/mcp.json"), 0, "");
}

static void settings_that_jobs_can_write_are_not_reloaded(void **state)
{
    (void)state;
    install_claude("cat \"$2\"");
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
    assert_contains(SANDBOX("claude", "--", "--bg").err, "would outlive its sandbox");
    assert_contains(SANDBOX("claude", "--", "--bare").err,
                    "--bare makes Claude Code skip the hook");
    setenv("PATH", "/nowhere", true);
    assert_run(SANDBOX("claude"), 127, "");
    setenv("PATH", "/usr/bin:/bin", true);
}

static void every_source_of_settings_is_looked_at(void **state)
{
    static const char hookless[] = "{`env`:{`CLAUDE_CODE_SIMPLE`:`1`}}";
    static const char *const cases[][3] = {
        {"work/.claude/settings.local.json", hookless, "work/.claude/settings.local.json makes"},
        {"linked/.claude/settings.local.json", hookless,
         "linked/.claude/settings.local.json makes"},
        {"home/.claude/settings.json", hookless, "CLAUDE_CODE_SIMPLE in"},
        {"home/.claude.json", hookless, "home/.claude.json makes"},
        {"home/.claude/remote-settings.json", "{`env`:{`CLAUDE_CODE_SHELL`:`zsh`}}", "execd-sh"},
        {"home/.claude/remote-settings.json", "{`allowManagedHooksOnly`:true}", "skip the hook"},
        {"home/.claude/remote-settings.json", "{`strictPluginOnlyCustomization`:[`hooks`]}",
         "skip the hook"},
        {"home/.claude/remote-settings.json",
         "{`strictPluginOnlyCustomization`:[`mcp`],`disableAllHooks`:false}", NULL},
    };

    (void)state;
    install_claude("echo ran");
    assert_run(run_host("git init -q . && git -c user.name=a -c user.email=a@example.com commit "
                        "-q --allow-empty -m a && git worktree add -q ../linked && "
                        "mkdir -p .claude ../linked/{.claude,part} ~/.claude"),
               0, "");
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        write_file(in_scratch(cases[i][0]), json_spelled(cases[i][1]));
        struct run run = run_host("cd ../linked/part; $AS claude");
        assert_run(run, cases[i][2] ? 125 : 0, cases[i][2] ? "" : "ran\n");
        assert_contains(run.err, cases[i][2] ? cases[i][2] : "writes to");
        unlink(in_scratch(cases[i][0]));
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        CLIENT_TEST(a_command_passes_only_on_its_way_to_our_shell),
        CLIENT_TEST(what_the_hook_cannot_judge_is_blocked),
        CLIENT_TEST(the_shell_runs_the_models_command_as_a_job),
        CLIENT_TEST(only_plain_requests_reach_the_daemon),
        CLIENT_TEST(file_tools_are_held_to_the_profile),
        CLIENT_TEST(a_workdir_under_tmp_is_the_hosts_own),
        CLIENT_TEST(claude_gets_our_shell_and_the_hook),
        CLIENT_TEST(its_file_tools_are_kept_from_what_is_its_own),
        CLIENT_TEST(deny_rules_hold_for_any_program),
        CLIENT_TEST(its_directories_and_variables_reach_commands),
        CLIENT_TEST(it_finds_what_the_users_settings_name),
        CLIENT_TEST(settings_that_jobs_can_write_are_not_reloaded),
        CLIENT_TEST(settings_are_protected_where_claude_starts),
        CLIENT_TEST(the_users_arguments_cannot_drop_the_hook),
        CLIENT_TEST(every_source_of_settings_is_looked_at),
    };

    unsetenv("CLAUDE_CONFIG_DIR");
    unsetenv("CLAUDE_CODE_TMPDIR");
    unsetenv("CLAUDE_CODE_SIMPLE");
    unsetenv("CLAUDE_CODE_SAFE_MODE");
    unsetenv("TMPDIR");
    return cmocka_run_group_tests(tests, NULL, NULL);
}
