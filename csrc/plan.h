// A plan: kernel calls that Python has chosen and bounds-checked. C walks it and decides nothing.
//
// The output is cut into tiles. Tiles that differ only in where they lie form a region and share
// one list of steps.
#ifndef SIMDPOOL_PLAN_H
#define SIMDPOOL_PLAN_H

#include "registry.h"

enum simdpool_buffer {
  SIMDPOOL_INPUT,
  SIMDPOOL_EXTRA_INPUT,
  SIMDPOOL_OUTPUT,
  SIMDPOOL_EXTRA_OUTPUT,
  SIMDPOOL_SCRATCH,  // each thread has its own
  SIMDPOOL_NO_BUFFER
};

struct simdpool_operand {
  ptrdiff_t buffer;
  ptrdiff_t offset;    // bytes from the tile's start
  ptrdiff_t itemsize;  // bytes that it moves for each element of a loop
};

// A nest of loops, outermost first.
struct simdpool_nest {
  ptrdiff_t depth;
  const struct simdpool_loop* loops;
};

struct simdpool_step {
  const struct simdpool_entry* kernel;
  // The same, or a faster twin that is wrong for NaNs but then raises the invalid-operation flag.
  const struct simdpool_entry* hasty;
  const struct simdpool_params* params;
  union simdpool_args args;
  struct simdpool_nest nest;
  struct simdpool_operand input, output, extra_input, extra_output;
  size_t scratch_end;  // bytes: where an input in scratch ends, so that no load sees stale values
};

struct simdpool_region {
  ptrdiff_t first_tile;
  ptrdiff_t input, output, extra;  // the first tile's positions
  struct simdpool_nest nest;
  ptrdiff_t step_count;
  const struct simdpool_step* steps;
};

struct simdpool_plan {
  ptrdiff_t tile_count;
  ptrdiff_t region_count;
  const struct simdpool_region* regions;
  size_t bytes[SIMDPOOL_NO_BUFFER];    // of each buffer
  size_t itemsizes[SIMDPOOL_SCRATCH];  // bytes, a power of two
  ptrdiff_t most_threads;              // more would cost more than they save
  bool worth_waking;                   // whether the work outlasts waking a sleeping thread
  bool hasty;                          // whether any step has a twin
  ptrdiff_t to_place;                  // inputs that route kernels must find a cell for
  const struct simdpool_plan* earlier;  // if set, it takes the caller's input, and its output is this one's input
};

enum simdpool_status { SIMDPOOL_DONE, SIMDPOOL_UNFIT, SIMDPOOL_NO_MEMORY, SIMDPOOL_BAD_INDEX };

// Returns a simdpool_status. Buffers are unfit, and nothing is written, if one is not aligned to its
// elements or an output overlaps another.
int simdpool_run(const struct simdpool_plan* plan, const void* input, const void* extra_input,
                 void* output, void* extra_output, int threads);

// The same on bare addresses, without extras. Each argument costs a call from Python tens of nanoseconds.
int simdpool_run_at(const struct simdpool_plan* plan, uintptr_t input, uintptr_t output, int threads);

// Whether hasty twins can be trusted here: some emulators never raise the flag.
bool simdpool_flags_nans(void);

#endif
