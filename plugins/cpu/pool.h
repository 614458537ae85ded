/* Threads that share out the tasks of one job at a time. */
#ifndef TENON_CPU_POOL_H
#define TENON_CPU_POOL_H

#include "common.h"

typedef struct thread_pool thread_pool;

/* `thread` is below the pool's thread count, and no two running tasks have the same. */
typedef void pool_task(const void *job, uint32_t task, uint32_t thread);

/* The count includes the thread that calls pool_run. */
tenon_status pool_create(uint32_t thread_count, thread_pool **pool, tenon_error *error);
void pool_destroy(thread_pool *pool);
/* Starts the tasks in ascending order, and returns once all have ended. */
void pool_run(thread_pool *pool, pool_task *function, const void *job, uint32_t task_count);

#endif
