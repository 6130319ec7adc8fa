check_PROGRAMS += tests/fault/fault_test tests/fault/host tests/fault/inject $(faulty_programs)
TESTS += tests/fault/run.sh tests/fault/stories.sh
EXTRA_DIST += tests/fault/run.sh tests/fault/stories.sh tests/fault/actors.py

# The programs again, with allocations that can fail.
faulty_programs = tests/faulty/src/agent-sandbox tests/faulty/libexec/agent-sandbox/execd-supervisor \
	tests/faulty/libexec/agent-sandbox/execd-proxy
faulty_link_flags = -Wl,--wrap=malloc,--wrap=calloc,--wrap=realloc,--wrap=json_tokener_parse_ex

tests_fault_host_SOURCES = tests/fault/host.c tests/fault/allocation.c
tests_fault_host_LDADD = $(HOST_LIBS)
tests_fault_host_LDFLAGS = $(AM_LDFLAGS) $(PROGRAM_LDFLAGS) $(faulty_link_flags)

tests_faulty_src_agent_sandbox_SOURCES = $(src_agent_sandbox_SOURCES) tests/fault/allocation.c
tests_faulty_src_agent_sandbox_LDADD = $(src_agent_sandbox_LDADD)
tests_faulty_src_agent_sandbox_LDFLAGS = $(src_agent_sandbox_LDFLAGS) $(faulty_link_flags)

tests_faulty_libexec_agent_sandbox_execd_supervisor_SOURCES = \
	$(libexec_agent_sandbox_execd_supervisor_SOURCES) tests/fault/allocation.c
tests_faulty_libexec_agent_sandbox_execd_supervisor_LDADD = $(HELPER_LIBS)
tests_faulty_libexec_agent_sandbox_execd_supervisor_LDFLAGS = \
	$(libexec_agent_sandbox_execd_supervisor_LDFLAGS) $(faulty_link_flags)

tests_faulty_libexec_agent_sandbox_execd_proxy_SOURCES = \
	$(libexec_agent_sandbox_execd_proxy_SOURCES) tests/fault/allocation.c
tests_faulty_libexec_agent_sandbox_execd_proxy_LDADD = $(libexec_agent_sandbox_execd_proxy_LDADD)
tests_faulty_libexec_agent_sandbox_execd_proxy_LDFLAGS = \
	$(libexec_agent_sandbox_execd_proxy_LDFLAGS) $(faulty_link_flags)

# The others, where those look for them.
faulty_copies = $(addprefix tests/faulty/,src/execd-sh src/execd-bash \
	libexec/agent-sandbox/execd-shim libexec/agent-sandbox/execd-key libexec/agent-sandbox/execd-git)
check_DATA = $(faulty_copies)
CLEANFILES += $(faulty_copies)
$(faulty_copies): tests/faulty/%: %
	$(AM_V_GEN)$(MKDIR_P) $(@D) && cp -Pf $< $@

.PHONY: faults
faults: all tests/fault/inject $(faulty_programs) $(faulty_copies)
	@$(AM_TESTS_ENVIRONMENT) TURNS=$${TURNS:-all} bash $(srcdir)/tests/fault/stories.sh
