/* Seeded choices, and the dtypes by their definitions. None of it shares code with the library. */
#ifndef TESTS_SUPPORT_NUMBERS_H
#define TESTS_SUPPORT_NUMBERS_H

#include "tests/support/harness.h"

/* The same sequence in every run. */
uint64_t random_word(void);
int64_t random_in(int64_t low, int64_t high); /* both included */
#define ONE_OF(array) ((array)[random_in(0, COUNT(array) - 1)])

extern const mt_dtype all_dtypes[13], float_dtypes[4];

bool is_float(mt_dtype dtype);

/* The largest relative error of one rounding. */
double unit_roundoff(mt_dtype dtype);

/* The dtype's nearest value, ties to even; for integers, truncated and saturated. */
double rounded_to(mt_dtype dtype, double value);

/* The same, but an integer wraps. */
double wrapped_to(mt_dtype dtype, double value);

double get_value(mt_dtype dtype, const void *data, int64_t index);

/* The dtype must be able to hold the value exactly. */
void set_value(mt_dtype dtype, void *data, int64_t index, double value);

/* Within ±2 for floats, and ±1000 or the dtype's range for integers. */
double random_value(mt_dtype dtype);

#endif
