shell_tests = tests/shell/check_test tests/shell/input_test tests/shell/limits_test \
	tests/shell/groups_test tests/shell/refusal_test tests/shell/drop_in_test
shell_scripts = tests/shell/cases.sh tests/shell/generated.sh tests/shell/locale.sh \
	tests/shell/real_scripts.sh

check_PROGRAMS += $(shell_tests)
TESTS += $(shell_tests) $(shell_scripts)
EXTRA_DIST += $(shell_scripts) tests/shell/cases tests/shell/compare.py tests/shell/generate.py \
	tests/shell/topics.py
