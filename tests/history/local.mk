history_tests = tests/history/undo_test tests/history/faults_test tests/history/property_test
check_PROGRAMS += $(history_tests)
TESTS += $(history_tests)

history_sources = tests/history/helpers.h $(git_sources)
tests_history_undo_test_SOURCES = tests/history/undo_test.c $(history_sources)
tests_history_faults_test_SOURCES = tests/history/faults_test.c $(history_sources)
tests_history_property_test_SOURCES = tests/history/property_test.c $(history_sources)
