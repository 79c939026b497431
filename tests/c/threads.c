// Drives the thread pool from several callers at once. Meant for ThreadSanitizer: see .ci/c.
//
// A job's inputs and outputs are plain memory, so only the pool's own synchronization orders them.
#include <assert.h>
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdio.h>
#include <unistd.h>

#include "../../csrc/threads.h"

enum { CALLERS = 3, JOBS = 1500, ITEMS = 16, MOST_THREADS = 4 };

struct job {
  int threads;
  int input[ITEMS], output[ITEMS];
  int calls[MOST_THREADS];
  atomic_int next;
};

static atomic_int items_done_by_workers;

static void work(void* context, int thread) {
  struct job* job = context;
  assert(thread < job->threads);
  assert(job->calls[thread]++ == 0);
  // Relaxed, or these counters would order the threads and hide a fault of the pool.
  for (int item; (item = atomic_fetch_add_explicit(&job->next, 1, memory_order_relaxed)) < ITEMS;) {
    if (item % 4 == 0) sched_yield();  // lets workers in even on one CPU
    job->output[item] += 2 * job->input[item];
    if (thread > 0) atomic_fetch_add_explicit(&items_done_by_workers, 1, memory_order_relaxed);
  }
}

static void* submit_jobs(void* unused) {
  for (int number = 0; number < JOBS; number++) {
    struct job job = {.threads = 1 + number % MOST_THREADS};
    for (int item = 0; item < ITEMS; item++) job.input[item] = number + item;
    simdpool_share(work, &job, job.threads, /*worth_waking=*/number % 3 == 0);
    for (int item = 0; item < ITEMS; item++) assert(job.output[item] == 2 * (number + item));
    if (number % 50 == 0) usleep(1000);  // long enough for the workers to fall asleep
  }
  return unused;
}

int main(void) {
  pthread_t callers[CALLERS];
  for (int i = 0; i < CALLERS; i++) assert(pthread_create(&callers[i], NULL, submit_jobs, NULL) == 0);
  for (int i = 0; i < CALLERS; i++) pthread_join(callers[i], NULL);
  submit_jobs(NULL);  // alone, so that every job gets the pool

  const int shared = atomic_load(&items_done_by_workers);
  printf("%d jobs right; workers did %d items\n", (CALLERS + 1) * JOBS, shared);
  return shared == 0;
}
