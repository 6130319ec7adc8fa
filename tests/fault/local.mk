check_PROGRAMS += tests/fault/fault_test tests/fault/host tests/fault/execd-supervisor \
	tests/fault/execd-shim
TESTS += tests/fault/run.sh
EXTRA_DIST += tests/fault/run.sh

faulty_link_flags = $(AM_LDFLAGS) $(PROGRAM_LDFLAGS) -Wl,--wrap=malloc,--wrap=calloc,--wrap=realloc

tests_fault_host_SOURCES = tests/fault/host.c tests/fault/allocation.c
tests_fault_host_LDADD = $(HOST_LIBS)
tests_fault_host_LDFLAGS = $(faulty_link_flags)

tests_fault_execd_supervisor_SOURCES = $(libexec_agent_sandbox_execd_supervisor_SOURCES) \
	tests/fault/allocation.c
tests_fault_execd_supervisor_LDADD = $(HELPER_LIBS)
tests_fault_execd_supervisor_LDFLAGS = $(faulty_link_flags)

tests_fault_execd_shim_SOURCES = $(libexec_agent_sandbox_execd_shim_SOURCES)
tests_fault_execd_shim_LDADD = $(libexec_agent_sandbox_execd_shim_LDADD)
tests_fault_execd_shim_LDFLAGS = $(libexec_agent_sandbox_execd_shim_LDFLAGS)
