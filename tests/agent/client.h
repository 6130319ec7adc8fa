/* A bare MCP client. JSON is written with ` in place of ", and what is returned lasts until the
 * test ends. */
#ifndef TESTS_AGENT_CLIENT_H
#define TESTS_AGENT_CLIENT_H

#include "../support/support.h"
#include "base/json.h"

#define CLIENT_TEST(test) cmocka_unit_test_setup_teardown(test, scratch_setup, client_teardown)
int client_teardown(void **state);

char *json_spelled(const char *text);
struct json_object *json_parsed(const char *text);

/* Follows a JSON pointer, and fails the test if nothing is there. */
struct json_object *at(struct json_object *object, const char *pointer);
const char *text_at(struct json_object *object, const char *pointer);
int64_t number_at(struct json_object *object, const char *pointer);
bool has_member(struct json_object *object, const char *pointer);

/* Starts `agent-sandbox mcp` with these options. */
pid_t client_start(const char *const *options);
#define CLIENT_START(...) client_start((const char *const[]){__VA_ARGS__, NULL})

/* Ends its input, and returns its status. */
int client_finish(void);

void client_say(const char *line);
struct json_object *client_receive(void);
struct json_object *client_ask(const char *line);

void client_send_call(int id, const char *tool, const char *arguments);

/* Returns the result, and the structuredContent of one that must be no error. */
struct json_object *client_call(const char *tool, const char *arguments);
struct json_object *client_use(const char *tool, const char *arguments);
struct json_object *client_run(const char *command);

/* Has daemons keep their files in SCRATCH/run. */
void use_own_runtime_directory(void);

/* Starts a daemon with these options for the rest of the test, and sets its variable. */
void daemon_start(const char *const *options);
#define DAEMON_START(...) daemon_start((const char *const[]){__VA_ARGS__, NULL})

/* A `sleep` command that no other test runs, and waits until it is running or is not. */
const char *unique_sleep(void);
void await_process(const char *text, bool exists);

#endif
