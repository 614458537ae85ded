#include "conform/mimic.h"

#include "base/dtype.h"
#include "conform/reference.h"
#include "wrapper/recorder.h"

#include <stdlib.h>
#include <string.h>

enum {
    MOST_ACTIVATIONS = 64,
    MOST_PARTS = 256,
    MOST_SAMPLES = 512,
};

typedef struct known_activation {
    const tenon_activation *handle;
    tenon_activation_args args;
} known_activation;

static struct {
    const tenon_backend *cpu;
    mimic_fault fault;
    tenon_requirements requirements;
    uint64_t block_bytes;
    uint32_t slot_count, rows;
    uint32_t block_count, last_block, last_length; /* of the cache, and of the last sequence */
    known_activation activations[MOST_ACTIVATIONS];
    size_t activation_count;
} mimic;

/* ---- The device ---- */

static tenon_status supports(const tenon_host *host, const tenon_device_info *device,
                             const tenon_requirements *requirements, tenon_verdict *verdict,
                             tenon_error *error)
{
    tenon_requirements asked = *requirements;
    if (mimic.fault == FAULT_ACCEPTS_ANY_FEATURE)
        asked.features = 0;
    return mimic.cpu->device->supports(host, device, &asked, verdict, error);
}

static tenon_status reserve(tenon_device *device, const tenon_shape *given, tenon_error *error)
{
    tenon_shape shape = *given;
    mimic.requirements = *shape.requirements;
    mimic.slot_count = shape.slot_count;
    mimic.activation_count = 0;
    shape.requirements = &mimic.requirements;
    if (mimic.fault == FAULT_FN_READ_AS_FNUZ)
        mimic.requirements.cache_dtype = TENON_DTYPE_FP8_E4M3FNUZ;
    if (mimic.fault == FAULT_ROPE_SCALE_IGNORED)
        shape.rope_scale = 1;
    shape.window += mimic.fault == FAULT_WINDOW_ONE_TOO_WIDE;
    return mimic.cpu->device->reserve(device, &shape, error);
}

static tenon_status activation_create(tenon_device *device, const tenon_activation_args *args,
                                      tenon_activation **activation, tenon_error *error)
{
    if (mimic.activation_count == MOST_ACTIVATIONS)
        return TENON_FAIL(error, TENON_ERROR_NO_MEMORY, "the mimic has too many activations");
    TENON_TRY(mimic.cpu->device->activation_create(device, args, activation, error));
    mimic.activations[mimic.activation_count++] = (known_activation){*activation, *args};
    return TENON_OK;
}

/* Also notes what the forward calls need to know of the step. */
static uint64_t graph_key(const tenon_batch *batch)
{
    mimic.rows = 0;
    for (uint32_t s = 0; s < batch->sequence_count; s++)
        mimic.rows += batch->row_counts[s];
    const uint32_t last = batch->sequence_count - 1;
    mimic.last_length = batch->lengths[last];
    mimic.last_block = batch->blocks[last][(mimic.last_length - 1) / mimic.requirements.block_size];
    const bool has_key = mimic.fault != FAULT_NO_KEY_FOR_ONE_ROW || mimic.rows > 1;
    return has_key ? (mimic.rows + 3) / 4 : 0;
}

/* ---- Forward calls ---- */

/* Rounds the step's rows of an activation to `dtype`, and spoils them if it is to. */
static tenon_status store_as(tenon_device *device, tenon_activation *activation, tenon_dtype dtype,
                             tenon_error *error)
{
    const known_activation *known = mimic.activations;
    while (known->handle != activation)
        known++;
    if (known->args.is_logits)
        return TENON_OK;
    const size_t width = known->args.width, count = mimic.rows * width;
    float *values = calloc(count + width, sizeof *values);
    if (!values)
        return FAIL_NO_MEMORY(error, "an activation");

    const tenon_device_ops *ops = mimic.cpu->device;
    tenon_status status = ops->activation_export(device, activation, values, mimic.rows + 1, error);
    for (size_t i = 0; i < count; i++)
        values[i] = (float)dtype_round(dtype, values[i]);
    if (mimic.fault == FAULT_ONE_ELEMENT_OFF && mimic.rows > 64)
        values[count - 1] += 0.05F;
    if (mimic.fault == FAULT_WRITE_PAST_LAST_ROW)
        values[count] = 0;
    if (status == TENON_OK)
        status = ops->activation_import(device, activation, values, mimic.rows + 1, error);
    free(values);
    return status;
}

static tenon_status store(tenon_device *device, tenon_activation *activation, tenon_error *error)
{
    return store_as(device, activation, mimic.requirements.model_dtype, error);
}

static tenon_status run_product(tenon_device *device, forward_call call, tenon_error *error)
{
    if (mimic.fault == FAULT_DEVICE_LOST)
        return TENON_FAIL(error, TENON_ERROR_DEVICE, "an illegal address");
    if (mimic.fault == FAULT_OUTPUT_UNWRITTEN && mimic.rows == 17)
        return TENON_OK;
    if (mimic.fault == FAULT_EPSILON_IGNORED)
        call.operand.norm_epsilon = 0;
    if (mimic.fault == FAULT_NEVER_RENORMALIZES && call.kind == CALL_FFN)
        call.ffn.renormalize = false;
    TENON_TRY(recorder_run(device, call, error));
    if (call.operand.addend)
        TENON_TRY(store(device, call.operand.input, error));
    return store(device, call.kind == CALL_LINEAR ? call.linear.output : call.ffn.output, error);
}

/* Changes the first byte of one token's key, in a cache of one-byte values. */
static tenon_status scribble(tenon_device *device, tenon_cache *cache, uint32_t block, size_t token,
                             tenon_error *error)
{
    uint8_t *bytes = malloc(mimic.block_bytes);
    if (!bytes)
        return FAIL_NO_MEMORY(error, "a block");
    tenon_status status = mimic.cpu->cache->export_blocks(device, cache, &block, 1, bytes, error);
    if (status == TENON_OK) {
        bytes[token * mimic.requirements.head_size] = 0x11;
        status = mimic.cpu->cache->import_blocks(device, cache, &block, 1, bytes, error);
    }
    free(bytes);
    return status;
}

static tenon_status write_astray(tenon_device *device, tenon_cache *cache, tenon_error *error)
{
    const uint32_t next_token = mimic.last_length % mimic.requirements.block_size;
    if (mimic.fault == FAULT_PADDING_ROW_STORED && next_token)
        return scribble(device, cache, mimic.last_block, next_token, error);
    if (mimic.fault == FAULT_WRITE_PAST_BLOCK && mimic.last_block + 1 < mimic.block_count)
        return scribble(device, cache, mimic.last_block + 1, 0, error);
    if (mimic.fault == FAULT_STRAY_CACHE_WRITE)
        return mimic.cpu->cache->copy_blocks(device, cache, &(uint32_t){1}, &(uint32_t){0}, 1,
                                             error);
    return TENON_OK;
}

static tenon_status forward(tenon_device *device, forward_call call, call_occasion occasion,
                            tenon_error *error)
{
    if (occasion == CALL_IS_CAPTURED && mimic.fault != FAULT_CAPTURE_RUNS)
        return TENON_OK;
    if (occasion == CALL_IS_REPLAYED && mimic.fault == FAULT_GRAPH_LOSES_A_CALL &&
        call.kind == CALL_FFN)
        return TENON_OK;

    switch (call.kind) {
    case CALL_EMBED:
        TENON_TRY(recorder_run(device, call, error));
        return store(device, call.embed.output, error);
    case CALL_WRITE:
        TENON_TRY(recorder_run(device, call, error));
        TENON_TRY(write_astray(device, call.write.cache, error));
        /* The cpu plugin leaves the rotated queries there. */
        TENON_TRY(store(device, call.write.qkv, error));
        return store_as(device, call.write.qkv,
                        reference_attention_dtype(mimic.requirements.cache_dtype), error);
    case CALL_ATTEND:
        call.attend.scale *= mimic.fault == FAULT_SOFTMAX_SCALE_OFF ? 1.03F : 1;
        TENON_TRY(recorder_run(device, call, error));
        return store(device, call.attend.output, error);
    default:
        return run_product(device, call, error);
    }
}

/* ---- Weights, the cache and the sampler ---- */

static tenon_status prepare(tenon_device *device, const tenon_weight_args *given,
                            tenon_weight **weight, tenon_error *error)
{
    static tenon_weight_part parts[MOST_PARTS];
    const tenon_weight_part *list[MOST_PARTS];
    tenon_weight_args args = *given;
    const uint32_t count = args.part_count * (args.expert_count ? args.expert_count : 1);
    for (uint32_t i = 0; i < count && i < MOST_PARTS; i++) {
        parts[i] = *given->parts[i];
        list[i] = &parts[i];
        if (mimic.fault == FAULT_BIAS_IGNORED)
            parts[i].bias = NULL;
        if (mimic.fault == FAULT_ZEROS_IGNORED)
            parts[i].zeros = NULL;
        if (mimic.fault == FAULT_COLUMN_ORDER_IGNORED)
            parts[i].column_order = NULL;
        if (mimic.fault == FAULT_FIRST_PART_SCALE_FOR_ALL && parts[i].scale_rows == parts[i].rows)
            parts[i].scales = parts[0].scales;
    }
    args.parts = list;
    return mimic.cpu->gemm->prepare(device, &args, weight, error);
}

static tenon_status create_cache(tenon_device *device, const tenon_cache_args *given,
                                 tenon_cache **cache, tenon_error *error)
{
    tenon_cache_args args = *given;
    if (mimic.fault == FAULT_CACHE_SCALES_IGNORED)
        args.value_scales = NULL;
    if (mimic.fault == FAULT_KEY_OFFSETS_IGNORED)
        args.key_offsets = NULL;
    if (mimic.fault == FAULT_CACHE_SCALES_SWAPPED) {
        args.key_scales = given->value_scales;
        args.value_scales = given->key_scales;
    }
    mimic.block_count = args.block_count;
    TENON_TRY(mimic.cpu->cache->block_bytes(device, args.layer_count, &mimic.block_bytes, error));
    return mimic.cpu->cache->create(device, &args, cache, error);
}

static tenon_status copy_blocks(tenon_device *device, tenon_cache *cache, const uint32_t *sources,
                                const uint32_t *targets, uint32_t count, tenon_error *error)
{
    count -= mimic.fault == FAULT_COPY_DROPS_A_BLOCK && count > 1;
    return mimic.cpu->cache->copy_blocks(device, cache, sources, targets, count, error);
}

static tenon_status export_blocks(tenon_device *device, const tenon_cache *cache,
                                  const uint32_t *blocks, uint32_t count, void *transfer,
                                  tenon_error *error)
{
    if (mimic.fault == FAULT_EXPORT_OVERRUNS)
        ((uint8_t *)transfer)[count * mimic.block_bytes] = 0;
    return mimic.cpu->cache->export_blocks(device, cache, blocks, count, transfer, error);
}

static tenon_status statistics(tenon_device *device, const tenon_cache *cache,
                               const tenon_cache_statistics *seen, tenon_error *error)
{
    TENON_TRY(mimic.cpu->cache->statistics(device, cache, seen, error));
    /* The first head of each of two layers of three heads, as cache.rounding has them. */
    if (mimic.fault == FAULT_SATURATIONS_UNCOUNTED)
        seen->key_saturations[0] = seen->key_saturations[3] = 0;
    return TENON_OK;
}

static tenon_status set_history(tenon_device *device, const tenon_history *given,
                                tenon_error *error)
{
    tenon_history history = *given;
    if (mimic.fault == FAULT_PROMPT_COUNTS_AS_GENERATED) {
        history.generated_count += history.prompt_count;
        history.prompt_count = 0;
    }
    return mimic.cpu->token->set_history(device, &history, error);
}

static tenon_status sample(tenon_device *device, const tenon_sample_args *given, tenon_error *error)
{
    const tenon_sampling *list[MOST_SAMPLES];
    tenon_sampling *rows = calloc(MOST_SAMPLES, sizeof *rows);
    if (!rows)
        return FAIL_NO_MEMORY(error, "the samples");
    tenon_sample_args args = *given;
    for (uint32_t i = 0; i < args.count && i < MOST_SAMPLES; i++) {
        rows[i] = *given->rows[i];
        list[i] = &rows[i];
        rows[i].top_k += mimic.fault == FAULT_TOP_K_ONE_TOO_MANY && rows[i].top_k;
        if (mimic.fault == FAULT_TOP_P_IGNORED)
            rows[i].top_p = 1;
        if (mimic.fault == FAULT_WRONG_SLOT)
            rows[i].slot = (rows[i].slot + 1) % mimic.slot_count;
    }
    args.rows = list;
    const tenon_status status = mimic.cpu->token->sample(device, &args, error);
    free(rows);
    for (uint32_t i = 0; mimic.fault == FAULT_NO_TOKEN_IS_CERTAIN && i < args.count; i++)
        if (args.samples[i].token == TENON_NO_TOKEN)
            args.samples[i].logprob = 0;
    return status;
}

backend_device mimic_wrap(const backend_device *cpu, mimic_fault fault)
{
    static wrapper_tables tables;
    memset(&mimic, 0, sizeof mimic);
    mimic.cpu = cpu->ops;
    mimic.fault = fault;
    wrapper_copy_tables(&tables, cpu->ops, "mimic");
    recorder_install(&tables, cpu->ops, (recorder_hooks){forward, graph_key});
    tables.backend.ranks = NULL; /* its state is that of one device */
    tables.device.supports = supports;
    tables.device.reserve = reserve;
    tables.device.activation_create = activation_create;
    tables.cache.create = create_cache;
    tables.cache.copy_blocks = copy_blocks;
    tables.cache.export_blocks = export_blocks;
    tables.cache.statistics = statistics;
    tables.gemm.prepare = prepare;
    tables.token.set_history = set_history;
    tables.token.sample = sample;

    backend_device wrapped = *cpu;
    wrapped.ops = &tables.backend;
    return wrapped;
}
