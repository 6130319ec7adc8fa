agent_tests = tests/agent/hook_test tests/agent/mcp_protocol_test tests/agent/mcp_tools_test \
	tests/agent/routes_test
agent_client = tests/agent/client.c tests/agent/client.h
check_PROGRAMS += $(agent_tests)
TESTS += $(agent_tests)
tests_agent_hook_test_SOURCES = tests/agent/hook_test.c $(agent_client)
tests_agent_mcp_protocol_test_SOURCES = tests/agent/mcp_protocol_test.c $(agent_client)
tests_agent_routes_test_SOURCES = tests/agent/routes_test.c $(agent_client)
tests_agent_mcp_tools_test_SOURCES = tests/agent/mcp_tools_test.c $(agent_client)
check_PROGRAMS += tests/agent/launch_test
TESTS += tests/agent/launch_test
tests_agent_launch_test_SOURCES = tests/agent/launch_test.c $(agent_client)
check_PROGRAMS += tests/agent/mcp_access_test
TESTS += tests/agent/mcp_access_test
tests_agent_mcp_access_test_SOURCES = tests/agent/mcp_access_test.c $(agent_client)
