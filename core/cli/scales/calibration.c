#include "cli/scales/calibration.h"

#include "base/log.h"
#include "cli/scales/key_tally.h"
#include "engine/engine.h"

#include <inttypes.h>
#include <math.h>

/* What a head's largest value is stored as. Steps are finest just below a power of two, and the
 * large elements carry most of the error. The rest, up to 448, is room for other text and for
 * later positions, which can rotate a key to 1.41 times its largest element. */
#define STORED_MAXIMUM 256.0F
/* The most that a key less its offset may be stored as, at the worst of all positions. */
#define STORED_REACH 384.0

enum {
    FEW_TOKENS = 512,
};

static const char *const side_names[KV_SIDE_COUNT] = {"keys", "values"};

/* A pruned head holds only zeros, which any scale stores. */
static float scale_for(float maximum)
{
    return maximum > 0 ? maximum / STORED_MAXIMUM : 1;
}

/* `maxima` is [layer_count][kv_heads]. */
static tenon_status fit_side(const float *maxima, kv_side side, kv_scales *scales, float *largest,
                             tenon_error *error)
{
    for (uint32_t i = 0; i < scales->layer_count * scales->kv_heads; i++) {
        const float scale = scale_for(maxima[i]);
        if (!kv_scale_is_valid(scale))
            return TENON_FAIL(error, TENON_ERROR_INVALID,
                              "the %s of layer %u, head %u reach %g, which no scale fits: check "
                              "the weights, or use a wider dtype",
                              side_names[side], i / scales->kv_heads, i % scales->kv_heads,
                              (double)maxima[i]);
        scales->sides[side][i] = scale;
        *largest = fmaxf(*largest, maxima[i]);
    }
    return TENON_OK;
}

static tenon_status fit_scales(tenon_engine *engine, uint64_t token_count, kv_scales *scales,
                               tenon_error *error)
{
    TENON_TRY(saturation_read(&engine->saturation, error));
    TENON_TRY(kv_scales_create(&engine->description.config, scales, error));
    const size_t head_count = (size_t)scales->layer_count * scales->kv_heads;
    float largest[KV_SIDE_COUNT] = {0};
    for (kv_side side = 0; side < KV_SIDE_COUNT; side++)
        TENON_TRY(fit_side(engine->saturation.maxima + side * head_count, side, scales,
                           &largest[side], error));

    log_write(TENON_LOG_INFO, "calibrated on %" PRIu64 " tokens: keys reach %g, and values %g",
              token_count, (double)largest[KV_KEYS], (double)largest[KV_VALUES]);
    if (token_count < FEW_TOKENS)
        log_write(TENON_LOG_WARNING,
                  "scales from so few tokens may clip other text: use a few thousand");
    return TENON_OK;
}

/* Sets one head's offsets to its mean key, and gives the scale for what is left. Far beyond the
 * window, a slow pair has turned away from its mean, and the offset adds to it. Doubling makes room
 * for that, and changes the rounding of none but the tiniest values. */
static float fit_head(const key_element *elements, uint32_t head_size, uint64_t token_count,
                      float *offsets)
{
    double maximum = 0, reach = 0;
    for (uint32_t i = 0; i < head_size; i++) {
        const key_element *element = &elements[i];
        const double offset = offsets[i] = (float)(element->sum / (double)token_count);
        if (!kv_offset_is_valid(offset))
            return NAN;
        maximum = fmax(maximum, fmax(element->highest - offset, offset - element->lowest));
        reach = fmax(reach, element->reach + fabs(offset));
    }
    float scale = scale_for((float)maximum);
    while (kv_scale_is_valid(scale) && reach > (double)scale * STORED_REACH)
        scale *= 2;
    return scale;
}

/* Replaces the keys' scales. */
static tenon_status fit_key_offsets(const key_tally *keys, kv_scales *scales, tenon_error *error)
{
    TENON_TRY(kv_scales_create_key_offsets(scales, error));
    for (uint32_t i = 0; i < scales->layer_count * scales->kv_heads; i++) {
        const size_t first = (size_t)i * scales->head_size;
        const float scale = fit_head(keys->elements + first, scales->head_size, keys->token_count,
                                     scales->key_offsets + first);
        if (!kv_scale_is_valid(scale))
            return TENON_FAIL(error, TENON_ERROR_INVALID,
                              "no offset and scale fit the keys of layer %u, head %u: check the "
                              "weights, or pass --no-key-offsets",
                              i / scales->kv_heads, i % scales->kv_heads);
        scales->sides[KV_KEYS][i] = scale;
    }
    return TENON_OK;
}

static tenon_status tally_window(void *keys, tenon_engine *engine, tenon_error *error)
{
    return key_tally_add_prompt(keys, engine, error);
}

tenon_status calibration_run(const tenon_settings *settings, const corpus_flags *flags,
                             calibration_goal goal, model_config *config, kv_scales *scales,
                             tenon_error *error)
{
    *scales = (kv_scales){0};
    if (settings->load_format == LOAD_FORMAT_DUMMY)
        return TENON_FAIL(error, TENON_ERROR_SETTING,
                          "load_format is dummy, but scales for random weights fit no model: set "
                          "it to auto");
    if (settings->kv_cache_dtype != CACHE_AUTO || settings->quantization_param_path)
        log_write(TENON_LOG_NOTICE, "calibration measures in a cache of the model's dtype, so "
                                    "kv_cache_dtype and quantization_param_path do not apply");
    tenon_settings calibrating = *settings;
    calibrating.is_calibrating = true;

    const bool has_offsets = goal == CALIBRATE_SCALES_AND_KEY_OFFSETS;
    key_tally keys = {0};
    const corpus_purpose purpose = {.inspect = has_offsets ? tally_window : NULL, .context = &keys};
    tenon_engine *engine = NULL;
    corpus_result result;
    tenon_status status = corpus_run(&calibrating, flags, purpose, &engine, &result, error);
    if (status == TENON_OK) {
        *config = engine->description.config;
        status = fit_scales(engine, result.token_count, scales, error);
    }
    if (status == TENON_OK && has_offsets)
        status = fit_key_offsets(&keys, scales, error);
    key_tally_destroy(&keys);
    tenon_engine_close(engine);
    return status;
}
