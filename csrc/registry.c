#include "registry.h"

#include <stdlib.h>
#include <string.h>

static int compare_key(const void* key, const void* entry) {
  return strcmp(key, ((const struct simdpool_entry*) entry)->key);
}

const struct simdpool_entry* simdpool_find(const char* key) {
  return bsearch(key, simdpool_entries, simdpool_entry_count, sizeof simdpool_entries[0], compare_key);
}
