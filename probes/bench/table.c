#include "table.h"

#include <stdio.h>

static void print_time(double us)
{
    if (us < 10000)
        printf(" %.0f µs |", us);
    else
        printf(" %.*f ms |", us < 100000, us / 1000);
}

static void start_row(const char *work, const char *through, double our_us, const char *peer,
                      double peer_us)
{
    printf("| %s | %s |", work, through);
    print_time(our_us);
    printf(" %s |", peer);
    print_time(peer_us);
}

void table_row(const char *work, const char *through, double our_us, const char *peer,
               double peer_us, const char *target)
{
    start_row(work, through, our_us, peer, peer_us);
    printf(" %.2fx | %s |\n", peer_us / our_us, target);
}

void table_cost_row(const char *work, const char *through, double our_us, const char *base,
                    double base_us, const char *target)
{
    start_row(work, through, our_us, base, base_us);
    printf(" %+.2f ms | %s |\n", (our_us - base_us) / 1000, target);
}

void table_growth_row(const char *work, const char *through, double our_us, double tenth_us)
{
    start_row(work, through, our_us, "a tenth of that", tenth_us);
    printf(" grows %.1fx | 10x |\n", our_us / tenth_us);
}
