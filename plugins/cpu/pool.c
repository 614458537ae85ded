/* A job ends when its tasks have, not when every thread has seen it. So a worker that the system
 * has set aside delays nobody, unless it is in the middle of a task. */
#include "pool.h"

#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <time.h>

enum {
    /* Longer than the gaps within a step, and far shorter than a time slice. */
    SPIN_NANOSECONDS = 100 * 1000,
    SPINS_PER_CLOCK_READ = 32,
};

typedef struct worker {
    thread_pool *pool;
    pthread_t thread;
    uint32_t index;
} worker;

/* Where threads sleep until a condition holds. */
typedef struct waiting_room {
    pthread_mutex_t mutex;
    pthread_cond_t condition;
    atomic_uint sleepers;
} waiting_room;

struct thread_pool {
    /* Read only by a thread that holds a task, which keeps the job from ending. */
    pool_task *function;
    const void *job;
    uint32_t task_count;

    atomic_uint unclaimed, unfinished;
    atomic_bool stopping;
    waiting_room for_work, for_end;
    uint32_t worker_count;
    worker workers[];
};

static int64_t now_nanoseconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (int64_t)now.tv_sec * 1000000000 + now.tv_nsec;
}

static void relax(void)
{
#if defined(__x86_64__)
    __builtin_ia32_pause();
#elif defined(__aarch64__)
    __asm__ volatile("yield");
#endif
}

static void wait_until(bool (*holds)(thread_pool *), thread_pool *pool, waiting_room *room)
{
    const int64_t deadline = now_nanoseconds() + SPIN_NANOSECONDS;
    do {
        for (int i = 0; i < SPINS_PER_CLOCK_READ; i++) {
            if (holds(pool))
                return;
            relax();
        }
    } while (now_nanoseconds() < deadline);

    pthread_mutex_lock(&room->mutex);
    room->sleepers++;
    while (!holds(pool))
        pthread_cond_wait(&room->condition, &room->mutex);
    room->sleepers--;
    pthread_mutex_unlock(&room->mutex);
}

/* After making the condition true. The atomics are sequentially consistent, so either this sees
 * the sleeper, or the sleeper sees the condition. */
static void wake(waiting_room *room)
{
    if (room->sleepers == 0)
        return;
    pthread_mutex_lock(&room->mutex);
    pthread_mutex_unlock(&room->mutex);
    pthread_cond_broadcast(&room->condition);
}

static bool has_work(thread_pool *pool)
{
    return pool->unclaimed > 0 || pool->stopping;
}

static bool has_ended(thread_pool *pool)
{
    return pool->unfinished == 0;
}

static void run_tasks(thread_pool *pool, uint32_t thread)
{
    uint32_t finished = 0;
    for (uint32_t left = pool->unclaimed; left > 0;) {
        if (!atomic_compare_exchange_weak(&pool->unclaimed, &left, left - 1))
            continue;
        pool->function(pool->job, pool->task_count - left, thread);
        finished++;
        left = pool->unclaimed;
    }
    if (finished > 0 && atomic_fetch_sub(&pool->unfinished, finished) == finished)
        wake(&pool->for_end);
}

static void *work(void *argument)
{
    const worker *self = argument;
    thread_pool *pool = self->pool;
    while (!pool->stopping) {
        run_tasks(pool, self->index);
        wait_until(has_work, pool, &pool->for_work);
    }
    return NULL;
}

/* Returns 0 or an errno value. Workers block every signal, which is the program's to handle. */
static int start_workers(thread_pool *pool, uint32_t count)
{
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    int failure = 0;
    while (!failure && pool->worker_count < count) {
        worker *next = &pool->workers[pool->worker_count];
        *next = (worker){.pool = pool, .index = pool->worker_count + 1};
        failure = pthread_create(&next->thread, NULL, work, next);
        pool->worker_count += !failure;
    }
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return failure;
}

tenon_status pool_create(uint32_t thread_count, thread_pool **pool, tenon_error *error)
{
    thread_pool *created = calloc(1, sizeof *created + (thread_count - 1) * sizeof(worker));
    if (!created)
        return FAIL_OUT_OF_MEMORY(error, "the threads");
    pthread_mutex_init(&created->for_work.mutex, NULL);
    pthread_cond_init(&created->for_work.condition, NULL);
    pthread_mutex_init(&created->for_end.mutex, NULL);
    pthread_cond_init(&created->for_end.condition, NULL);

    const int failure = start_workers(created, thread_count - 1);
    if (failure) {
        pool_destroy(created);
        return TENON_FAIL(error, TENON_ERROR_UNAVAILABLE,
                          "cannot start %u threads (%s): lower threads in [plugin:cpu]",
                          thread_count, strerror(failure));
    }
    *pool = created;
    return TENON_OK;
}

void pool_destroy(thread_pool *pool)
{
    if (!pool)
        return;
    pool->stopping = true;
    wake(&pool->for_work);
    for (uint32_t i = 0; i < pool->worker_count; i++)
        pthread_join(pool->workers[i].thread, NULL);
    pthread_mutex_destroy(&pool->for_work.mutex);
    pthread_cond_destroy(&pool->for_work.condition);
    pthread_mutex_destroy(&pool->for_end.mutex);
    pthread_cond_destroy(&pool->for_end.condition);
    free(pool);
}

void pool_run(thread_pool *pool, pool_task *function, const void *job, uint32_t task_count)
{
    if (task_count <= 1 || pool->worker_count == 0) {
        for (uint32_t task = 0; task < task_count; task++)
            function(job, task, 0);
        return;
    }
    pool->function = function;
    pool->job = job;
    pool->task_count = task_count;
    pool->unfinished = task_count;
    pool->unclaimed = task_count;
    wake(&pool->for_work);
    run_tasks(pool, 0);
    wait_until(has_ended, pool, &pool->for_end);
}
