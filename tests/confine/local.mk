confine_tests = tests/confine/workspace_test tests/confine/profile_test \
	tests/confine/commands_test tests/confine/hosts_test tests/confine/lasting_test
check_PROGRAMS += $(confine_tests)
TESTS += $(confine_tests)

check_PROGRAMS += tests/confine/environment_test tests/confine/shape_test
TESTS += tests/confine/environment_test tests/confine/shape_test
check_PROGRAMS += tests/confine/explain_test tests/confine/pid_files_test
TESTS += tests/confine/explain_test tests/confine/pid_files_test
tests_confine_pid_files_test_SOURCES = tests/confine/pid_files_test.c $(scenario_sources)
tests_confine_explain_test_SOURCES = tests/confine/explain_test.c $(scenario_sources)
tests_confine_shape_test_SOURCES = tests/confine/shape_test.c $(scenario_sources)
tests_confine_environment_test_SOURCES = tests/confine/environment_test.c $(scenario_sources)

scenario_sources = tests/confine/scenario.c tests/confine/scenario.h
tests_confine_workspace_test_SOURCES = tests/confine/workspace_test.c $(scenario_sources)
tests_confine_profile_test_SOURCES = tests/confine/profile_test.c $(scenario_sources)
tests_confine_commands_test_SOURCES = tests/confine/commands_test.c $(scenario_sources)
tests_confine_hosts_test_SOURCES = tests/confine/hosts_test.c $(scenario_sources)
tests_confine_lasting_test_SOURCES = tests/confine/lasting_test.c

tool_tests = tests/confine/tools_test tests/confine/settings_test
check_PROGRAMS += $(tool_tests)
TESTS += $(tool_tests)
tests_confine_tools_test_SOURCES = tests/confine/tools_test.c $(scenario_sources)
tests_confine_settings_test_SOURCES = tests/confine/settings_test.c $(scenario_sources)

check_PROGRAMS += tests/confine/limits_test
TESTS += tests/confine/limits_test
tests_confine_limits_test_SOURCES = tests/confine/limits_test.c $(scenario_sources)

check_PROGRAMS += tests/confine/ephemeral_test
TESTS += tests/confine/ephemeral_test
tests_confine_ephemeral_test_SOURCES = tests/confine/ephemeral_test.c $(scenario_sources)

check_PROGRAMS += tests/confine/nono_test
TESTS += tests/confine/nono_test
tests_confine_nono_test_SOURCES = tests/confine/nono_test.c $(scenario_sources)
