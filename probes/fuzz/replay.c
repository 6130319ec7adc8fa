/* Stands in for libFuzzer in an ordinary build: feeds each named file to the target. */
#include <fcntl.h>
#include <stdio.h>

#include "base/buffer.h"
#include "fuzz.h"

int main(int argc, char **argv)
{
    for (int i = 1; i < argc; i++) {
        struct buffer input = {0};

        if (buffer_read_file(&input, AT_FDCWD, argv[i], SIZE_MAX) < 0) {
            fprintf(stderr, "cannot read %s\n", argv[i]);
            return 1;
        }
        LLVMFuzzerTestOneInput((const uint8_t *)buffer_string(&input), input.length);
        buffer_free(&input);
    }
    return 0;
}
