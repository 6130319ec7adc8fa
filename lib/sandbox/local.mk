host_sources += lib/sandbox/doctor.c lib/sandbox/host.h lib/sandbox/landlock.c \
	lib/sandbox/landlock.h lib/sandbox/sandbox.h lib/sandbox/start.c lib/sandbox/state.h
helper_sources += lib/sandbox/enter.c lib/sandbox/filter.c lib/sandbox/gitlinks.c \
	lib/sandbox/guard.c lib/sandbox/layout.c lib/sandbox/layout.h lib/sandbox/mounts.c \
	lib/sandbox/mounts.h lib/sandbox/network.c lib/sandbox/remedy.c lib/sandbox/sandbox.c \
	lib/sandbox/stamp.h lib/sandbox/survey.c lib/sandbox/survey.h lib/sandbox/view.c \
	lib/sandbox/watch.c lib/sandbox/watch.h

noinst_PROGRAMS += lib/sandbox/print-filter
lib_sandbox_print_filter_SOURCES = lib/sandbox/print_filter.c
lib_sandbox_print_filter_LDADD = lib/sandbox/filter.lo $(HOST_LIBS)
nodist_lib_libhelper_la_SOURCES = lib/sandbox/filter_common.c
CLEANFILES += lib/sandbox/filter_common.c

lib/sandbox/filter_common.c: lib/sandbox/print-filter$(EXEEXT)
	$(AM_V_GEN)lib/sandbox/print-filter >$@.new && mv $@.new $@
