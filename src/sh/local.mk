src_execd_sh_SOURCES = src/sh/agent.c src/sh/confined.c src/sh/jobserver.c src/sh/main.c src/sh/sh.h \
	src/cli/cli.c src/cli/follow.c src/cli/sandbox.c src/launch/requests.c
src_execd_sh_LDADD = $(HELPER_LIBS)
src_execd_sh_LDFLAGS = $(AM_LDFLAGS) $(PROGRAM_LDFLAGS)

# Claude Code takes only a shell with `bash` in its name.
all-local: src/execd-bash
CLEANFILES += src/execd-bash
src/execd-bash: src/execd-sh
	$(AM_V_GEN)ln -sf execd-sh $@

install-exec-local:
	$(MKDIR_P) $(DESTDIR)$(bindir) && ln -sf execd-sh $(DESTDIR)$(bindir)/execd-bash
	$(MKDIR_P) $(DESTDIR)$(man1dir) && ln -sf execd-sh.1 $(DESTDIR)$(man1dir)/execd-bash.1

uninstall-local: uninstall-execd-bash
uninstall-execd-bash:
	rm -f $(DESTDIR)$(bindir)/execd-bash $(DESTDIR)$(man1dir)/execd-bash.1

.PHONY: uninstall-execd-bash
