// The memory floor: read one buffer once and write another once, with next to no arithmetic.
// It is built for the machine at hand, and needs gcc's or clang's vector extensions.

#include <stddef.h>
#include <stdint.h>
#include <string.h>

#if defined(__x86_64__)
#include <immintrin.h>
#endif

#if defined(__AVX512F__)
#define VECTOR_BYTES 64
#define store_past_cache(address, value) _mm512_stream_si512((void*)(address), (__m512i)(value))
#elif defined(__AVX2__)
#define VECTOR_BYTES 32
#define store_past_cache(address, value) _mm256_stream_si256((__m256i*)(address), (__m256i)(value))
#elif defined(__x86_64__)
#define VECTOR_BYTES 16
#define store_past_cache(address, value) _mm_stream_si128((__m128i*)(address), (__m128i)(value))
#else
#define VECTOR_BYTES 16
#define store_past_cache(address, value) (*(address) = (value))
#endif

typedef uint64_t vector __attribute__((vector_size(VECTOR_BYTES), may_alias));

enum { LINE_BYTES = 64, BLOCK_BYTES = 256, BLOCK_VECTORS = BLOCK_BYTES / VECTOR_BYTES };
enum store { STORE_PLAIN, STORE_PAST_CACHE, STORE_MEMSET };

// The whole, aligned blocks of a buffer. The ragged ends are left out, which can only lower the floor.
struct blocks {
  vector* first;
  size_t count;
};

static struct blocks blocks_of(void* data, size_t bytes) {
  const size_t skip = -(uintptr_t)data % LINE_BYTES;
  return (struct blocks){(vector*)((char*)data + skip), bytes > skip ? (bytes - skip) / BLOCK_BYTES : 0};
}

// Reads `count` blocks, as `streams` equal parts that lie `apart` vectors from each other.
static inline vector read_blocks(const vector* from, size_t count, size_t streams, size_t apart,
                                 size_t prefetch_bytes) {
  vector seen[4] = {{0}};
  for (; count != 0; count--, from += BLOCK_VECTORS) {
    for (size_t stream = 0; stream < streams; stream++) {
      const vector* block = from + stream * apart;
      if (prefetch_bytes != 0) {
        for (size_t line = 0; line < BLOCK_BYTES; line += LINE_BYTES) {
          __builtin_prefetch((const char*)block + prefetch_bytes + line);
        }
      }
      for (size_t i = 0; i < BLOCK_VECTORS; i++) seen[i % 4] ^= block[i];
    }
  }
  return (seen[0] ^ seen[1]) ^ (seen[2] ^ seen[3]);
}

static inline void write_blocks(vector* to, size_t count, vector value, enum store store) {
  if (store == STORE_MEMSET) {
    memset(to, 0x55, count * BLOCK_BYTES);
    return;
  }
  for (; count != 0; count--, to += BLOCK_VECTORS) {
    if (store == STORE_PAST_CACHE) {
      for (size_t i = 0; i < BLOCK_VECTORS; i++) store_past_cache(to + i, value);
    } else {
      for (size_t i = 0; i < BLOCK_VECTORS; i++) to[i] = value;
    }
  }
}

// Alternates between reading and writing `steps` times. The result only keeps the loads alive.
uint64_t touch_once(void* input, size_t input_bytes, void* output, size_t output_bytes, size_t steps,
                    size_t streams, size_t prefetch_bytes, int store) {
  struct blocks from = blocks_of(input, input_bytes), to = blocks_of(output, output_bytes);
  const size_t stream_blocks = from.count / streams, apart = stream_blocks * BLOCK_VECTORS;

  // Progress is kept in fixed point, rounded up, so that any ratio of sizes interleaves evenly.
  const uint64_t read_rate = (((uint64_t)stream_blocks << 32) + steps - 1) / steps;
  const uint64_t write_rate = (((uint64_t)to.count << 32) + steps - 1) / steps;
  size_t read = 0, written = 0;
  vector seen = {0};
  for (size_t step = 1; step <= steps; step++) {
    const size_t read_end = step * read_rate >> 32, write_end = step * write_rate >> 32;
    seen ^= read_blocks(from.first + read * BLOCK_VECTORS, read_end - read, streams, apart, prefetch_bytes);
    write_blocks(to.first + written * BLOCK_VECTORS, write_end - written, seen, store);
    read = read_end;
    written = write_end;
  }

  uint64_t digest = 0;
  for (size_t lane = 0; lane < VECTOR_BYTES / sizeof digest; lane++) digest ^= seen[lane];
  return digest;
}
