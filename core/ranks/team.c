#include "ranks/team.h"

#include <pthread.h>
#include <sched.h>
#include <semaphore.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>

enum {
    /* The calls of an eager step follow one another faster than a sleeping thread wakes. */
    TRIES_BEFORE_SLEEP = 200,
};

typedef struct member {
    rank_team *team;
    uint32_t rank;
    pthread_t thread;
    sem_t may_start;
    tenon_status status;
    tenon_error error;
} member;

struct rank_team {
    team_task *task; /* NULL ends the threads */
    const void *job;
    sem_t has_ended;
    uint32_t member_count;
    member members[]; /* the ranks from 1 on */
};

static void await(sem_t *signal)
{
    for (int tries = 0; tries < TRIES_BEFORE_SLEEP; tries++) {
        if (sem_trywait(signal) == 0)
            return;
        sched_yield();
    }
    while (sem_wait(signal) != 0)
        continue;
}

static void *work(void *argument)
{
    member *self = argument;
    rank_team *team = self->team;
    for (await(&self->may_start); team->task; await(&self->may_start)) {
        self->status = team->task(team->job, self->rank, &self->error);
        sem_post(&team->has_ended);
    }
    return NULL;
}

/* Signals are the program's business, so these threads take none. */
static int start_members(rank_team *team, uint32_t count)
{
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    int failure = 0;
    while (!failure && team->member_count < count) {
        member *next = &team->members[team->member_count];
        next->team = team;
        next->rank = team->member_count + 1;
        sem_init(&next->may_start, 0, 0);
        failure = pthread_create(&next->thread, NULL, work, next);
        team->member_count += !failure;
    }
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return failure;
}

tenon_status team_create(uint32_t rank_count, rank_team **team, tenon_error *error)
{
    rank_team *made = calloc(1, sizeof *made + (rank_count - 1) * sizeof(member));
    if (!made)
        return FAIL_NO_MEMORY(error, "the ranks' threads");
    sem_init(&made->has_ended, 0, 0);
    const int failure = start_members(made, rank_count - 1);
    if (failure) {
        team_destroy(made);
        return TENON_FAIL(error, TENON_ERROR_NO_MEMORY,
                          "cannot start a thread for each of %u ranks: %s; raise the limit on "
                          "processes, or lower tensor_parallel_size",
                          rank_count, strerror(failure));
    }
    *team = made;
    return TENON_OK;
}

void team_destroy(rank_team *team)
{
    if (!team)
        return;
    team->task = NULL;
    for (uint32_t i = 0; i < team->member_count; i++) {
        sem_post(&team->members[i].may_start);
        pthread_join(team->members[i].thread, NULL);
        sem_destroy(&team->members[i].may_start);
    }
    sem_destroy(&team->has_ended);
    free(team);
}

tenon_status team_run(rank_team *team, team_task *task, const void *job, uint32_t *failed_rank,
                      tenon_error *error)
{
    team->task = task;
    team->job = job;
    for (uint32_t i = 0; i < team->member_count; i++)
        sem_post(&team->members[i].may_start);
    tenon_status status = task(job, 0, error);
    *failed_rank = 0;
    for (uint32_t i = 0; i < team->member_count; i++)
        await(&team->has_ended);

    for (uint32_t i = 0; i < team->member_count && status != TENON_ERROR_DEVICE; i++) {
        const member *each = &team->members[i];
        if (each->status == TENON_ERROR_DEVICE || (each->status && !status)) {
            status = each->status;
            *failed_rank = each->rank;
            *error = each->error;
        }
    }
    return status;
}
