/* One stream of tokens, as the scheduler sees it. */
#ifndef TENON_ENGINE_SEQUENCE_H
#define TENON_ENGINE_SEQUENCE_H

#include "engine/prefix_cache.h"

#include <sys/queue.h>

typedef enum sequence_place {
    SEQUENCE_WAITING,
    SEQUENCE_RUNNING,
    SEQUENCE_RETIRED,
} sequence_place;

/* Sequences with the same prompt. */
typedef struct sequence_family {
    struct sequence *donor; /* a running member, whose prompt blocks the others share; or NULL */
} sequence_family;

typedef struct sequence {
    TAILQ_ENTRY(sequence) link;
    sequence_place place;
    sequence_family *family;
    bool may_stop_early; /* before final_length */
    bool has_started;    /* it has been admitted at least once */
    double started_at;   /* the first time, by clock_seconds */
    bool has_ended;      /* it only waits for its steps in flight */
    uint32_t steps_in_flight;
    uint32_t slot; /* of the sampler, while running */

    int32_t *tokens; /* [final_length] */
    uint32_t length; /* tokens that the host knows; the device may have sampled one more */
    uint32_t prompt_length, final_length;
    uint32_t computed;    /* positions whose keys and values are stored, or queued to be */
    uint32_t next_output; /* the first position whose logits are wanted and not yet queued */
    uint32_t reused;      /* prompt tokens found in the cache at the first admission */

    uint32_t *blocks; /* in the cache while running */
    uint32_t block_count;
    uint32_t shared_count;    /* leading blocks that another sequence held first */
    uint32_t published_count; /* leading blocks offered to the prefix cache */
    prefix_id published;      /* the id of those */
    uint32_t *swap_blocks;    /* in the swap space while waiting */
    uint32_t swap_count;
} sequence;

typedef TAILQ_HEAD(sequence_list, sequence) sequence_list;

typedef struct sequence_args {
    sequence_family *family;
    const int32_t *prompt;
    uint32_t prompt_length;
    uint32_t max_tokens; /* at least 1 */
    uint32_t block_size;
    bool scores_prompt, may_stop_early;
} sequence_args;

/* Takes all the memory that the sequence will need, so that no step allocates. */
tenon_status sequence_init(sequence *self, const sequence_args *args, tenon_error *error);
void sequence_destroy(sequence *self);

/* Positions that have a token, on the host or in the sequence's slot. */
static inline uint32_t sequence_extent(const sequence *self)
{
    return self->next_output < self->prompt_length ? self->prompt_length : self->next_output + 1;
}

/* Rows that could run now. The last token of all is sampled but never run. */
static inline uint32_t sequence_backlog(const sequence *self)
{
    const uint32_t extent = sequence_extent(self);
    return self->has_ended || extent == self->final_length ? 0 : extent - self->computed;
}

#endif
