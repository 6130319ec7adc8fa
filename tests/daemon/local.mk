check_LTLIBRARIES += tests/daemon/libfixture.la
tests_daemon_libfixture_la_SOURCES = tests/daemon/fixture.c tests/daemon/fixture.h tests/daemon/routes.h

daemon_tests = tests/daemon/jobs_test tests/daemon/library_test tests/daemon/serve_test \
	tests/daemon/session_test tests/daemon/wire_test
tests_daemon_session_test_LDADD = tests/daemon/libfixture.la $(HELPER_LIBS) $(LDADD) -lpthread
tests_daemon_jobs_test_LDADD = tests/daemon/libfixture.la $(LDADD)
tests_daemon_library_test_LDADD = tests/daemon/libfixture.la $(LDADD)
tests_daemon_serve_test_LDADD = tests/daemon/libfixture.la $(LDADD)
tests_daemon_wire_test_LDADD = tests/daemon/libfixture.la $(LDADD)

check_PROGRAMS += $(daemon_tests)
TESTS += $(daemon_tests) tests/daemon/documented_client.sh
EXTRA_DIST += tests/daemon/documented_client.sh

check_PROGRAMS += tests/daemon/grants_test
TESTS += tests/daemon/grants_test
tests_daemon_grants_test_SOURCES = tests/daemon/grants_test.c $(scenario_sources)
