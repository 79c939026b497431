#include "threads.h"

#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdint.h>
#include <time.h>

// A worker stays awake this long after a job: the next layer's call usually comes sooner.
enum { LINGER_NANOSECONDS = 100 * 1000 };

// The door: a job's serial number, whether workers may still enter, and how many are inside.
enum { INSIDE = 0x3ff, OPEN = 0x400, SERIAL = 0x800 };

static struct {
  _Alignas(64) atomic_uint door;
  void (*work)(void*, int);
  void* context;
  atomic_int threads;

  _Alignas(64) atomic_bool taken;  // by the one caller that owns the pool, and these two fields
  int workers;
  int64_t last_job_end;

  atomic_int sleepers;
  pthread_mutex_t lock;
  pthread_cond_t bell;
} pool;

static int64_t now(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return (int64_t) time.tv_sec * 1000000000 + time.tv_nsec;
}

static bool invites(unsigned door, unsigned last_serial, int thread) {
  return (door & OPEN) && door / SERIAL != last_serial && thread < atomic_load(&pool.threads);
}

static unsigned await_job(unsigned last_serial, int thread) {
  for (;;) {
    for (const int64_t deadline = now() + LINGER_NANOSECONDS; now() < deadline; sched_yield()) {
      const unsigned door = atomic_load(&pool.door);
      if (invites(door, last_serial, thread)) return door;
    }
    pthread_mutex_lock(&pool.lock);
    atomic_fetch_add(&pool.sleepers, 1);
    if (!invites(atomic_load(&pool.door), last_serial, thread)) pthread_cond_wait(&pool.bell, &pool.lock);
    atomic_fetch_sub(&pool.sleepers, 1);
    pthread_mutex_unlock(&pool.lock);
  }
}

static void* worker(void* number) {
  const int thread = (int) (intptr_t) number;
  for (unsigned last_serial = ~0u;;) {
    unsigned door = await_job(last_serial, thread);
    if (!atomic_compare_exchange_strong(&pool.door, &door, door + 1)) continue;
    last_serial = door / SERIAL;
    pool.work(pool.context, thread);
    atomic_fetch_sub(&pool.door, 1);
  }
  return NULL;
}

// Also the state of a forked child, which inherits no workers and perhaps a held lock.
static void reset(void) {
  atomic_store(&pool.door, 0);
  atomic_store(&pool.taken, false);
  atomic_store(&pool.sleepers, 0);
  pool.workers = 0;
  pthread_mutex_init(&pool.lock, NULL);
  pthread_cond_init(&pool.bell, NULL);
}

__attribute__((constructor)) static void set_up(void) {
  reset();
  pthread_atfork(NULL, NULL, reset);
}

// A thread that fails to start leaves its share to the others.
static void start_workers(int wanted) {
  // Workers inherit this mask, so that signals such as Ctrl-C go to the program's own threads.
  sigset_t all, before;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &before);
  pthread_t handle;
  while (pool.workers < wanted &&
         pthread_create(&handle, NULL, worker, (void*) (intptr_t) (pool.workers + 1)) == 0) {
    pthread_detach(handle);
    pool.workers++;
  }
  pthread_sigmask(SIG_SETMASK, &before, NULL);
}

void simdpool_share(void (*work)(void*, int), void* context, int threads, bool worth_waking) {
  if (threads < 2 || atomic_exchange(&pool.taken, true)) {
    work(context, 0);
    return;
  }
  pool.work = work;
  pool.context = context;
  atomic_store(&pool.threads, threads);
  atomic_fetch_add(&pool.door, SERIAL + OPEN);

  if (worth_waking || now() - pool.last_job_end < LINGER_NANOSECONDS) {
    if (atomic_load(&pool.sleepers) > 0) {
      pthread_mutex_lock(&pool.lock);
      pthread_mutex_unlock(&pool.lock);  // every counted sleeper is now waiting for the bell
      pthread_cond_broadcast(&pool.bell);
    }
    if (pool.workers < threads - 1) start_workers(threads - 1);
  }
  work(context, 0);

  atomic_fetch_sub(&pool.door, OPEN);
  for (int spins = 0; atomic_load(&pool.door) & INSIDE; spins++) {
    if (spins > 4096) sched_yield();  // a worker has lost its CPU in mid-tile
  }
  pool.last_job_end = now();
  atomic_store(&pool.taken, false);
}
