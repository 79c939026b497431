#include "plan.h"

#include <stdatomic.h>
#include <stdlib.h>

#include "threads.h"

// ---- The invalid-operation flag: how a hasty kernel tells that it met a NaN -----------------

#if defined(__x86_64__)
#include <xmmintrin.h>

static bool swap_invalid_flag(bool raise) {
  const unsigned status = _mm_getcsr();
  const bool raised = status & _MM_EXCEPT_INVALID;
  if (raised != raise) _mm_setcsr(status ^ _MM_EXCEPT_INVALID);
  return raised;
}

bool simdpool_flags_nans(void) {
  const bool before = swap_invalid_flag(false);
  volatile __m128 probe = _mm_set1_ps(__builtin_nanf(""));
  probe = _mm_max_ps(probe, _mm_setzero_ps());
  return swap_invalid_flag(before);
}
#else
static bool swap_invalid_flag(bool raise) { return raise; }
bool simdpool_flags_nans(void) { return false; }
#endif

// ---- One tile --------------------------------------------------------------------------------

struct position {
  ptrdiff_t input, output, extra;
};

static struct position moved(struct position at, const struct simdpool_loop* loop, ptrdiff_t times) {
  return (struct position) {
      at.input + times * loop->input, at.output + times * loop->output, at.extra + times * loop->extra};
}

struct tile {
  const struct simdpool_plan* plan;
  char* buffers[SIMDPOOL_NO_BUFFER];
  struct position at;  // in the caller's buffers; scratch holds this tile alone
  bool hasty;
  bool failed;
  ptrdiff_t placed;
};

static void* address(const struct tile* tile, const struct simdpool_operand* operand, ptrdiff_t offset) {
  if (operand->buffer == SIMDPOOL_NO_BUFFER) return NULL;
  if (operand->buffer < SIMDPOOL_SCRATCH) {
    offset += operand->buffer < SIMDPOOL_OUTPUT ? tile->at.input : tile->at.output;
  }
  return tile->buffers[operand->buffer] + operand->offset + offset * operand->itemsize;
}

static void call_kernel(struct tile* tile, const struct simdpool_step* step, struct position at) {
  const struct simdpool_entry* entry = tile->hasty ? step->hasty : step->kernel;
  const void* input = address(tile, &step->input, at.input);
  void* output = address(tile, &step->output, at.output);
  if (entry->is_taps) {
    const struct simdpool_taps* taps = &step->args.taps;
    entry->taps(taps->output_pixels, taps->kernel_elements, taps->channels, (const void* const*) taps->offsets,
                (size_t) input, taps->input_pixel_stride, output, 0, taps->output_increment, step->params);
    return;
  }
  const char* buffer = tile->buffers[step->input.buffer];
  const bool callers = step->input.buffer != SIMDPOOL_SCRATCH;
  struct simdpool_io io = {
      .input = input,
      .input_begin = buffer,
      .input_end = buffer + (callers ? tile->plan->bytes[step->input.buffer] : step->scratch_end),
      .extra_input = address(tile, &step->extra_input, at.input),
      .output = output,
      .extra_output = address(tile, &step->extra_output, at.output),
      .extra = at.extra + (callers ? tile->at.extra : 0),
  };
  entry->kernel(&step->args, &io, step->params);
  tile->failed |= io.failed;
  tile->placed += io.placed;
}

static void run_step(struct tile* tile, const struct simdpool_step* step, ptrdiff_t level, struct position at) {
  if (level == step->nest.depth) {
    call_kernel(tile, step, at);
    return;
  }
  const struct simdpool_loop* loop = &step->nest.loops[level];
  for (ptrdiff_t i = 0; i < loop->count; i++) run_step(tile, step, level + 1, moved(at, loop, i));
}

static void run_steps(struct tile* tile, const struct simdpool_region* region) {
  for (const struct simdpool_step* step = region->steps; step < region->steps + region->step_count; step++) {
    run_step(tile, step, 0, (struct position) {0, 0, 0});
  }
}

static void run_tile(struct tile* tile, ptrdiff_t number) {
  const struct simdpool_region* region = tile->plan->regions;
  for (ptrdiff_t count = tile->plan->region_count; count > 1; count -= count / 2) {
    if (region[count / 2].first_tile <= number) region += count / 2;
  }
  tile->at = (struct position) {region->input, region->output, region->extra};
  number -= region->first_tile;
  for (ptrdiff_t level = region->nest.depth - 1; level >= 0; level--) {
    const struct simdpool_loop* loop = &region->nest.loops[level];
    tile->at = moved(tile->at, loop, level > 0 ? number % loop->count : number);
    if (level > 0) number /= loop->count;
  }

  run_steps(tile, region);
  if (tile->plan->hasty && tile->hasty && swap_invalid_flag(false)) {
    tile->hasty = false;  // and stay careful: NaNs seldom come alone
    run_steps(tile, region);
  }
}

// ---- All tiles -------------------------------------------------------------------------------

// Each thread starts on its own stretch of tiles, which is still in its cache if the call is
// repeated, and then helps with the others'.
struct stretch {
  _Alignas(64) atomic_ptrdiff_t next;
  ptrdiff_t stop;
};

struct job {
  struct tile blank;
  int threads;
  atomic_bool any_scratch, failed;
  atomic_ptrdiff_t placed;
  struct stretch stretches[SIMDPOOL_MOST_THREADS];
};

static void work(void* context, int thread) {
  struct job* job = context;
  struct tile tile = job->blank;
  const struct simdpool_plan* plan = tile.plan;

  char* scratch = NULL;
  if (plan->bytes[SIMDPOOL_SCRATCH] > 0) {
    if (!(scratch = malloc(plan->bytes[SIMDPOOL_SCRATCH] + 63))) return;
    tile.buffers[SIMDPOOL_SCRATCH] = scratch + -(uintptr_t) scratch % 64;
  }
  atomic_store_explicit(&job->any_scratch, true, memory_order_relaxed);

  const bool flag_before = plan->hasty && swap_invalid_flag(false);
  if (job->threads == 1) {
    for (ptrdiff_t number = 0; number < plan->tile_count; number++) run_tile(&tile, number);
  } else {
    for (int turn = 0; turn < job->threads; turn++) {
      struct stretch* stretch = &job->stretches[(thread + turn) % job->threads];
      for (ptrdiff_t number; (number = atomic_fetch_add(&stretch->next, 1)) < stretch->stop;) {
        run_tile(&tile, number);
      }
    }
  }
  if (plan->hasty) swap_invalid_flag(flag_before);
  if (tile.failed) atomic_store(&job->failed, true);
  if (tile.placed) atomic_fetch_add(&job->placed, tile.placed);
  free(scratch);
}

static bool is_unfit(const struct tile* tile) {
  const size_t* bytes = tile->plan->bytes;
  for (int i = 0; i < SIMDPOOL_SCRATCH; i++) {
    if ((uintptr_t) tile->buffers[i] & (tile->plan->itemsizes[i] - 1)) return true;
  }
  for (int written = SIMDPOOL_OUTPUT; written < SIMDPOOL_SCRATCH; written++) {
    for (int other = 0; other < written; other++) {
      const uintptr_t a = (uintptr_t) tile->buffers[written], b = (uintptr_t) tile->buffers[other];
      if (a < b + bytes[other] && b < a + bytes[written]) return true;
    }
  }
  return false;
}

static int run_tiles(const struct simdpool_plan* plan, const void* input, const void* extra_input,
                     void* output, void* extra_output, int threads) {
  struct job job;  // too large to zero on every call
  job.blank = (struct tile) {
      .plan = plan, .buffers = {(char*) input, (char*) extra_input, output, extra_output}, .hasty = true};
  if (is_unfit(&job.blank)) return SIMDPOOL_UNFIT;

  if (threads > plan->most_threads) threads = (int) plan->most_threads;
  job.threads = threads < 1 ? 1 : threads > SIMDPOOL_MOST_THREADS ? SIMDPOOL_MOST_THREADS : threads;
  atomic_init(&job.any_scratch, false);
  atomic_init(&job.failed, false);
  atomic_init(&job.placed, 0);
  for (int i = 0; job.threads > 1 && i < job.threads; i++) {
    atomic_init(&job.stretches[i].next, plan->tile_count * i / job.threads);
    job.stretches[i].stop = plan->tile_count * (i + 1) / job.threads;
  }
  simdpool_share(work, &job, job.threads, plan->worth_waking);

  // One thread with scratch is enough to have run every tile.
  if (!atomic_load(&job.any_scratch)) return SIMDPOOL_NO_MEMORY;
  return atomic_load(&job.failed) || atomic_load(&job.placed) != plan->to_place ? SIMDPOOL_BAD_INDEX : SIMDPOOL_DONE;
}

// Exported, because threadpoolctl knows a library by its symbols.
__attribute__((visibility("default")))
int simdpool_run(const struct simdpool_plan* plan, const void* input, const void* extra_input,
                 void* output, void* extra_output, int threads) {
  if (!plan->earlier) return run_tiles(plan, input, extra_input, output, extra_output, threads);
  void* const between = malloc(plan->bytes[SIMDPOOL_INPUT]);
  int status = between ? run_tiles(plan->earlier, input, NULL, between, NULL, threads) : SIMDPOOL_NO_MEMORY;
  if (status == SIMDPOOL_DONE) status = run_tiles(plan, between, extra_input, output, extra_output, threads);
  free(between);
  return status;
}

int simdpool_run_at(const struct simdpool_plan* plan, uintptr_t input, uintptr_t output, int threads) {
  return simdpool_run(plan, (const void*) input, NULL, (void*) output, NULL, threads);
}
