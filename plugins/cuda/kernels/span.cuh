/* Which tokens the queries of a prefill item see, and where those queries are. */
#pragma once

#include "fragments.cuh"

struct visibility {
    uint32_t window;

    DEVICE uint32_t first_visible(uint32_t position) const
    {
        return position < window ? 0 : position - window + 1;
    }

    /* A later token's distance wraps around, to beyond any position. */
    DEVICE bool sees(uint32_t position, uint32_t token) const
    {
        return position - token < min(window, 1U << 31);
    }

    /* Whether every position from `low` to `high` sees all of `count` tokens. */
    DEVICE bool sees_all(uint32_t low, uint32_t high, uint32_t first_token, uint32_t count) const
    {
        return first_token + count - 1 <= low && first_token >= first_visible(high);
    }
};

struct prefill_span : visibility {
    prefill_item item;
    uint32_t kv_head, group;

    /* Work is numbered item * kv_heads + KV head. */
    DEVICE prefill_span(const attention_params &p, uint32_t work)
        : visibility{p.window}, item(p.items[work / p.cache.kv_heads]),
          kv_head(work % p.cache.kv_heads), group(p.query_heads / p.cache.kv_heads)
    {
    }

    DEVICE bool has(uint32_t query) const
    {
        return item.first_query + query < item.query_end;
    }

    /* Queries are counted from the item's first. Those beyond its last repeat that one. */
    DEVICE query_place locate(uint32_t query) const
    {
        const uint32_t number = min(item.first_query + query, item.query_end - 1);
        return {item.first_row + number / group, kv_head * group + number % group,
                item.first_position + number / group};
    }

    DEVICE uint32_t position(uint32_t query) const
    {
        return locate(query).position;
    }

    DEVICE uint32_t token_begin() const
    {
        return first_visible(position(0));
    }

    DEVICE uint32_t token_end() const
    {
        return item.first_position + (item.query_end - 1) / group + 1;
    }
};
