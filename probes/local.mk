include probes/agent/local.mk
include probes/fuzz/local.mk
include probes/kernels/local.mk
include probes/work/local.mk

# Built with the tests, so that they keep compiling, but run only on request.
check_PROGRAMS += probes/bench/bench probes/bench/floor probes/soak probes/daemon_load
bench_sources = probes/bench/routes.c probes/bench/routes.h probes/bench/table.c probes/bench/table.h
probes_bench_bench_SOURCES = probes/bench/bench.c $(bench_sources)
probes_bench_bench_LDADD = $(HELPER_LIBS)
probes_bench_floor_LDADD = $(HELPER_LIBS)
probes_bench_floor_LDFLAGS = $(AM_LDFLAGS) $(PROGRAM_LDFLAGS)
probes_soak_LDADD = $(HELPER_LIBS)
probes_daemon_load_LDADD = $(HOST_LIBS)
EXTRA_DIST += probes/in-scratch

IN_SCRATCH = $(srcdir)/probes/in-scratch

# PREVIOUS may name the agent-sandbox of another release, which one-shot is then compared with.
SECTIONS = empty pipeline one-shot callers bulk launches timeouts wide idle sessions tasks
BENCH_ENV = FURNISH=$(abs_srcdir)/probes/bench/furnish PREVIOUS='$(PREVIOUS)' \
	FLOOR=$(abs_builddir)/probes/bench/floor
BENCH = $(abs_builddir)/probes/bench/bench $(abs_builddir)/src/agent-sandbox
bench-executor: all probes/bench/bench probes/bench/floor
	@$(IN_SCRATCH) $(BENCH_ENV) $(BENCH) $(SECTIONS)
EXTRA_DIST += probes/bench/furnish

# Other sandboxes, from npm. They run in a network that has only a loopback. Codex's own program is
# timed, without the script that starts it.
PEERS = $(abs_builddir)/probes/peers
bench-peers: all probes/bench/bench
	@[ -x $(PEERS)/node_modules/.bin/srt ] || npm install --prefix $(PEERS) --no-audit --no-fund \
		--ignore-scripts @openai/codex@0.177.4 @anthropic-ai/sandbox-runtime@0.0.78 >&2
	@codex=`echo $(PEERS)/node_modules/@openai/codex-linux-*/vendor/*`; \
	$(IN_SCRATCH) $(BENCH_ENV) CODEX="$$codex/bin/codex" SRT=$(PEERS)/node_modules/.bin/srt \
		PATH="/usr/bin:/bin:$$codex/codex-path" bwrap --dev-bind / / --unshare-net $(BENCH) peers

# ROWS picks those whose titles hold one of these words.
bench-shell: all
	@$(IN_SCRATCH) python3 $(abs_srcdir)/probes/shell_bench.py $(abs_builddir)/src/agent-sandbox \
		$(abs_srcdir) $(ROWS)
EXTRA_DIST += probes/shell_bench.py

check_PROGRAMS += probes/bench/features
probes_bench_features_SOURCES = probes/bench/features.c $(bench_sources)
probes_bench_features_LDADD = $(HELPER_LIBS)
EXTRA_DIST += probes/bench/python.py

# FILES is the usual size of a checkout, which sets that of .claude and of the stores.
FILES = 10000
ROUNDS = 3
PYTHON_PROBE = env LD_LIBRARY_PATH=$(abs_builddir)/lib/.libs PYTHONPATH=$(abs_srcdir)/lib/python \
	python3 -B $(abs_srcdir)/probes/bench/python.py
bench-features: all probes/bench/features
	@$(IN_SCRATCH) $(BENCH_ENV) EXECD_SH=$(abs_builddir)/src/execd-sh PYTHON_PROBE='$(PYTHON_PROBE)' \
		$(abs_builddir)/probes/bench/features $(abs_builddir)/src/agent-sandbox $(FILES) $(ROUNDS)

check_PROGRAMS += probes/proxy_load
probes_proxy_load_SOURCES = probes/proxy_load.c $(bench_sources)
probes_proxy_load_LDADD = $(HELPER_LIBS) -lpthread

bench-proxy: all probes/proxy_load
	@$(IN_SCRATCH) $(abs_builddir)/probes/proxy_load

bench-limits: all
	@$(IN_SCRATCH) python3 $(abs_srcdir)/probes/overshoot.py $(abs_builddir)/src/agent-sandbox
EXTRA_DIST += probes/overshoot.py

# JOBS is "AT_ONCE IN_A_ROW".
daemon-load: all probes/daemon_load
	@$(IN_SCRATCH) $(abs_builddir)/probes/daemon_load $(abs_builddir)/src/agent-sandbox $(JOBS)

bench: all probes/bench/bench probes/bench/features probes/bench/floor probes/proxy_load
	@echo '| Work | Through | Time | Against | Time | Ratio | Target |'
	@echo '| --- | --- | --- | --- | --- | --- | --- |'
	@for part in executor peers shell proxy features; do \
		$(MAKE) $(AM_MAKEFLAGS) -s bench-$$part || exit; done

# JOBS is "COUNT [THREADS [SEED]]"; the count is 1000000 without it.
soak: all probes/soak
	@$(IN_SCRATCH) $(abs_builddir)/probes/soak $(JOBS)

.PHONY: bench bench-executor bench-peers bench-shell bench-proxy bench-features bench-limits daemon-load soak
