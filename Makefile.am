ACLOCAL_AMFLAGS = -I .aux/m4

AM_CPPFLAGS = -D_GNU_SOURCE -I$(srcdir)/include -I$(srcdir)/lib -I$(srcdir)/src \
	-DHELPER_DIR='"$(helperdir)"' \
	$(CAP_CFLAGS) $(SECCOMP_CFLAGS) $(BSD_CFLAGS) $(JSON_CFLAGS) $(EVENT_CFLAGS)
AM_CFLAGS = -std=c11 -fvisibility=hidden -ffunction-sections -fdata-sections $(WARNING_CFLAGS)
# Every object is position-independent, so libtool need not compile each again for libexecd.a.
AM_LIBTOOLFLAGS = --tag=disable-static
lib_libexecd_la_LIBTOOLFLAGS =
AM_LDFLAGS = -Wl,--gc-sections
DEPENDENCY_LIBS = $(CAP_LIBS) $(BSD_LIBS) $(JSON_LIBS)

# The helpers are built under libexec/, so that one relative path finds them in the build tree and
# under a prefix.
helperdir = $(libexecdir)/agent-sandbox

# Each folder's local.mk adds to these. host_sources make up libexecd. helper_sources run only in
# the helper programs. cli_sources make up agent-sandbox.
host_sources =
helper_sources =
cli_sources =
helper_PROGRAMS =
noinst_PROGRAMS =
check_PROGRAMS =
EXTRA_PROGRAMS =
TESTS =
CLEANFILES =
EXTRA_DIST = bootstrap
dist_doc_DATA = README NEWS

include_HEADERS = include/execd.h
execdincludedir = $(includedir)/execd
execdinclude_HEADERS =

include lib/local.mk
include src/local.mk
include tests/local.mk
include probes/local.mk
include doc/local.mk

lint:
	$(srcdir)/.ci/lint -std=c11 $(DEFS) $(AM_CPPFLAGS)
.PHONY: lint
