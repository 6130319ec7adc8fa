/* Run by the build: prints the definition of filter_common. */
#include <stdio.h>
#include <stdlib.h>

#include "sandbox/state.h"

int main(void)
{
    struct sock_fprog program;
    int rc = filter_compile_common(&program);

    if (rc < 0) {
        fprintf(stderr, "cannot compile the seccomp filter: %s\n", strerror(-rc));
        return EXIT_FAILURE;
    }
    puts("#include \"sandbox/state.h\"\n\nstatic struct sock_filter code[] = {");
    for (const struct sock_filter *step = program.filter; step < program.filter + program.len;
         step++)
        printf("    {%#x, %u, %u, %#x},\n", step->code, step->jt, step->jf, step->k);
    puts("};\n\nconst struct sock_fprog filter_common = {COUNT_OF(code), code};");
    free(program.filter);
    return fflush(stdout) == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}
