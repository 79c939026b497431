// AVX-512 in plain C and AVX2, for .ci/avx512. SIMDe has all the intrinsics that the kernels use but these.
#pragma GCC system_header
#define SIMDE_ENABLE_NATIVE_ALIASES
#define SIMDE_NO_INLINE
#include <immintrin.h>
#include <simde/x86/avx512.h>
#include <string.h>

#define __asm__(...)  // no register holds such a vector

#define LANES(type, v) ((type __attribute__((vector_size(sizeof(v))))) (v))
#define CONVERT(from, to, v) \
  __builtin_convertvector(LANES(from, v), to __attribute__((vector_size(sizeof(v) / sizeof(from) * sizeof(to)))))

#define _kor_mask8(a, b) ((a) | (b))
#define _kor_mask16 _kor_mask8
#define _kor_mask32 _kor_mask8
#define _kor_mask64 _kor_mask8
#define _mm512_cvtepu8_epi16(v) ((__m512i) CONVERT(uint8_t, int16_t, v))
#define _mm512_cvtepu8_epi32(v) ((__m512i) CONVERT(uint8_t, int32_t, v))
#undef _mm512_cvtepi32_epi8
#define _mm512_cvtepi32_epi8(v) ((__m128i) CONVERT(int32_t, int8_t, v))
#define _mm512_cvtepi32_epi16(v) ((__m256i) CONVERT(int32_t, int16_t, v))
#define _mm512_cvtepi32_epi64(v) ((__m512i) CONVERT(int32_t, int64_t, v))
#define _mm512_cvtepu32_epi64(v) ((__m512i) CONVERT(uint32_t, int64_t, v))
#define _mm512_cvtps_pd(v) ((__m512d) CONVERT(float, double, v))
#define _mm512_cvtpd_ps(v) ((__m256) CONVERT(double, float, v))
#define _mm512_srai_epi64(v, bits) ((__m512i) (LANES(int64_t, v) >> (bits)))
#define _mm512_cmpeq_epi16_mask(a, b) _mm512_movepi16_mask((__m512i) (LANES(int16_t, a) == LANES(int16_t, b)))

#define HALF(v, i) _mm512_extracti64x4_epi64((__m512i) (v), i)
#define BY_HALVES(f, a, b, ...) \
  _mm512_inserti64x4(_mm512_castsi256_si512(f(HALF(a, 0), HALF(b, 0), ##__VA_ARGS__)), f(HALF(a, 1), HALF(b, 1), ##__VA_ARGS__), 1)
#undef _mm512_alignr_epi8
#undef _mm512_cvtps_ph
#define _mm512_mulhi_epu16(a, b) BY_HALVES(_mm256_mulhi_epu16, a, b)
#define _mm512_alignr_epi8(a, b, bytes) BY_HALVES(_mm256_alignr_epi8, a, b, bytes)
#define _mm512_cvtps_ph(v, mode) \
  _mm256_set_m128i(_mm256_cvtps_ph((__m256) HALF(v, 1), mode), _mm256_cvtps_ph((__m256) HALF(v, 0), mode))

static inline __m512i shifted_pair(__m512i high, __m512i low, int bytes) {
  const __m512i pair[2] = {low, high};
  memcpy(&low, (const char*) pair + bytes, sizeof low);
  return low;
}
#undef _mm512_alignr_epi32
#undef _mm512_alignr_epi64
#define _mm512_alignr_epi32(a, b, lanes) shifted_pair(a, b, 4 * (lanes))
#define _mm512_alignr_epi64(a, b, lanes) shifted_pair(a, b, 8 * (lanes))

// Like the instructions, this touches no byte outside the mask.
static inline void copy_bytes(void* to, const void* from, uint64_t mask) {
  for (; mask; mask &= mask - 1) ((char*) to)[__builtin_ctzll(mask)] = ((const char*) from)[__builtin_ctzll(mask)];
}
#define MASKED_LOAD(type, mask, p) ({ type loaded = {0}; copy_bytes(&loaded, p, mask); loaded; })
#define MASKED_STORE(type, p, mask, v) ({ const type stored = (v); copy_bytes(p, &stored, mask); })
#define _mm256_maskz_loadu_epi8(...) MASKED_LOAD(__m256i, __VA_ARGS__)
#define _mm512_maskz_loadu_epi8(...) MASKED_LOAD(__m512i, __VA_ARGS__)
#define _mm512_maskz_loadu_epi32(mask, p) MASKED_LOAD(__m512i, _pdep_u64(mask, 0x1111111111111111) * 15, p)
#define _mm256_mask_storeu_epi8(...) MASKED_STORE(__m256i, __VA_ARGS__)
#define _mm512_mask_storeu_epi8(...) MASKED_STORE(__m512i, __VA_ARGS__)
