src_execd_sh_SOURCES = src/sh/confined.c src/sh/jobserver.c src/sh/main.c src/sh/sh.h \
	src/cli/cli.c src/cli/follow.c src/cli/sandbox.c
src_execd_sh_LDADD = $(HELPER_LIBS)
src_execd_sh_LDFLAGS = $(AM_LDFLAGS) $(PROGRAM_LDFLAGS)
