#include "checkpoint/quantization.h"

#include "base/dtype.h"
#include "base/json_settings.h"
#include "base/path.h"
#include "checkpoint/quantization_methods.h"

#include <string.h>
#include <strings.h>

static const struct {
    const char *name;
    method_reader *read;
} methods[] = {
    [METHOD_NONE] = {"none", NULL},
    [METHOD_FP8] = {"fp8", method_read_fp8},
    [METHOD_FBGEMM_FP8] = {"fbgemm_fp8", method_read_fbgemm_fp8},
    [METHOD_COMPRESSED_TENSORS] = {"compressed-tensors", method_read_compressed_tensors},
    [METHOD_MODELOPT] = {"modelopt", method_read_modelopt},
    [METHOD_GPTQ] = {"gptq", method_read_gptq},
    [METHOD_AWQ] = {"awq", method_read_awq},
};

const char *quantization_method_name(quantization_method method)
{
    return methods[method].name;
}

/* Older files do not name their method, but each has keys of its own. */
static quantization_method unnamed_method(const json_object *settings)
{
    if (json_member(settings, "quantization") || json_member(settings, "quant_algo"))
        return METHOD_MODELOPT;
    if (json_member(settings, "config_groups"))
        return METHOD_COMPRESSED_TENSORS;
    if (json_member(settings, "zero_point"))
        return METHOD_AWQ;
    if (json_member(settings, "bits") || json_member(settings, "w_bit"))
        return METHOD_GPTQ;
    return METHOD_NONE;
}

static tenon_status read_settings(void *target, const json_object *settings, tenon_error *error)
{
    quantization_config *config = target;
    const char *name = methods[unnamed_method(settings)].name;
    TENON_TRY(json_read_string(settings, "quant_method", &name, error));
    for (size_t i = METHOD_NONE + 1; i < ARRAY_LENGTH(methods); i++) {
        if (strcasecmp(name, methods[i].name) == 0) {
            config->method = (quantization_method)i;
            return methods[i].read(settings, config, error);
        }
    }
    return TENON_FAIL(error, TENON_ERROR_UNSUPPORTED,
                      "the \"quant_method\" %.40s is not supported; use the model's 16-bit "
                      "checkpoint, or one in fp8, fbgemm_fp8, compressed-tensors, modelopt, "
                      "gptq or awq",
                      name);
}

tenon_status quantization_read(const char *folder, const json_object *root,
                               quantization_config *config, tenon_error *error)
{
    static const char *const keys[] = {"quantization_config", "compression_config"};
    static const char *const files[] = {"hf_quant_config.json", "quantize_config.json",
                                        "quant_config.json"};
    *config = (quantization_config){0};
    for (size_t i = 0; i < ARRAY_LENGTH(keys); i++)
        if (json_member(root, keys[i]))
            return read_settings(config, json_member(root, keys[i]), error);
    for (size_t i = 0; i < ARRAY_LENGTH(files); i++) {
        char path[PATH_MAX];
        TENON_TRY(path_join(path, folder, files[i], error));
        if (path_is_present(path))
            return json_settings_read(path, read_settings, config, error);
    }
    return TENON_OK;
}

static bool matches(const quantization_config *config, quantization_request request)
{
    switch (request) {
    case QUANTIZATION_AUTO:
        return true;
    case QUANTIZATION_FP8:
        return config->has_fp8;
    case QUANTIZATION_PTPC_FP8:
        return config->while_loading;
    case QUANTIZATION_FBGEMM_FP8:
        return config->method == METHOD_FBGEMM_FP8;
    case QUANTIZATION_COMPRESSED_TENSORS:
        return config->method == METHOD_COMPRESSED_TENSORS;
    case QUANTIZATION_MODELOPT:
        return config->method == METHOD_MODELOPT;
    case QUANTIZATION_GPTQ:
    case QUANTIZATION_GPTQ_MARLIN:
        return config->method == METHOD_GPTQ;
    case QUANTIZATION_AWQ:
    case QUANTIZATION_AWQ_MARLIN:
        return config->method == METHOD_AWQ;
    case QUANTIZATION_MARLIN:
    case QUANTIZATION_MOE_WNA16:
        return config->has_integers;
    }
    return false;
}

tenon_status quantization_apply(quantization_config *config, quantization_request request,
                                tenon_error *error)
{
    const bool is_wide = config->dtype == TENON_DTYPE_NONE;
    if ((request == QUANTIZATION_FP8 || request == QUANTIZATION_PTPC_FP8) && is_wide) {
        config->has_fp8 = config->while_loading = true;
        config->dtype = TENON_DTYPE_FP8_E4M3FN;
        config->scale_rows = 1;
        config->input_scaling = TENON_INPUT_PER_ROW;
    }
    if (matches(config, request))
        return TENON_OK;
    if (is_wide)
        return TENON_FAIL(error, TENON_ERROR_SETTING,
                          "quantization is %s, but the checkpoint's weights are not quantized; "
                          "leave it unset, or set it to fp8 to quantize them while loading",
                          settings_quantization_name(request));
    return TENON_FAIL(error, TENON_ERROR_SETTING,
                      "quantization is %s, but the checkpoint is %s with %s weights; leave it "
                      "unset, and the checkpoint decides",
                      settings_quantization_name(request), methods[config->method].name,
                      dtype_name(config->dtype));
}
