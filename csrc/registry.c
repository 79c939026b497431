#include "registry.h"

#include <stdlib.h>
#include <string.h>

static int compare_key(const void* key, const void* entry) {
  const char* const words = ((const struct simdpool_entry*) entry)->words;
  const size_t length = strlen(key);
  const int order = strncmp(key, words, length);
  return order != 0 ? order : -(words[length] > ' ');  // a key may not end inside a word
}

const struct simdpool_entry* simdpool_find(const char* key) {
  return bsearch(key, simdpool_entries, simdpool_entry_count, sizeof simdpool_entries[0], compare_key);
}
