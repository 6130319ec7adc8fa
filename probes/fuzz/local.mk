# With the tests, each target is linked to replay the inputs under seeds/. `make fuzz` builds them
# again under libFuzzer, whose main() takes the place of the archive's.
fuzz_targets = probes/fuzz/frame probes/fuzz/mcp probes/fuzz/proxy probes/fuzz/shim \
	probes/fuzz/arithmetic probes/fuzz/pattern probes/fuzz/printf probes/fuzz/profile \
	probes/fuzz/settings probes/fuzz/shell

check_PROGRAMS += $(fuzz_targets)
check_LIBRARIES = probes/fuzz/libreplay.a
probes_fuzz_libreplay_a_SOURCES = probes/fuzz/fuzz.h probes/fuzz/replay.c
FUZZ_LIBS = probes/fuzz/libreplay.a $(HELPER_LIBS)

probes_fuzz_frame_LDADD = $(FUZZ_LIBS)
probes_fuzz_mcp_SOURCES = probes/fuzz/mcp.c src/mcp/catalog.c src/cli/payload.c src/mcp/rpc.c \
	src/mcp/elicit.c src/mcp/outline.c
probes_fuzz_mcp_LDADD = $(FUZZ_LIBS)
probes_fuzz_profile_LDADD = $(FUZZ_LIBS)
probes_fuzz_proxy_LDADD = $(FUZZ_LIBS)
probes_fuzz_shim_LDADD = $(FUZZ_LIBS)
probes_fuzz_settings_LDADD = $(FUZZ_LIBS)
probes_fuzz_arithmetic_LDADD = $(FUZZ_LIBS)
probes_fuzz_pattern_LDADD = $(FUZZ_LIBS)
probes_fuzz_printf_LDADD = $(FUZZ_LIBS)
probes_fuzz_shell_LDADD = $(FUZZ_LIBS)

TESTS += probes/fuzz/replay.sh
EXTRA_DIST += probes/fuzz/interpreter.h probes/fuzz/replay.sh probes/fuzz/run probes/fuzz/seeds

FUZZ_SECONDS = 600
TARGETS = $(notdir $(fuzz_targets))

.PHONY: fuzz
fuzz:
	@$(srcdir)/probes/fuzz/run $(abs_builddir)/fuzz $(FUZZ_SECONDS) $(TARGETS)
