/* Loading and the forward pass against a backend that computes nothing, and checks every promise
 * that the calls make about the calls after them. */
#include "model/model.h"
#include "model/needs.h"

#include <setjmp.h>
#include <stdlib.h>

#include <cmocka.h>

struct tenon_activation {
    uint32_t width;
    tenon_consumer readable_by;
    bool is_written;
};

struct tenon_weight {
    uint32_t rows, columns;
};

struct tenon_device {
    uint32_t live_objects, objects_left; /* creation fails once none are left */
    const tenon_weight *announced;
    tenon_activation *promised; /* the next call must consume it */
    uint32_t products, windowed_layers, ends;
};

static tenon_status take_object(tenon_device *device, tenon_error *error)
{
    if (device->objects_left == 0)
        return TENON_FAIL(error, TENON_ERROR_NO_MEMORY, "the device is full");
    device->objects_left--;
    device->live_objects++;
    return TENON_OK;
}

static tenon_status activation_create(tenon_device *device, const tenon_activation_args *args,
                                      tenon_activation **activation, tenon_error *error)
{
    TENON_TRY(take_object(device, error));
    *activation = test_malloc(sizeof **activation);
    **activation = (tenon_activation){.width = args->width};
    return TENON_OK;
}

static void activation_destroy(tenon_device *device, tenon_activation *activation)
{
    device->live_objects -= activation != NULL;
    test_free(activation);
}

static tenon_status prepare(tenon_device *device, const tenon_weight_args *args,
                            tenon_weight **weight, tenon_error *error)
{
    TENON_TRY(take_object(device, error));
    *weight = test_malloc(sizeof **weight);
    **weight = (tenon_weight){.columns = args->columns};
    for (uint32_t i = 0; i < args->part_count; i++)
        (*weight)->rows += args->parts[i]->rows;
    return TENON_OK;
}

static void release(tenon_device *device, tenon_weight *weight)
{
    device->live_objects -= weight != NULL;
    test_free(weight);
}

static void produce(tenon_device *device, tenon_activation *output, tenon_consumer consumer,
                    const tenon_weight *next_weight)
{
    assert_null(device->promised);
    output->is_written = true;
    output->readable_by = consumer;
    device->promised = consumer == TENON_CONSUMER_ANY ? NULL : output;
    device->announced = next_weight;
}

static void consume(tenon_device *device, const tenon_activation *input, tenon_consumer as)
{
    assert_true(input->is_written);
    if (input->readable_by == TENON_CONSUMER_ANY)
        return;
    assert_ptr_equal(input, device->promised);
    assert_int_equal(input->readable_by, as);
    device->promised = NULL;
}

static void multiply(tenon_device *device, const tenon_operand *operand, const tenon_weight *weight)
{
    if (device->products++)
        assert_ptr_equal(weight, device->announced);
    assert_int_equal(operand->input->width, weight->columns);
    consume(device, operand->input, TENON_CONSUMER_INPUT);
    if (operand->addend)
        consume(device, operand->addend, TENON_CONSUMER_ADDEND);
}

static tenon_status linear(tenon_device *device, const tenon_linear_args *args, tenon_error *error)
{
    (void)error;
    multiply(device, args->operand, args->weight);
    assert_int_equal(args->output->width, args->weight->rows);
    produce(device, args->output, args->consumer, args->next_weight);
    return TENON_OK;
}

static tenon_status ffn(tenon_device *device, const tenon_ffn_args *args, tenon_error *error)
{
    (void)error;
    multiply(device, args->operand, args->gate_up);
    assert_int_equal(args->gate_up->rows, 2 * args->down->columns);
    produce(device, args->output, args->consumer, args->next_weight);
    return TENON_OK;
}

static tenon_status embed(tenon_device *device, const tenon_embed_args *args, tenon_error *error)
{
    (void)error;
    produce(device, args->output, TENON_CONSUMER_ANY, NULL);
    return TENON_OK;
}

static tenon_status cache_write(tenon_device *device, const tenon_write_args *args,
                                tenon_error *error)
{
    (void)error;
    assert_ptr_equal(args->qkv, device->promised);
    return TENON_OK;
}

static tenon_status attend(tenon_device *device, const tenon_attention_args *args,
                           tenon_error *error)
{
    (void)error;
    assert_ptr_equal(args->next_weight, device->announced);
    consume(device, args->qkv, TENON_CONSUMER_CACHE_WRITE);
    produce(device, args->output, args->consumer, args->next_weight);
    device->windowed_layers |= (uint32_t)args->windowed << args->layer;
    return TENON_OK;
}

static tenon_status end(tenon_device *device, tenon_error *error)
{
    (void)error;
    assert_null(device->promised);
    assert_null(device->announced);
    device->ends++;
    return TENON_OK;
}

static const tenon_backend checking_backend = {
    .device = &(const tenon_device_ops){.activation_create = activation_create,
                                        .activation_destroy = activation_destroy},
    .step = &(const tenon_step_ops){.end = end},
    .cache = &(const tenon_cache_ops){.write = cache_write},
    .attention = &(const tenon_attention_ops){.run = attend},
    .gemm = &(
        const tenon_gemm_ops){.prepare = prepare, .release = release, .linear = linear, .ffn = ffn},
    .token = &(const tenon_token_ops){.embed = embed},
};

static tenon_status load(tenon_device *device, uint32_t layer_count, bool tied, model **loaded)
{
    const model_config config = {
        .names = &module_names_llama,
        .architecture = "Test",
        .dtype = TENON_DTYPE_BFLOAT16,
        .layer_count = layer_count,
        .hidden_size = 48,
        .ffn_size = 80,
        .vocab_size = 100,
        .query_heads = 4,
        .kv_heads = 2,
        .head_size = 64,
        .qkv_bias = true,
        .tied_embeddings = tied,
        .window = 8,
        .windowed = {true, false, true},
    };
    const tenon_requirements requirements = model_requirements(&config);
    const tenon_shape shape = model_shape(&config, &requirements);
    const model_load_args args = {
        .config = &config,
        .format = LOAD_FORMAT_DUMMY,
        .backend = &checking_backend,
        .device = device,
        .shape = &shape,
    };
    tenon_error error;
    TENON_TRY(model_load(&args, loaded, &error));
    const tenon_status status = model_create_activations(*loaded, &shape, &error);
    if (status != TENON_OK) {
        model_free(*loaded);
        *loaded = NULL;
    }
    return status;
}

static void hints_about_later_calls_come_true(void **state)
{
    (void)state;
    for (int tied = 0; tied < 2; tied++) {
        tenon_device device = {.objects_left = UINT32_MAX};
        tenon_error error;
        model *loaded = NULL;
        assert_int_equal(load(&device, 3, tied, &loaded), TENON_OK);
        device.objects_left = 0; /* a step allocates nothing */
        assert_int_equal(model_forward(loaded, NULL, &error), TENON_OK);
        assert_int_equal(device.products, 3 * 3 + 1);
        assert_int_equal(device.windowed_layers, 1 << 0 | 1 << 2);
        assert_int_equal(device.ends, 1);
        assert_true(model_logits(loaded)->is_written);
        assert_int_equal(model_logits(loaded)->readable_by, TENON_CONSUMER_ANY);
        model_free(loaded);
        assert_int_equal(device.live_objects, 0);
    }
}

static void running_out_of_device_memory_at_any_point_leaks_nothing(void **state)
{
    (void)state;
    model *loaded = NULL;
    for (uint32_t room = 0; !loaded; room++) {
        tenon_device device = {.objects_left = room};
        const tenon_status status = load(&device, 1, true, &loaded);
        assert_int_equal(status, loaded ? TENON_OK : TENON_ERROR_NO_MEMORY);
        assert_int_equal(device.objects_left, 0);
        model_free(loaded);
        assert_int_equal(device.live_objects, 0);
    }
}

static model_config read_bench_model(const char *name)
{
    char folder[4096];
    model_config config;
    tenon_error error;
    snprintf(folder, sizeof folder, "%s/tests/bench/models/%s", getenv("TEST_SOURCE_DIR"), name);
    assert_int_equal(model_config_read(folder, &config, &error), TENON_OK);
    return config;
}

/* The counts are those of transformers' num_parameters(). */
static void sizes_follow_from_the_config(void **state)
{
    (void)state;
    const model_config older = read_bench_model("llama-7b");
    const model_config newer = read_bench_model("llama-3.1-8b");
    assert_int_equal(model_parameter_count(&older), 6738415616);
    assert_int_equal(model_parameter_count(&newer), 8030261248);
    assert_int_equal(model_weight_bytes(&newer, TENON_DTYPE_BFLOAT16), 2 * 8030261248);
    assert_int_equal(model_cache_bytes_per_token(&older, TENON_DTYPE_FLOAT16), 512 << 10);
    assert_int_equal(model_cache_bytes_per_token(&newer, TENON_DTYPE_FP8_E5M2), 64 << 10);
}

/* Beside the head and the embedding, which keep 16 bits, and with a scale for 128 weights. */
static void quantized_and_routed_sizes_follow_too(void **state)
{
    (void)state;
    const model_config gptq = read_bench_model("llama-3.1-8b-gptq");
    const model_config routed = read_bench_model("qwen2-moe-16b-fp8");
    const uint64_t projections = UINT64_C(32) * 4096 * (6144 + 4096 + 3 * 14336);
    assert_int_equal(model_weight_bytes(&gptq, TENON_DTYPE_FLOAT16),
                     2 * (8030261248 - projections) + projections / 2 + 2 * projections / 128);
    assert_int_equal(model_parameter_count(&routed), 16879798272);

    const tenon_requirements needs = model_requirements(&routed);
    const tenon_shape shape = model_shape(&routed, &needs);
    assert_int_equal(needs.features, TENON_FEATURE_FP8_WEIGHTS | TENON_FEATURE_ROUTED_FFN |
                                         TENON_FEATURE_SHARED_EXPERT);
    assert_true(shape.expert_count == 64 && shape.experts_per_row == 6);
    assert_true(shape.expert_ffn_size == 1408 && shape.ffn_size == 2816);
}

static void features_are_required_only_when_used(void **state)
{
    (void)state;
    assert_int_equal(model_requirements(&(model_config){0}).features, 0);
    assert_int_equal(model_requirements(&(model_config){.window = 8}).features,
                     TENON_FEATURE_SLIDING_WINDOW);
    assert_int_equal(model_requirements(&(model_config){.head_norm = true}).features,
                     TENON_FEATURE_HEAD_NORM);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(hints_about_later_calls_come_true),
        cmocka_unit_test(running_out_of_device_memory_at_any_point_leaks_nothing),
        cmocka_unit_test(sizes_follow_from_the_config),
        cmocka_unit_test(quantized_and_routed_sizes_follow_too),
        cmocka_unit_test(features_are_required_only_when_used),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
