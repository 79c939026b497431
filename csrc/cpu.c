#include <string.h>

#include "registry.h"

#if defined(__x86_64__)
#include <cpuid.h>

// __builtin_cpu_supports also asks XGETBV whether the operating system saves the registers.
#define FEATURE(name) \
  if (strcmp(feature, name) == 0) return __builtin_cpu_supports(name) != 0

bool simdpool_cpu_has(const char* feature) {
  FEATURE("sse2");
  FEATURE("bmi2");
  FEATURE("fma");
  FEATURE("avx2");
  FEATURE("avx512f");
  FEATURE("avx512bw");
  FEATURE("avx512dq");
  FEATURE("avx512vl");
  FEATURE("avx512vbmi");
  // Older compilers have no name for this one.
  unsigned eax, ebx, ecx, edx;
  return strcmp(feature, "f16c") == 0 && __builtin_cpu_supports("avx") &&
         __get_cpuid(1, &eax, &ebx, &ecx, &edx) && (ecx & bit_F16C);
}

#elif defined(__aarch64__) && defined(__APPLE__)

// Every Apple Arm CPU has both.
bool simdpool_cpu_has(const char* feature) {
  return strcmp(feature, "asimd") == 0 || strcmp(feature, "asimdhp") == 0;
}

#elif defined(__aarch64__) && defined(__linux__)
#include <sys/auxv.h>

bool simdpool_cpu_has(const char* feature) {
  const unsigned long features = getauxval(AT_HWCAP);
  if (strcmp(feature, "asimd") == 0) return features & HWCAP_ASIMD;
  return strcmp(feature, "asimdhp") == 0 && (features & HWCAP_ASIMDHP);
}

#else

bool simdpool_cpu_has(const char* feature) {
  (void) feature;
  return false;
}

#endif
