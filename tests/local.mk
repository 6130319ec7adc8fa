check_LTLIBRARIES = tests/libsupport.la
tests_libsupport_la_SOURCES = tests/support/support.c tests/support/support.h

# Programs without an _LDADD of their own are tests.
LDADD = tests/libsupport.la $(HELPER_LIBS) $(CMOCKA_LIBS) $(SECCOMP_LIBS) -lpthread

# A test program runs as the caller and, under root, again as an ordinary user. A .sh test runs once.
TEST_EXTENSIONS = .sh
LOG_COMPILER = $(srcdir)/tests/support/as-both-users
SH_LOG_COMPILER = env --default-signal bash
AM_TESTS_ENVIRONMENT = export top_srcdir=$(abs_top_srcdir) top_builddir=$(abs_top_builddir);
EXTRA_DIST += tests/support/as-both-users

include tests/core/local.mk
include tests/shell/local.mk
include tests/confine/local.mk
include tests/net/local.mk
include tests/daemon/local.mk
include tests/agent/local.mk
include tests/ship/local.mk
include tests/fault/local.mk
