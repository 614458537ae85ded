#include "cli/calibration.h"

#include "base/log.h"
#include "engine/engine.h"

#include <inttypes.h>
#include <math.h>

enum {
    /* What a head's largest value is stored as. Steps are finest just below a power of two, and the
     * large elements carry most of the error. The rest, up to 448, is room for other text and for
     * later positions, which can rotate a key to 1.41 times its largest element. */
    STORED_MAXIMUM = 256,
    FEW_TOKENS = 512,
};

static const char *const side_names[KV_SIDE_COUNT] = {"keys", "values"};

/* `maxima` is [layer_count][kv_heads]. */
static tenon_status fit_side(const float *maxima, kv_side side, kv_scales *scales, float *largest,
                             tenon_error *error)
{
    for (uint32_t i = 0; i < scales->layer_count * scales->kv_heads; i++) {
        /* A pruned head holds only zeros, which any scale stores. */
        const float scale = maxima[i] > 0 ? maxima[i] / STORED_MAXIMUM : 1;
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

tenon_status calibration_run(const tenon_settings *settings, const corpus_flags *flags,
                             model_config *config, kv_scales *scales, tenon_error *error)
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

    tenon_engine *engine = NULL;
    corpus_result result;
    tenon_status status =
        corpus_run(&calibrating, flags, CORPUS_FILL_CACHE, &engine, &result, error);
    if (status == TENON_OK) {
        *config = engine->description.config;
        status = fit_scales(engine, result.token_count, scales, error);
    }
    tenon_engine_close(engine);
    return status;
}
