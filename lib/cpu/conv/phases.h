/* A data gradient is a few forward convolutions, called its phases. A filter's gradient that is
 * turned has the same ones. Any other job is its own single phase. */
#ifndef LIB_CPU_CONV_PHASES_H
#define LIB_CPU_CONV_PHASES_H

#include "lib/cpu/conv/plan.h"

int64_t phase_count(const conv_job *job);

/* The last three arguments are conv_make_plan's. A phase may have no pixels. */
void plan_phase(const conv_job *job, int64_t index, const conv_format *format, bool prepares,
                conv_plan *plan);

/* A prepared filter is one of these for each phase, each followed by its packed form. */
typedef struct {
    _Alignas(CACHE_LINE) conv_format format;
} packed_header;

typedef struct {
    int64_t next;
    conv_plan plan;
    const char *packed; /* its part of a prepared filter, or NULL */
} phase;

/* Moves a phase, which starts as zeros, on through a job's. */
bool next_phase(const conv_job *job, phase *p);

/* Cycles, by the model that chooses methods. */
double cost_of_phases(const conv_job *job);

/* Whether a data gradient has pixels of x that no phase reaches. */
bool phases_leave_gaps(const conv_job *job);

/* The job for a filter's gradient: turned, if it asks for that or is cheaper so. */
conv_job turned_if_better(const conv_job *job);

#endif
