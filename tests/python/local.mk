TESTS += tests/python/module.sh tests/python/pip.sh
EXTRA_DIST += tests/python/module.sh tests/python/pip.sh tests/python/prefix.sh \
	tests/python/conftest.py tests/python/test_concurrency.py tests/python/test_header.py \
	tests/python/test_harness.py tests/python/test_history.py tests/python/test_run.py
EXTRA_DIST += tests/python/test_grants.py
