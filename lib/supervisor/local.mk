helper_PROGRAMS += libexec/agent-sandbox/execd-supervisor libexec/agent-sandbox/execd-shim

libexec_agent_sandbox_execd_supervisor_SOURCES = lib/supervisor/grants.c lib/supervisor/main.c \
	lib/supervisor/supervisor.h lib/supervisor/keepers.c lib/supervisor/loop.c lib/supervisor/amend.c \
	lib/supervisor/files.c \
	lib/supervisor/history.c
libexec_agent_sandbox_execd_supervisor_LDADD = $(HELPER_LIBS)
libexec_agent_sandbox_execd_supervisor_LDFLAGS = $(AM_LDFLAGS) $(PROGRAM_LDFLAGS)

libexec_agent_sandbox_execd_shim_SOURCES = lib/supervisor/shim.c
libexec_agent_sandbox_execd_shim_LDADD = lib/libhelper.la lib/libhost.la
libexec_agent_sandbox_execd_shim_LDFLAGS = $(AM_LDFLAGS) $(PROGRAM_LDFLAGS)
