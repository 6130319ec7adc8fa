/* Prints rows of the table in doc/performance.md. The Makefile prints its heading. */
#ifndef PROBES_BENCH_TABLE_H
#define PROBES_BENCH_TABLE_H

/* With how many times quicker ours is. */
void table_row(const char *work, const char *through, double our_us, const char *peer,
               double peer_us, const char *target);

/* With how much longer ours takes. */
void table_cost_row(const char *work, const char *through, double our_us, const char *base,
                    double base_us, const char *target);

void table_growth_row(const char *work, const char *through, double our_us, double tenth_us);

#endif
