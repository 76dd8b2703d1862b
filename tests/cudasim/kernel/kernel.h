/* What kernels compiled for the host (C++) and the code that runs them (C) know of each other. */
#ifndef CUDASIM_KERNEL_H
#define CUDASIM_KERNEL_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif
#pragma GCC visibility push(hidden)

enum { SIM_MAX_PARAMETERS = 16, SIM_WARP_SIZE = 32 };

typedef struct {
    unsigned x, y, z;
} sim_dimensions;

typedef struct {
    sim_dimensions thread_index, block_index, block_size, grid_size;
    int lane;
} sim_position;

typedef struct {
    const char *name;
    void (*run_thread)(void *const *parameters);
    int launch_bound; /* threads a block */
    int parameter_count;
    size_t parameter_sizes[SIM_MAX_PARAMETERS];
} sim_kernel;

/* Written by table.awk. */
extern const sim_kernel sim_kernels[]; /* sorted by name */
extern const size_t sim_kernel_count;

/* Of the CUDA thread that is running. */
extern sim_position sim_here;

void sim_run_grid(const sim_kernel *kernel, sim_dimensions grid, sim_dimensions block_size,
                  void *const *parameters);

/* Waits for the whole block, which must wait on the same line of source. */
void sim_barrier(int line);

/* Waits for the lanes in the mask, and returns the value that the source lane passed. */
uint64_t sim_exchange(uint32_t mask, uint64_t value, int source_lane);

#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif

#endif
