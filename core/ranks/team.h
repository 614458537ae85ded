/* A thread for each rank, all doing one task at a time. */
#ifndef TENON_RANKS_TEAM_H
#define TENON_RANKS_TEAM_H

#include "base/error.h"

typedef struct rank_team rank_team;

typedef tenon_status team_task(const void *job, uint32_t rank, tenon_error *error);

tenon_status team_create(uint32_t rank_count, rank_team **team, tenon_error *error);
void team_destroy(rank_team *team); /* accepts NULL */

/* Rank 0 is the caller, and every other rank always has the same thread. Returns once all have
 * ended, with the failure of `*failed_rank`: the lowest whose device faulted, or else the lowest
 * that failed. */
tenon_status team_run(rank_team *team, team_task *task, const void *job, uint32_t *failed_rank,
                      tenon_error *error);

#endif
