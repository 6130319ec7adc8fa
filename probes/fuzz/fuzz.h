/* What each fuzz target defines. It aborts when a property fails, and executes nothing. */
#ifndef PROBES_FUZZ_FUZZ_H
#define PROBES_FUZZ_FUZZ_H

#include <stddef.h>
#include <stdint.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

#endif
