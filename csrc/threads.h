// A small thread pool that starts lazily, sleeps when idle and survives fork.
#ifndef SIMDPOOL_THREADS_H
#define SIMDPOOL_THREADS_H

#include <stdbool.h>

enum { SIMDPOOL_MOST_THREADS = 256 };

// Calls work(context, 0) here, and work(context, i), 0 < i < threads, on those workers that turn
// up before it returns. So any one call must be able to finish the whole job. Returns when all have.
// Sleeping workers are woken only if `worth_waking`, or if jobs are arriving in a burst.
void simdpool_share(void (*work)(void* context, int thread), void* context, int threads, bool worth_waking);

#endif
