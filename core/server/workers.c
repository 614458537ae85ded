#include "server/workers.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

STAILQ_HEAD(task_list, task);

struct workers {
    doorbell bell;
    pthread_mutex_t lock; /* over the lists and is_stopping */
    pthread_cond_t has_news;
    struct task_list waiting, finished;
    bool is_stopping;
    uint32_t thread_count;
    pthread_t threads[];
};

static task *pop(struct task_list *list)
{
    task *first = STAILQ_FIRST(list);
    if (first)
        STAILQ_REMOVE_HEAD(list, link);
    return first;
}

static void *work(void *context)
{
    workers *self = context;
    pthread_setname_np(pthread_self(), "tenon-worker");
    pthread_mutex_lock(&self->lock);
    while (!self->is_stopping) {
        task *next = pop(&self->waiting);
        if (!next) {
            pthread_cond_wait(&self->has_news, &self->lock);
            continue;
        }
        pthread_mutex_unlock(&self->lock);
        if (!next->is_cancelled)
            next->run(next->context);
        pthread_mutex_lock(&self->lock);
        STAILQ_INSERT_TAIL(&self->finished, next, link);
        doorbell_ring(&self->bell);
    }
    pthread_mutex_unlock(&self->lock);
    return NULL;
}

static void hand_back(void *context)
{
    workers *self = context;
    struct task_list finished = STAILQ_HEAD_INITIALIZER(finished);
    pthread_mutex_lock(&self->lock);
    STAILQ_CONCAT(&finished, &self->finished);
    pthread_mutex_unlock(&self->lock);
    for (task *next = pop(&finished); next; next = pop(&finished))
        next->done(next->context);
}

static tenon_status start_threads(workers *self, uint32_t count, tenon_error *error)
{
    for (; self->thread_count < count; self->thread_count++) {
        const int cause = pthread_create(&self->threads[self->thread_count], NULL, work, self);
        if (cause != 0)
            return TENON_FAIL(error, TENON_ERROR_NO_MEMORY,
                              "cannot start a thread (%s): lower tokenizer_threads",
                              strerror(cause));
    }
    return TENON_OK;
}

tenon_status workers_start(struct event_base *loop, uint32_t count, workers **started,
                           tenon_error *error)
{
    workers *self = calloc(1, sizeof *self + count * sizeof(pthread_t));
    if (!self)
        return FAIL_NO_MEMORY(error, "the server");
    pthread_mutex_init(&self->lock, NULL);
    pthread_cond_init(&self->has_news, NULL);
    STAILQ_INIT(&self->waiting);
    STAILQ_INIT(&self->finished);

    tenon_status status = doorbell_open(&self->bell, loop, hand_back, self, error);
    if (status == TENON_OK)
        status = start_threads(self, count, error);
    if (status == TENON_OK)
        *started = self;
    else
        workers_stop(self);
    return status;
}

void workers_stop(workers *self)
{
    if (!self)
        return;
    pthread_mutex_lock(&self->lock);
    self->is_stopping = true;
    pthread_cond_broadcast(&self->has_news);
    pthread_mutex_unlock(&self->lock);
    for (uint32_t i = 0; i < self->thread_count; i++)
        pthread_join(self->threads[i], NULL);
    doorbell_close(&self->bell);
    pthread_cond_destroy(&self->has_news);
    pthread_mutex_destroy(&self->lock);
    free(self);
}

void workers_submit(workers *self, task *work)
{
    pthread_mutex_lock(&self->lock);
    STAILQ_INSERT_TAIL(&self->waiting, work, link);
    pthread_mutex_unlock(&self->lock);
    pthread_cond_signal(&self->has_news);
}
