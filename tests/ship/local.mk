TESTS += tests/ship/install.sh
EXTRA_DIST += tests/ship/install.sh tests/ship/check-installed
