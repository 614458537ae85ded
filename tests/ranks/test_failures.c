/* One rank fails in each call in turn, under a plugin that computes nothing and counts. */
#include "engine/graphs.h"
#include "model/needs.h"
#include "ranks/group.h"

#include "../base/testing.h"

enum {
    RANKS = 4,
    FAILING_RANK = 2,
};

struct tenon_device {
    int calls_left; /* until one fails; negative for never */
    int objects, collectives;
    bool is_capturing;
    tenon_status queue; /* what waiting gives */
};

static tenon_device devices[RANKS];

static tenon_status call(tenon_device *device, tenon_error *error)
{
    return device->calls_left-- == 0 ? TENON_FAIL(error, TENON_ERROR_NO_MEMORY, "it broke")
                                     : TENON_OK;
}

#define PLAIN_CALL(name, type)                                                                     \
    static tenon_status name(tenon_device *device, const type *args, tenon_error *error)           \
    {                                                                                              \
        (void)args;                                                                                \
        return call(device, error);                                                                \
    }

#define COLLECTIVE(name, type)                                                                     \
    static tenon_status name(tenon_device *device, const type *args, tenon_error *error)           \
    {                                                                                              \
        (void)args;                                                                                \
        device->collectives++;                                                                     \
        return call(device, error);                                                                \
    }

#define OBJECT(make, destroy, args_type, type)                                                     \
    static tenon_status make(tenon_device *device, const args_type *args, struct type **made,      \
                             tenon_error *error)                                                   \
    {                                                                                              \
        (void)args;                                                                                \
        TENON_TRY(call(device, error));                                                            \
        device->objects++;                                                                         \
        *made = (struct type *)device;                                                             \
        return TENON_OK;                                                                           \
    }                                                                                              \
    static void destroy(tenon_device *device, struct type *object)                                 \
    {                                                                                              \
        device->objects -= (void *)object == device;                                               \
    }

PLAIN_CALL(reserve, tenon_shape)
PLAIN_CALL(embed, tenon_embed_args)
PLAIN_CALL(linear, tenon_linear_args)
PLAIN_CALL(ffn, tenon_ffn_args)
PLAIN_CALL(write_rows, tenon_write_args)
PLAIN_CALL(attend, tenon_attention_args)
COLLECTIVE(sum, tenon_sum_args)
COLLECTIVE(gather, tenon_gather_args)
OBJECT(prepare, release, tenon_weight_args, tenon_weight)
OBJECT(create_activation, destroy_activation, tenon_activation_args, tenon_activation)
OBJECT(create_cache, destroy_cache, tenon_cache_args, tenon_cache)
OBJECT(create_graph, destroy_graph, void, tenon_graph)

static tenon_status open_device(const tenon_host *host, const tenon_open_args *args,
                                tenon_device **opened, tenon_error *error)
{
    (void)host;
    TENON_TRY(call(&devices[args->rank], error));
    *opened = &devices[args->rank];
    (*opened)->objects++;
    return TENON_OK;
}

static void close_device(tenon_device *device)
{
    if (device)
        device->objects--;
}

static tenon_status join(tenon_device *const *joined, uint32_t count, tenon_error *error)
{
    (void)joined, (void)count, (void)error;
    return TENON_OK;
}

static void free_transfer(tenon_device *device, void *memory)
{
    (void)device, (void)memory;
}

static tenon_status mark(tenon_device *device, uint64_t *issued, tenon_error *error)
{
    (void)device, (void)error;
    *issued = 0;
    return TENON_OK;
}

static tenon_status wait_for(tenon_device *device, uint64_t issued, uint32_t timeout_ms,
                             tenon_error *error)
{
    (void)issued, (void)timeout_ms;
    return TENON_FAIL(error, device->queue, "the queue stopped");
}

static tenon_status capture_begin(tenon_device *device, tenon_error *error)
{
    TENON_TRY(call(device, error));
    device->is_capturing = true;
    return TENON_OK;
}

static tenon_status capture_end(tenon_device *device, tenon_graph **graph, tenon_error *error)
{
    device->is_capturing = false;
    return create_graph(device, NULL, graph, error);
}

static const tenon_backend counting_plugin = {
    .device = &(const tenon_device_ops){.open = open_device,
                                        .close = close_device,
                                        .reserve = reserve,
                                        .transfer_free = free_transfer,
                                        .activation_create = create_activation,
                                        .activation_destroy = destroy_activation,
                                        .mark = mark,
                                        .wait = wait_for},
    .step = &(const tenon_step_ops){.end = call},
    .cache = &(const tenon_cache_ops){.create = create_cache,
                                      .destroy = destroy_cache,
                                      .write = write_rows},
    .attention = &(const tenon_attention_ops){.run = attend},
    .gemm = &(
        const tenon_gemm_ops){.prepare = prepare, .release = release, .linear = linear, .ffn = ffn},
    .token = &(const tenon_token_ops){.embed = embed},
    .graph = &(const tenon_graph_ops){.capture_begin = capture_begin,
                                      .capture_end = capture_end,
                                      .destroy = destroy_graph},
    .ranks = &(const tenon_rank_ops){.join = join, .sum = sum, .gather = gather},
};

/* Loads a model, captures its forward pass, and waits. */
static tenon_status work(forward_pass *pass, tenon_error *error)
{
    const tenon_backend *ops = pass->backend->ops;
    tenon_device *group = pass->backend->device;
    static model_config config;
    const test_path folder = source_path("tests/engine/small_model");
    assert_int_equal(model_config_read(folder.text, &config, error), TENON_OK);
    config.query_heads = RANKS;
    config.kv_heads = RANKS / 2;
    const tenon_requirements needs = model_requirements(&config);
    const tenon_shape shape = model_shape(&config, &needs);
    const model_load_args load = {&config, .format = LOAD_FORMAT_DUMMY, .backend = ops,
                                  .device = group, .shape = &shape};
    TENON_TRY(ops->device->reserve(group, &shape, error));
    TENON_TRY(model_load(&load, &pass->model, error));
    TENON_TRY(model_create_activations(pass->model, &shape, error));
    const tenon_cache_args cache = model_cache_args(pass->model, 1);
    TENON_TRY(ops->cache->create(group, &cache, &pass->cache, error));
    tenon_graph *graph = NULL;
    TENON_TRY(graph_capture(pass, &graph, error));
    ops->graph->destroy(group, graph);
    uint64_t end = 0;
    TENON_TRY(ops->device->mark(group, &end, error));
    return ops->device->wait(group, end, UINT32_MAX, error);
}

static tenon_status live(tenon_error *error)
{
    static backend_device backend;
    backend = (backend_device){.ops = &counting_plugin, .info = {.kind = "acme"}};
    for (uint32_t rank = 0; rank < RANKS; rank++)
        backend.rank_devices[rank] = (tenon_device_info){.index = 4 + rank, .kind = "acme"};
    const group_args args = {&backend, RANKS, .ffn_grain = 64};
    TENON_TRY(group_open(&args, &backend.ops, &backend.device, error));
    forward_pass pass = {.backend = &backend};
    const tenon_status status = work(&pass, error);
    backend.ops->cache->destroy(backend.device, pass.cache);
    model_free(pass.model);
    backend.ops->device->close(backend.device);
    return status;
}

static void reset_devices(void)
{
    for (uint32_t rank = 0; rank < RANKS; rank++)
        devices[rank] = (tenon_device){.calls_left = -1};
}

static void a_failure_names_its_rank_and_leaves_all_in_step(void **state)
{
    (void)state;
    tenon_error error;
    int failures = 0;
    for (tenon_status status = TENON_ERROR_INVALID; status != TENON_OK; failures++) {
        reset_devices();
        devices[FAILING_RANK].calls_left = failures;
        status = live(&error);
        assert_int_equal(status == TENON_OK, devices[FAILING_RANK].calls_left >= 0);
        if (status != TENON_OK)
            ASSERT_MENTIONS(error.message, "rank 2, on acme:6: it broke");
        for (uint32_t rank = 0; rank < RANKS; rank++) {
            assert_int_equal(devices[rank].objects, 0);
            assert_false(devices[rank].is_capturing);
            assert_int_equal(devices[rank].collectives, devices[0].collectives);
        }
    }
    assert_true(failures > 30);
}

static void a_fault_is_seen_behind_a_rank_that_waits_for_it(void **state)
{
    (void)state;
    tenon_error error;
    reset_devices();
    devices[0].queue = TENON_ERROR_TIMEOUT;
    devices[FAILING_RANK].queue = TENON_ERROR_DEVICE;
    assert_int_equal(live(&error), TENON_ERROR_DEVICE);
    ASSERT_MENTIONS(error.message, "rank 2, on acme:6: the queue stopped");
    assert_true(devices[0].objects > 10); /* freeing them would wait for ever */
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_failure_names_its_rank_and_leaves_all_in_step),
        cmocka_unit_test(a_fault_is_seen_behind_a_rank_that_waits_for_it),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
