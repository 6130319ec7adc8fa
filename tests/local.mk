check_LTLIBRARIES = tests/libsupport.la
tests_libsupport_la_SOURCES = tests/support/leap.h tests/support/support.c tests/support/support.h

# The programs again, with a clock that a test can move: see use_leaping_clock.
check_PROGRAMS += tests/leaping/src/agent-sandbox tests/leaping/libexec/agent-sandbox/execd-shim \
	tests/leaping/libexec/agent-sandbox/execd-supervisor
tests_leaping_src_agent_sandbox_SOURCES = $(src_agent_sandbox_SOURCES) tests/support/leap.c
tests_leaping_src_agent_sandbox_LDADD = $(src_agent_sandbox_LDADD)
tests_leaping_src_agent_sandbox_LDFLAGS = $(src_agent_sandbox_LDFLAGS) -Wl,--wrap=clock_gettime
tests_leaping_libexec_agent_sandbox_execd_supervisor_SOURCES = \
	$(libexec_agent_sandbox_execd_supervisor_SOURCES) tests/support/leap.c
tests_leaping_libexec_agent_sandbox_execd_supervisor_LDADD = $(HELPER_LIBS)
tests_leaping_libexec_agent_sandbox_execd_supervisor_LDFLAGS = \
	$(libexec_agent_sandbox_execd_supervisor_LDFLAGS) -Wl,--wrap=clock_gettime
tests_leaping_libexec_agent_sandbox_execd_shim_SOURCES = $(libexec_agent_sandbox_execd_shim_SOURCES)
tests_leaping_libexec_agent_sandbox_execd_shim_LDADD = $(libexec_agent_sandbox_execd_shim_LDADD)
tests_leaping_libexec_agent_sandbox_execd_shim_LDFLAGS = $(libexec_agent_sandbox_execd_shim_LDFLAGS)

# Programs without an _LDADD of their own are tests.
LDADD = tests/libsupport.la $(HELPER_LIBS) $(CMOCKA_LIBS) $(SECCOMP_LIBS) -lpthread

# A test program runs as the caller and, under root, again as an ordinary user. A .sh test runs once.
TEST_EXTENSIONS = .sh
LOG_COMPILER = $(srcdir)/tests/support/as-both-users
SH_LOG_COMPILER = env --default-signal bash
AM_TESTS_ENVIRONMENT = export top_srcdir=$(abs_top_srcdir) top_builddir=$(abs_top_builddir);
EXTRA_DIST += tests/support/as-both-users

# The slowest come first, so that they do not run alone at the end.
include tests/fault/local.mk
include tests/core/local.mk
include tests/shell/local.mk
include tests/confine/local.mk
include tests/git/local.mk
include tests/history/local.mk
include tests/net/local.mk
include tests/daemon/local.mk
include tests/agent/local.mk
include tests/python/local.mk
include tests/ship/local.mk
