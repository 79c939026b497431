// Prints the ISAs that were linked in, and fails if the registry cannot find one of its own kernels.
#include <stdio.h>

#include "../../csrc/registry.h"

int main(void) {
  for (size_t i = 0; i < simdpool_isa_count; i++) puts(simdpool_isas[i].name);
  for (size_t i = 0; i < simdpool_entry_count; i++) {
    if (simdpool_find(simdpool_entries[i].words) != &simdpool_entries[i]) return 1;
  }
  return 0;
}
