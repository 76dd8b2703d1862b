/* A strided data gradient whose images have their channels apart. Every phase would transpose y
 * anew, and store its pixels of x one by one. So it may be better run on copies of a few samples at
 * a time, with their channels last. */
#ifndef LIB_CPU_CONV_TRANSPOSED_H
#define LIB_CPU_CONV_TRANSPOSED_H

#include "lib/cpu/conv/phases.h"

/* If it is, `some` gets the job for those copies, which have no data yet. */
bool is_better_transposed(const conv_job *job, conv_job *some);

mt_status run_transposed(const conv_job *job, conv_job some, mt_status (*run)(const conv_job *));

#endif
