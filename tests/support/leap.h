/* What the tests and the programs under tests/leaping agree on. */
#ifndef TESTS_LEAP_H
#define TESTS_LEAP_H

#include <signal.h>

#define LEAP_SIGNAL SIGURG

enum {
    LEAP_S = 60
};

#endif
