/* Linked into copies of the programs with --wrap. Each allocation makes a system call that they
 * have no other use for, and fails if `inject` fails that. Another tells it of a crash. */
#include <sched.h>
#include <signal.h>
#include <stdbool.h>
#include <stddef.h>

void *__real_malloc(size_t size);
void *__real_calloc(size_t count, size_t size);
void *__real_realloc(void *memory, size_t size);
void *__real_json_tokener_parse_ex(void *tokener, const char *text, int length);
void *__wrap_malloc(size_t size);
void *__wrap_calloc(size_t count, size_t size);
void *__wrap_realloc(void *memory, size_t size);
void *__wrap_json_tokener_parse_ex(void *tokener, const char *text, int length);

static bool armed; /* neither glibc's start nor the parser of json-c 0.16 bears a failure */

static void tell_of_crash(int number)
{
    sched_get_priority_min(SCHED_OTHER);
    raise(number);
}

__attribute__((constructor)) static void start(void)
{
    struct sigaction action = {.sa_handler = tell_of_crash, .sa_flags = (int)SA_RESETHAND};

#ifndef __SANITIZE_ADDRESS__
    sigaction(SIGSEGV, &action, NULL);
#endif
    sigaction(SIGABRT, &action, NULL);
    armed = true;
}

static bool is_due(void)
{
    return armed && sched_get_priority_max(SCHED_OTHER) < 0;
}

void *__wrap_malloc(size_t size)
{
    return is_due() ? NULL : __real_malloc(size);
}

void *__wrap_calloc(size_t count, size_t size)
{
    return is_due() ? NULL : __real_calloc(count, size);
}

void *__wrap_realloc(void *memory, size_t size)
{
    return is_due() ? NULL : __real_realloc(memory, size);
}

void *__wrap_json_tokener_parse_ex(void *tokener, const char *text, int length)
{
    armed = false;
    void *value = __real_json_tokener_parse_ex(tokener, text, length);
    armed = true;
    return value;
}
