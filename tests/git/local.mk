git_tests = tests/git/config_test tests/git/files_test tests/git/faults_test \
	tests/git/differential_test
check_PROGRAMS += $(git_tests)
TESTS += $(git_tests)

git_sources = tests/git/helpers.h $(scenario_sources)
tests_git_config_test_SOURCES = tests/git/config_test.c $(git_sources)
tests_git_files_test_SOURCES = tests/git/files_test.c $(git_sources)
tests_git_faults_test_SOURCES = tests/git/faults_test.c $(git_sources)
tests_git_differential_test_SOURCES = tests/git/differential_test.c $(git_sources)
