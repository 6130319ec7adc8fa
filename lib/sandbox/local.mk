host_sources += lib/sandbox/doctor.c lib/sandbox/host.h lib/sandbox/landlock.c \
	lib/sandbox/landlock.h lib/sandbox/sandbox.h lib/sandbox/start.c lib/sandbox/state.h
host_sources += lib/sandbox/capacity.c lib/sandbox/capacity.h lib/sandbox/cgroup.c \
	lib/sandbox/cgroup.h
helper_sources += lib/sandbox/covers.c lib/sandbox/covers.h lib/sandbox/watch.c lib/sandbox/watch.h
helper_sources += lib/sandbox/confine.c lib/sandbox/filter.h lib/sandbox/layout.c \
	lib/sandbox/layout.h lib/sandbox/mounts.c lib/sandbox/mounts.h lib/sandbox/network.c \
	lib/sandbox/sandbox.c lib/sandbox/view.c
host_sources += lib/sandbox/files.c lib/sandbox/files.h lib/sandbox/hardlinks.c \
	lib/sandbox/hardlinks.h lib/sandbox/lasting.c lib/sandbox/lasting.h lib/sandbox/projects.c \
	lib/sandbox/projects.h
helper_sources += lib/sandbox/overlay.c lib/sandbox/overlay.h lib/sandbox/place.c \
	lib/sandbox/place.h lib/sandbox/stores.c lib/sandbox/stores.h

noinst_PROGRAMS += lib/sandbox/make-filters
lib_sandbox_make_filters_SOURCES = lib/sandbox/make_filters.c
lib_sandbox_make_filters_LDADD = $(SECCOMP_LIBS)
nodist_lib_libhelper_la_SOURCES = lib/sandbox/filters.c
CLEANFILES += lib/sandbox/filters.c

lib/sandbox/filters.c: lib/sandbox/make-filters$(EXEEXT)
	$(AM_V_GEN)lib/sandbox/make-filters >$@.new && mv $@.new $@
helper_sources += lib/sandbox/layer.c lib/sandbox/layer.h
helper_sources += lib/sandbox/mark.h
