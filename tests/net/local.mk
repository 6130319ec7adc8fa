check_PROGRAMS += tests/net/host_test tests/net/proxy_test
tests_net_host_test_SOURCES = tests/net/host_test.c
tests_net_proxy_test_SOURCES = tests/net/proxy_test.c tests/net/rig.c tests/net/rig.h
TESTS += tests/net/host_test tests/net/proxy_test
TESTS += tests/net/clients.sh tests/net/ssh.sh
EXTRA_DIST += tests/net/clients.sh tests/net/ssh.sh tests/net/socks.py tests/net/web.py tests/net/world.sh
TESTS += tests/net/keys.sh
EXTRA_DIST += tests/net/keys.sh
