#include "ranks/split.h"

#include <sys/param.h>

enum {
    VOCABULARY_GRAIN = 128,
    FINEST_GRAIN = 8, /* keeps packed integers in whole words */
};

bool split_is_possible(const split_plan *plan, uint32_t narrowest)
{
    const uint32_t ranks = plan->rank_count;
    return plan->query_heads % ranks == 0 &&
           (plan->kv_heads % ranks == 0 || ranks % plan->kv_heads == 0) &&
           howmany(narrowest, FINEST_GRAIN) >= ranks;
}

split_span split_query_heads(const split_plan *plan, uint32_t rank)
{
    const uint32_t each = plan->query_heads / plan->rank_count;
    return (split_span){rank * each, each};
}

split_span split_kv_heads(const split_plan *plan, uint32_t rank)
{
    return (split_span){rank * plan->kv_heads / plan->rank_count,
                        MAX(plan->kv_heads / plan->rank_count, 1)};
}

bool split_owns_kv_heads(const split_plan *plan, uint32_t rank)
{
    return rank * plan->kv_heads % plan->rank_count == 0;
}

static uint32_t grain_of(const split_plan *plan, rank_split split, uint32_t width)
{
    uint32_t grain = split == SPLIT_VOCABULARY ? VOCABULARY_GRAIN : plan->ffn_grain;
    while (grain > FINEST_GRAIN && howmany(width, grain) < plan->rank_count)
        grain /= 2;
    return grain;
}

/* Shares may differ by a grain, since equal ones would cut the tiles that share a scale. */
static split_span deal_grains(const split_plan *plan, rank_split split, uint32_t width,
                              uint32_t rank)
{
    const uint32_t grain = grain_of(plan, split, width), grains = howmany(width, grain);
    const uint32_t each = grains / plan->rank_count, spare = grains % plan->rank_count;
    const uint32_t first = (rank * each + MIN(rank, spare)) * grain;
    return (split_span){first, MIN((each + (rank < spare)) * grain, width - first)};
}

static split_span columns_of(const split_plan *plan, uint32_t heads_before, split_span heads)
{
    return (split_span){(heads_before + heads.first) * plan->head_size,
                        heads.count * plan->head_size};
}

uint32_t split_spans(const split_plan *plan, rank_split split, uint32_t width, uint32_t rank,
                     split_span spans[SPLIT_MAX_SPANS])
{
    if (split == SPLIT_NONE)
        spans[0] = (split_span){0, width};
    else if (split == SPLIT_QKV || split == SPLIT_ATTENDED)
        spans[0] = columns_of(plan, 0, split_query_heads(plan, rank));
    else
        spans[0] = deal_grains(plan, split, width, rank);
    if (split != SPLIT_QKV)
        return 1;
    spans[1] = columns_of(plan, plan->query_heads, split_kv_heads(plan, rank));
    spans[2] = columns_of(plan, plan->query_heads + plan->kv_heads, split_kv_heads(plan, rank));
    return 3;
}

uint32_t split_width(const split_plan *plan, rank_split split, uint32_t width, uint32_t rank)
{
    split_span spans[SPLIT_MAX_SPANS];
    uint32_t total = 0;
    for (uint32_t i = split_spans(plan, split, width, rank, spans); i-- > 0;)
        total += spans[i].count;
    return total;
}

uint32_t split_widest(const split_plan *plan, rank_split split, uint32_t width)
{
    const uint32_t grain = grain_of(plan, split, width);
    return MIN(howmany(howmany(width, grain), plan->rank_count) * grain, width);
}
