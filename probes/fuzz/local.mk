# With the tests, the targets are linked to replay the inputs under seeds/. `make fuzz` builds them
# again under libFuzzer, whose main() takes the place of the archive's.
check_PROGRAMS += probes/fuzz/targets
check_LIBRARIES = probes/fuzz/libreplay.a probes/fuzz/libprogram.a
probes_fuzz_libreplay_a_SOURCES = probes/fuzz/replay.c
probes_fuzz_libprogram_a_SOURCES = $(cli_sources)

probes_fuzz_targets_SOURCES = probes/fuzz/fuzz.h probes/fuzz/interpreter.h probes/fuzz/targets.c \
	probes/fuzz/arithmetic.c probes/fuzz/claude.c probes/fuzz/exchange.c probes/fuzz/frame.c \
	probes/fuzz/git.c probes/fuzz/keys.c probes/fuzz/launch.c probes/fuzz/mcp.c \
	probes/fuzz/objects.c probes/fuzz/pattern.c probes/fuzz/printf.c probes/fuzz/profile.c \
	probes/fuzz/progress.c probes/fuzz/proxy.c probes/fuzz/repository.c probes/fuzz/session.c \
	probes/fuzz/settings.c probes/fuzz/sh.c probes/fuzz/shell.c probes/fuzz/shim.c \
	probes/fuzz/sockets.c probes/fuzz/stored.c probes/fuzz/usage.c probes/fuzz/wire.c \
	probes/fuzz/words.c \
	lib/net/connection.c lib/net/flow.c lib/net/hop.c lib/net/request.c lib/net/tls.c \
	lib/net/upstream.c
probes_fuzz_targets_LDADD = probes/fuzz/libreplay.a probes/fuzz/libprogram.a \
	$(libexec_agent_sandbox_execd_proxy_LDADD) $(EVENT_LIBS)

TESTS += probes/fuzz/replay.sh
EXTRA_DIST += probes/fuzz/replay.sh probes/fuzz/run probes/fuzz/seeds

FUZZ_SECONDS = 600
TARGETS = $(notdir $(wildcard $(srcdir)/probes/fuzz/seeds/*))

.PHONY: fuzz
fuzz:
	@$(srcdir)/probes/fuzz/run $(abs_builddir)/fuzz $(FUZZ_SECONDS) $(TARGETS)
