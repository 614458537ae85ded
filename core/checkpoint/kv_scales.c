#include "checkpoint/kv_scales.h"

#include "base/dtype.h"
#include "base/file.h"
#include "base/log.h"
#include "checkpoint/kv_scales_file.h"
#include "checkpoint/kv_scales_tensors.h"

#include <stdlib.h>

static size_t scale_count(const kv_scales *self)
{
    return (size_t)KV_SIDE_COUNT * self->layer_count * self->kv_heads;
}

tenon_status kv_scales_create(const model_config *config, kv_scales *scales, tenon_error *error)
{
    *scales = (kv_scales){
        .layer_count = config->layer_count,
        .kv_heads = config->kv_heads,
        .head_size = config->head_size,
    };
    const size_t count = scale_count(scales);
    float *all = malloc(count * sizeof *all);
    if (!all)
        return FAIL_NO_MEMORY(error, "KV scales");
    for (size_t i = 0; i < count; i++)
        all[i] = 1;
    scales->sides[KV_KEYS] = all;
    scales->sides[KV_VALUES] = all + count / KV_SIDE_COUNT;
    return TENON_OK;
}

tenon_status kv_scales_create_key_offsets(kv_scales *self, tenon_error *error)
{
    self->key_offsets =
        calloc((size_t)self->layer_count * self->kv_heads * self->head_size, sizeof(float));
    return self->key_offsets ? TENON_OK : FAIL_NO_MEMORY(error, "key offsets");
}

void kv_scales_destroy(kv_scales *self)
{
    free(self->key_offsets);
    free(self->sides[KV_KEYS]);
    *self = (kv_scales){0};
}

static tenon_status check_cache(const char *path, tenon_dtype cache_dtype, tenon_error *error)
{
    if (!path || dtype_is_fp8(cache_dtype))
        return TENON_OK;
    return TENON_FAIL(error, TENON_ERROR_SETTING,
                      "quantization_param_path is set, but a %s cache takes no scales: set "
                      "kv_cache_dtype to fp8, or leave %s out",
                      dtype_name(cache_dtype), path);
}

/* E5M2 has float16's range, so only E4M3 misses its scales. */
static void warn_of_no_scales(const char *folder, tenon_dtype cache_dtype)
{
    if (cache_dtype != TENON_DTYPE_FP8_E4M3FN && cache_dtype != TENON_DTYPE_FP8_E4M3FNUZ)
        return;
    log_write(TENON_LOG_WARNING,
              "the model has no KV scales, so the %s cache uses 1 and clips values beyond %g: make "
              "some with `tenon calibrate`, and pass them as --quantization-param-path",
              dtype_name(cache_dtype), dtype_max(cache_dtype));

    char path[PATH_MAX];
    tenon_error ignored;
    if (folder && path_join(path, folder, "kv_cache_scales.json", &ignored) == TENON_OK &&
        path_is_file(path))
        log_write(TENON_LOG_NOTICE, "%s is read only if --quantization-param-path names it", path);
}

/* The same code stands for half as much in E4M3FNUZ, so twice the scale stores the same bytes.
 * Both E5M2 types cover all of E4M3's range as they are. */
static void adapt(kv_scales *self, tenon_dtype cache_dtype)
{
    if (cache_dtype == TENON_DTYPE_FP8_E4M3FNUZ)
        for (size_t i = 0; i < scale_count(self); i++)
            self->sides[KV_KEYS][i] *= 2;
}

tenon_status kv_scales_load(const model_config *config, const kv_scales_sources *sources,
                            tenon_dtype cache_dtype, kv_scales *scales, tenon_error *error)
{
    *scales = (kv_scales){0};
    TENON_TRY(check_cache(sources->path, cache_dtype, error));
    const bool has_own = sources->tensors && kv_scales_claim_tensors(sources->tensors, config);

    if (sources->path) {
        TENON_TRY(kv_scales_read_file(sources->path, config, scales, error));
        log_write(TENON_LOG_INFO, "KV scales: from %s%s%s", sources->path,
                  scales->key_offsets ? ", with key offsets" : "",
                  has_own ? ", in place of the checkpoint's" : "");
    } else if (has_own && dtype_is_fp8(cache_dtype)) {
        TENON_TRY(kv_scales_read_tensors(sources->tensors, config, scales, error));
        log_write(TENON_LOG_INFO, "KV scales: from the checkpoint");
    } else if (has_own) {
        log_write(TENON_LOG_INFO, "KV scales: a %s cache has no use for the checkpoint's",
                  dtype_name(cache_dtype));
    } else {
        warn_of_no_scales(sources->folder, cache_dtype);
    }
    adapt(scales, cache_dtype);
    return TENON_OK;
}
