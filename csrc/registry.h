// The kernels of this build and the CPU features that they need.
#ifndef SIMDPOOL_REGISTRY_H
#define SIMDPOOL_REGISTRY_H

#include "simdpool.h"

struct simdpool_isa {
  const char* name;
  const char* features;  // separated by spaces
  bool masked;           // whether a partial vector costs no more than a whole one
};

struct simdpool_entry {
  union {
    simdpool_taps_kernel* taps;
    simdpool_kernel* kernel;
  };
  bool is_taps;
  uint8_t lanes;
  uint8_t lane_bytes;
  uint8_t lookup_bytes;      // gather and arggather
  uint8_t lane_index_bytes;  // arg kernels
  // "isa reducer family variant name"; the entries are sorted by it. With its relocation, a pointer would take more room.
  char words[99];
};

// Best first.
extern const struct simdpool_isa simdpool_isas[];
extern const size_t simdpool_isa_count;

extern const struct simdpool_entry simdpool_entries[];
extern const size_t simdpool_entry_count;

// By "isa reducer family variant", with or without the name. NULL if this build has no such kernel.
const struct simdpool_entry* simdpool_find(const char* key);

// Whether the CPU has a feature and the operating system saves its registers.
bool simdpool_cpu_has(const char* feature);

#endif
