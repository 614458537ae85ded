/* Verdicts, memory, activations and marks. */
#include "conform/cases.h"

#include "conform/activation.h"

#include <inttypes.h>

static void verdicts(trial *t)
{
    tenon_requirements requirements = t->requirements;
    requirements.features = UINT64_C(1) << 62;
    const tenon_verdict verdict = trial_ask(t, &requirements);
    if (verdict.support != TENON_SUPPORT_UNSUPPORTED)
        trial_fail(t, "device.supports accepts a feature bit that it cannot know");
    if (!verdict.reason[0])
        trial_fail(t, "device.supports refuses without a reason");

    requirements = t->requirements;
    requirements.cache_dtype = requirements.model_dtype;
    if (trial_ask(t, &requirements).support == TENON_SUPPORT_UNSUPPORTED)
        trial_fail(t, "device.supports refuses a cache of the model's own dtype");
    requirements.head_size = 0;
    if (trial_ask(t, &requirements).support == TENON_SUPPORT_UNSUPPORTED)
        trial_fail(t, "device.supports refuses head size 0, which stands for no model yet");
}

static void memory(trial *t)
{
    trial_reserve(t, (trial_scene){0});
    tenon_memory seen = {.size = sizeof seen};
    TRIAL_CALL(t, device, memory, &seen);
    if (!seen.free_bytes || seen.free_bytes > seen.total_bytes)
        trial_fail(t, "device.memory gives %" PRIu64 " bytes free of %" PRIu64, seen.free_bytes,
                   seen.total_bytes);
}

static void destroying_null(trial *t)
{
    const tenon_backend *backend = t->backend;
    backend->device->close(NULL);
    backend->device->transfer_free(t->device, NULL);
    backend->device->activation_destroy(t->device, NULL);
    backend->gemm->release(t->device, NULL);
    backend->cache->destroy(t->device, NULL);
    if (backend->graph)
        backend->graph->destroy(t->device, NULL);
}

static void activations(trial *t)
{
    trial_reserve(t, (trial_scene){.hidden_size = 37, .vocab_size = 101, .max_rows = 19});
    test_activation *hidden = test_activation_create(t, "activation", 37);
    const expected values = expected_random(t, 19, 37);
    test_activation_load(t, hidden, &values, 19);
    test_activation_check(t, hidden, &values, 19, 19);

    test_activation *logits = test_logits_create(t);
    const expected wide = expected_zeros(t, 7, 101);
    for (size_t i = 0; i < (size_t)wide.rows * wide.width; i++)
        wide.values[TRACK_EXACT][i] = wide.values[TRACK_ROUNDED][i] = (float)trial_normal(t);
    test_activation_load(t, logits, &wide, wide.rows);
    test_activation_check(t, logits, &wide, wide.rows, wide.rows);
}

/* More marks than a ring of events would hold. */
static void marks(trial *t)
{
    uint64_t all[300] = {0};
    const size_t last = ARRAY_LENGTH(all) - 1;
    trial_reserve(t, (trial_scene){0});
    for (size_t i = 0; i <= last; i++)
        TRIAL_CALL(t, device, mark, &all[i]);
    const tenon_status polled = t->backend->device->wait(t->device, all[last], 0, &t->error);
    if (polled != TENON_ERROR_TIMEOUT)
        trial_check(t, "device.wait", polled);

    TRIAL_CALL(t, device, wait, all[0], UINT32_MAX);
    TRIAL_CALL(t, device, wait, all[last], UINT32_MAX);
    for (size_t i = 0; i <= last; i++)
        TRIAL_CALL(t, device, wait, all[i], 0);
}

const conform_case device_cases[] = {
    CONFORM_CASE("device.verdicts", verdicts, SPREAD_EACH, SPREAD_EACH),
    CONFORM_CASE("device.memory", memory, SPREAD_ONCE, SPREAD_ONCE),
    CONFORM_CASE("device.destroying_null", destroying_null, SPREAD_ONCE, SPREAD_ONCE),
    CONFORM_CASE("device.activations", activations, SPREAD_DTYPES, SPREAD_DTYPES),
    CONFORM_CASE("device.marks", marks, SPREAD_ONCE, SPREAD_ONCE),
    {0},
};
