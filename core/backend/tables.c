/* The calls that every plugin must have, so that the core never tests for one. */
#include "backend/plugin.h"

#define REQUIRE(condition, what)                                                                   \
    do {                                                                                           \
        if (!(condition))                                                                          \
            return TENON_FAIL(error, TENON_ERROR_INVALID,                                          \
                              "lacks %s, which every plugin must have", (what));                   \
    } while (0)

#define REQUIRE_CALL(table, call)                                                                  \
    REQUIRE(ops->table &&TENON_HAS(ops->table, call) && ops->table->call, #table "." #call)

static tenon_status check_device(const tenon_backend *ops, tenon_error *error)
{
    REQUIRE_CALL(device, probe);
    REQUIRE_CALL(device, supports);
    REQUIRE_CALL(device, open);
    REQUIRE_CALL(device, close);
    REQUIRE_CALL(device, reserve);
    REQUIRE_CALL(device, memory);
    REQUIRE_CALL(device, transfer_alloc);
    REQUIRE_CALL(device, transfer_free);
    REQUIRE_CALL(device, activation_create);
    REQUIRE_CALL(device, activation_destroy);
    REQUIRE_CALL(device, activation_import);
    REQUIRE_CALL(device, activation_export);
    REQUIRE_CALL(device, mark);
    REQUIRE_CALL(device, wait);
    return TENON_OK;
}

static tenon_status check_cache(const tenon_backend *ops, tenon_error *error)
{
    REQUIRE_CALL(cache, block_bytes);
    REQUIRE_CALL(cache, create);
    REQUIRE_CALL(cache, destroy);
    REQUIRE_CALL(cache, write);
    REQUIRE_CALL(cache, copy_blocks);
    REQUIRE_CALL(cache, export_blocks);
    REQUIRE_CALL(cache, import_blocks);
    REQUIRE_CALL(cache, statistics);
    return TENON_OK;
}

static tenon_status check_step(const tenon_backend *ops, tenon_error *error)
{
    REQUIRE_CALL(step, plan);
    REQUIRE_CALL(step, end);
    REQUIRE_CALL(attention, run);
    REQUIRE_CALL(gemm, prepare);
    REQUIRE_CALL(gemm, release);
    REQUIRE_CALL(gemm, linear);
    REQUIRE_CALL(gemm, ffn);
    REQUIRE_CALL(token, embed);
    REQUIRE_CALL(token, set_history);
    REQUIRE_CALL(token, sample);
    return TENON_OK;
}

static tenon_status check_graph(const tenon_backend *ops, tenon_error *error)
{
    REQUIRE_CALL(graph, capture_begin);
    REQUIRE_CALL(graph, capture_end);
    REQUIRE_CALL(graph, replay);
    REQUIRE_CALL(graph, destroy);
    return TENON_OK;
}

static tenon_status check_ranks(const tenon_backend *ops, tenon_error *error)
{
    REQUIRE_CALL(ranks, join);
    REQUIRE_CALL(ranks, sum);
    REQUIRE_CALL(ranks, gather);
    REQUIRE_CALL(ranks, share_tokens);
    return TENON_OK;
}

static tenon_status check_options(const tenon_backend *ops, tenon_error *error)
{
    for (const tenon_option *const *each = ops->options; each && *each; each++) {
        const tenon_option *option = *each;
        REQUIRE(TENON_HAS(option, choices) && option->name, "the size and name of an option");
        REQUIRE(option->type != TENON_OPTION_CHOICE || option->choices, "the choices of an option");
    }
    return TENON_OK;
}

tenon_status plugin_check_tables(const tenon_backend *ops, tenon_error *error)
{
    REQUIRE(ops->name && ops->version && ops->description, "a name, version and description");
    TENON_TRY(check_options(ops, error));
    TENON_TRY(check_device(ops, error));
    TENON_TRY(check_cache(ops, error));
    TENON_TRY(check_step(ops, error));
    if (ops->ranks)
        TENON_TRY(check_ranks(ops, error));
    return ops->graph ? check_graph(ops, error) : TENON_OK;
}
