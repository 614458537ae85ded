/* Which tokens the queries of a prefill item see, and where those queries are. */
#pragma once

#include "ptx.cuh"

struct prefill_span {
    prefill_item item;
    uint32_t kv_head, group, window;

    /* Work is numbered item * kv_heads + KV head. */
    DEVICE prefill_span(const attention_params &p, uint32_t work)
        : item(p.items[work / p.cache.kv_heads]), kv_head(work % p.cache.kv_heads),
          group(p.query_heads / p.cache.kv_heads), window(p.window)
    {
    }

    /* Queries are counted from the item's first. Those beyond its last repeat that one. */
    DEVICE uint32_t position(uint32_t query) const
    {
        return item.first_position + min(item.first_query + query, item.query_end - 1) / group;
    }

    DEVICE bool has(uint32_t query) const
    {
        return item.first_query + query < item.query_end;
    }

    /* In halves, within the queries or the output. */
    DEVICE uint64_t offset(const attention_params &p, uint32_t query) const
    {
        const uint32_t number = item.first_query + query;
        const uint64_t row = item.first_row + number / group;
        return (row * p.query_heads + kv_head * group + number % group) * HEAD_SIZE;
    }

    DEVICE const uint16_t *query(const attention_params &p, uint32_t number) const
    {
        return has(number) ? p.queries + offset(p, number) : nullptr;
    }

    DEVICE uint32_t first_visible(uint32_t position) const
    {
        return position < window ? 0 : position - window + 1;
    }

    DEVICE bool sees(uint32_t position, uint32_t token) const
    {
        return token <= position && position - token < window;
    }

    /* Whether every position from `low` to `high` sees all of `count` tokens. */
    DEVICE bool sees_all(uint32_t low, uint32_t high, uint32_t first_token, uint32_t count) const
    {
        return first_token + count - 1 <= low && first_token >= first_visible(high);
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
