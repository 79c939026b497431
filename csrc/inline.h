// What every generated kernel file needs from the compiler.
#ifndef SIMDPOOL_INLINE_H
#define SIMDPOOL_INLINE_H

#include <string.h>

#include "simdpool.h"

#define INLINE static inline __attribute__((always_inline, unused))
#define OUT_OF_LINE static __attribute__((noinline, unused))
#define LIKELY(condition) __builtin_expect(!!(condition), 1)
#define UNLIKELY(condition) __builtin_expect(!!(condition), 0)
#define UNUSED __attribute__((unused))

INLINE ptrdiff_t least(ptrdiff_t a, ptrdiff_t b) { return a < b ? a : b; }
INLINE ptrdiff_t greatest(ptrdiff_t a, ptrdiff_t b) { return a > b ? a : b; }

INLINE ptrdiff_t within(ptrdiff_t value, ptrdiff_t most) { return least(greatest(value, 0), most); }

INLINE uint64_t bits_of(double x) { return (union simdpool_value) {.f64 = x}.u64; }

// Hides how an offset came about. Given a loop with several pointers, gcc would otherwise prepare an
// address for each before it, which costs more than a short loop saves.
INLINE ptrdiff_t opaque(ptrdiff_t offset) {
  __asm__("" : "+r"(offset));
  return offset;
}

// Asks for the line that a stream will reach soon. The hardware loses track of streams that come
// in short or interleaved runs. A prefetch never faults, and changes no memory.
INLINE void prefetch(const void* p) { __builtin_prefetch(p); }
INLINE void prefetch_after(const void* p) { prefetch((const void*) ((uintptr_t) p + 2048)); }

// How many bytes `p` lies past a multiple of `size`. A load that straddles two cache lines costs two.
INLINE ptrdiff_t skew(const void* p, size_t size) { return (ptrdiff_t) ((uintptr_t) p % size); }

// How many of the elements that are `left` to take next: a chunk, or all if less than `fewest` would remain.
INLINE ptrdiff_t next_chunk(ptrdiff_t left, ptrdiff_t chunk, ptrdiff_t fewest) { return left < chunk + fewest ? left : chunk; }

// The bytes of a run's accumulators, as a rule. Short runs stay in L1 while four taps stream through it.
// Input from beyond L2 gains more by long ones, which keep to the order of memory.
enum { SHORT_RUN_BYTES = 4096, LONG_RUN_BYTES = 8192 };

// A run in so many vectors. Each starts `shift` elements early, where it is aligned, but none before 0 or after `last`.
struct run {
  ptrdiff_t vectors, shift, last;
};

INLINE ptrdiff_t start_of(struct run run, ptrdiff_t unshifted) { return within(unshifted - run.shift, run.last); }

// Whether 0 <= value < stop, in one comparison.
INLINE bool below(ptrdiff_t value, ptrdiff_t stop) { return (size_t) value < (size_t) stop; }

// Along one axis of a gradient at stride 2, block i has the first two cells of window i.
// With a kernel of 3, the window before holds the earlier of them as well.
// These are `count` blocks that have the same parts. The later window and the later cell come first.
struct blocks {
  ptrdiff_t count;
  ptrdiff_t cell[2];
  ptrdiff_t input[2];  // the offset of each window, or else of the nearest that there is
  bool has_cell[2], has_window[2];
};

INLINE struct blocks blocks_from(const struct simdpool_walk* walk, ptrdiff_t i, int kernel) {
  const ptrdiff_t cell = 2 * i + 1 - walk->before, last = walk->inputs - 1;
  const bool is_border = cell == 0 || (i == 0 && kernel == 3);
  return (struct blocks) {
      .count = is_border ? 1 : greatest(least(walk->inputs - i, (walk->outputs + 1 - cell) / 2), 1),
      .cell = {cell, cell - 1},
      .input = {least(i, last) * walk->input_stride, within(i - 1, last) * walk->input_stride},
      .has_cell = {cell < walk->outputs, cell > 0},
      .has_window = {i <= last, below(i - 1, walk->inputs)}};
}

INLINE bool is_complete(const struct blocks* b, int kernel) {
  return b->has_cell[0] && b->has_cell[1] && b->has_window[0] && (b->has_window[1] || kernel == 2);
}

INLINE ptrdiff_t first_block(const struct simdpool_walk* walk) { return walk->before / 2; }
INLINE ptrdiff_t block_stop(const struct simdpool_walk* walk) { return (walk->before + walk->outputs + 1) / 2; }

// No index equals this, nor its sum with a cell's number or with itself.
enum { NO_CELL = -(1 << 30) };

#endif
