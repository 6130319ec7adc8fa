#ifndef BASE_CLOCK_H
#define BASE_CLOCK_H

#include <stdint.h>
#include <sys/time.h>
#include <time.h>

#define CLOCK_NEVER UINT64_MAX

static inline uint64_t clock_read_us(clockid_t clock)
{
    struct timespec now;

    clock_gettime(clock, &now);
    return (uint64_t)now.tv_sec * 1000000 + (uint64_t)now.tv_nsec / 1000;
}

/* Deadlines are on this clock, which every process of a sandbox shares. */
static inline uint64_t clock_now_us(void)
{
    return clock_read_us(CLOCK_MONOTONIC);
}

/* CLOCK_NEVER where that is too far off to count. */
static inline uint64_t clock_add_ms(uint64_t time_us, uint64_t ms)
{
    return ms >= (CLOCK_NEVER - time_us) / 1000 ? CLOCK_NEVER : time_us + ms * 1000;
}

static inline uint64_t clock_after_ms(uint64_t ms)
{
    return clock_add_ms(clock_now_us(), ms);
}

static inline uint64_t clock_timeval_us(struct timeval time)
{
    return (uint64_t)time.tv_sec * 1000000 + (uint64_t)time.tv_usec;
}

/* The timeout that makes poll() return no sooner than the deadline. */
static inline int clock_timeout_ms(uint64_t deadline_us)
{
    if (deadline_us == CLOCK_NEVER)
        return -1;
    uint64_t now = clock_now_us();
    uint64_t ms = deadline_us > now ? (deadline_us - now + 999) / 1000 : 0;
    return ms > INT32_MAX ? INT32_MAX : (int)ms;
}

#endif
