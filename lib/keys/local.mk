helper_PROGRAMS += libexec/agent-sandbox/execd-git libexec/agent-sandbox/execd-key

libexec_agent_sandbox_execd_git_SOURCES = lib/keys/fail.h lib/keys/git.c
libexec_agent_sandbox_execd_git_LDADD = lib/libhost.la
libexec_agent_sandbox_execd_git_LDFLAGS = $(AM_LDFLAGS) $(PROGRAM_LDFLAGS)

libexec_agent_sandbox_execd_key_SOURCES = lib/keys/fail.h lib/keys/key.c
libexec_agent_sandbox_execd_key_LDADD = lib/libhost.la
libexec_agent_sandbox_execd_key_LDFLAGS = $(AM_LDFLAGS) $(PROGRAM_LDFLAGS)
