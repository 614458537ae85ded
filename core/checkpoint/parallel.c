#include "checkpoint/parallel.h"

#include <pthread.h>
#include <sched.h>
#include <sys/param.h>

enum {
    MAX_SHARES = 8,
    MIN_SHARE_BYTES = 256 << 10, /* takes several times as long as starting a thread */
};

typedef struct share {
    parallel_task *task;
    const void *job;
    size_t first, end;
    pthread_t thread;
    bool has_thread;
    tenon_status status;
    tenon_error error;
} share;

static void *run_share(void *argument)
{
    share *self = argument;
    self->status = self->task(self->job, self->first, self->end, &self->error);
    return NULL;
}

static size_t count_shares(size_t count, uint64_t bytes)
{
    cpu_set_t allowed;
    const int processors = sched_getaffinity(0, sizeof allowed, &allowed) ? 1 : CPU_COUNT(&allowed);
    const size_t useful = MIN(count, bytes / MIN_SHARE_BYTES);
    return MAX(1, MIN(useful, (size_t)MIN(processors, MAX_SHARES)));
}

tenon_status parallel_run(parallel_task *task, const void *job, size_t count, uint64_t bytes,
                          tenon_error *error)
{
    share shares[MAX_SHARES];
    const size_t share_count = count_shares(count, bytes);
    for (size_t i = 0; i < share_count; i++) {
        share *next = &shares[i];
        *next = (share){.task = task,
                        .job = job,
                        .first = count * i / share_count,
                        .end = count * (i + 1) / share_count};
        next->has_thread = i > 0 && pthread_create(&next->thread, NULL, run_share, next) == 0;
    }
    tenon_status status = TENON_OK;
    for (size_t i = 0; i < share_count; i++) {
        if (shares[i].has_thread)
            pthread_join(shares[i].thread, NULL);
        else
            run_share(&shares[i]);
        if (status == TENON_OK && shares[i].status != TENON_OK) {
            status = shares[i].status;
            *error = shares[i].error;
        }
    }
    return status;
}
