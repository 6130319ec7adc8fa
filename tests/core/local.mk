core_tests = tests/core/broker_test tests/core/cli_test tests/core/handle_test \
	tests/core/host_test tests/core/library_test tests/core/lifetime_test tests/core/limits_test \
	tests/core/release_test tests/core/spool_test tests/core/terminal_test tests/core/wiring_test
tests_core_handle_test_LDADD = tests/daemon/libfixture.la $(LDADD) -luv
check_PROGRAMS += $(core_tests)
TESTS += $(core_tests)

EXTRA_DIST += tests/core/jobs.h tests/core/release_0_1.h
