cli_sources += src/cli.c src/cli.h src/cli_follow.c src/cli_sandbox.c src/exec.c src/main.c \
	src/output_file.c src/output_file.h

include src/daemon/local.mk
include src/agent/local.mk
include src/explain/local.mk

bin_PROGRAMS = src/agent-sandbox
src_agent_sandbox_SOURCES = $(cli_sources)
src_agent_sandbox_LDADD = $(HOST_LIBS) $(EVENT_LIBS)
src_agent_sandbox_LDFLAGS = $(AM_LDFLAGS) $(PROGRAM_LDFLAGS) $(NO_RESOLVER_LDFLAGS)
