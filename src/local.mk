include src/cli/local.mk
include src/daemon/local.mk
include src/mcp/local.mk
include src/claude/local.mk
include src/explain/local.mk

bin_PROGRAMS = src/agent-sandbox src/execd-sh
src_agent_sandbox_SOURCES = $(cli_sources)
src_agent_sandbox_LDADD = $(HOST_LIBS) $(EVENT_LIBS)
src_agent_sandbox_LDFLAGS = $(AM_LDFLAGS) $(PROGRAM_LDFLAGS) $(NO_RESOLVER_LDFLAGS)

include src/sh/local.mk
