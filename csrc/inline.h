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

// Asks for the line that a stream will reach soon. The hardware loses track of streams that come
// in short or interleaved runs. A prefetch never faults, and changes no memory.
INLINE void prefetch_after(const void* p) { __builtin_prefetch((const void*) ((uintptr_t) p + 2048)); }

// How many bytes `p` lies past a multiple of `size`. A load that straddles two cache lines costs two.
INLINE ptrdiff_t skew(const void* p, size_t size) { return (ptrdiff_t) ((uintptr_t) p % size); }

// Whether 0 <= value < stop, in one comparison.
INLINE bool below(ptrdiff_t value, ptrdiff_t stop) { return (size_t) value < (size_t) stop; }

#endif
