/* Turns `auto` and `fp8` into exact types, by asking the plugin about each that they could mean. */
#include "backend/survey.h"

#include "config/text.h"

/* In order of preference, and ending with TENON_DTYPE_NONE. */
typedef struct dtype_list {
    tenon_dtype types[4];
} dtype_list;

/* The checkpoint's own type comes first, and then whatever loses least of it. */
static dtype_list model_dtypes(tenon_dtype stored)
{
    switch (stored) {
    case TENON_DTYPE_FLOAT32:
        return (dtype_list){{stored, TENON_DTYPE_BFLOAT16, TENON_DTYPE_FLOAT16}};
    case TENON_DTYPE_FLOAT16:
        return (dtype_list){{stored, TENON_DTYPE_FLOAT32, TENON_DTYPE_BFLOAT16}};
    default:
        return (dtype_list){{TENON_DTYPE_BFLOAT16, TENON_DTYPE_FLOAT32, TENON_DTYPE_FLOAT16}};
    }
}

static dtype_list cache_dtypes(cache_request request, tenon_dtype scheme, tenon_dtype model_dtype)
{
    static const dtype_list meanings[] = {
        [CACHE_FLOAT16] = {{TENON_DTYPE_FLOAT16}},
        [CACHE_BFLOAT16] = {{TENON_DTYPE_BFLOAT16}},
        [CACHE_ANY_E4M3] = {{TENON_DTYPE_FP8_E4M3FN, TENON_DTYPE_FP8_E4M3FNUZ}},
        [CACHE_ANY_E5M2] = {{TENON_DTYPE_FP8_E5M2, TENON_DTYPE_FP8_E5M2FNUZ}},
        [CACHE_E4M3FN] = {{TENON_DTYPE_FP8_E4M3FN}},
        [CACHE_E4M3FNUZ] = {{TENON_DTYPE_FP8_E4M3FNUZ}},
        [CACHE_E5M2FNUZ] = {{TENON_DTYPE_FP8_E5M2FNUZ}},
    };
    if (request != CACHE_AUTO)
        return meanings[request];
    switch (scheme) {
    case TENON_DTYPE_NONE:
        return (dtype_list){{model_dtype}};
    case TENON_DTYPE_FP8_E4M3FN:
        return meanings[CACHE_ANY_E4M3];
    case TENON_DTYPE_FP8_E5M2:
        return meanings[CACHE_ANY_E5M2];
    default:
        return (dtype_list){{scheme}};
    }
}

static tenon_verdict refusal(const char *reason)
{
    tenon_verdict verdict = {.size = sizeof verdict};
    text_append(verdict.reason, sizeof verdict.reason, "%s", reason);
    return verdict;
}

/* A failure is no refusal of this type alone: to try another would be a silent fallback. */
static tenon_verdict ask(backend_candidate *candidate, const tenon_requirements *requirements)
{
    if (candidate->has_failed)
        return candidate->verdict;
    tenon_verdict verdict;
    tenon_error failure = {{0}};
    const tenon_status status =
        plugin_supports(candidate->plugin, &candidate->device, requirements, &verdict, &failure);
    if (status == TENON_OK)
        return verdict;
    candidate->has_failed = status != TENON_ERROR_UNSUPPORTED;
    if (candidate->has_failed)
        candidate->verdict = refusal(failure.message);
    return refusal(failure.message);
}

/* Asked without the model's other needs, so that a refusal of those is not blamed on the type. */
static tenon_dtype first_accepted(backend_candidate *candidate, dtype_list list)
{
    for (const tenon_dtype *type = list.types; *type != TENON_DTYPE_NONE; type++) {
        const tenon_requirements plain = {
            .size = sizeof plain, .model_dtype = *type, .cache_dtype = *type};
        if (ask(candidate, &plain).support != TENON_SUPPORT_UNSUPPORTED)
            return *type;
    }
    return list.types[0];
}

/* A plugin from before key offsets can name only a bit, so the core gives the cause and remedy. */
static void require_key_offsets(backend_candidate *candidate)
{
    if (candidate->verdict.support == TENON_SUPPORT_UNSUPPORTED)
        return;
    candidate->requirements.features |= TENON_FEATURE_KEY_OFFSETS;
    candidate->verdict = ask(candidate, &candidate->requirements);
    if (candidate->verdict.support == TENON_SUPPORT_UNSUPPORTED && !candidate->has_failed)
        candidate->verdict = refusal("cannot apply the key offsets in quantization_param_path: "
                                     "make a file with `tenon calibrate --no-key-offsets`");
}

static void require_ranks(const backend_survey *survey, backend_candidate *candidate,
                          uint32_t count)
{
    if (candidate->verdict.support == TENON_SUPPORT_UNSUPPORTED)
        return;
    candidate->requirements.features |= TENON_FEATURE_RANKS;
    candidate->verdict = candidate->plugin->ops.ranks
                             ? ask(candidate, &candidate->requirements)
                             : refusal("lacks tensor parallelism: set tensor_parallel_size to 1");
    const uint32_t found = survey_find_ranks(survey, candidate, count, NULL);
    if (candidate->verdict.support == TENON_SUPPORT_UNSUPPORTED || found == count)
        return;
    candidate->verdict = refusal("");
    text_append(candidate->verdict.reason, sizeof candidate->verdict.reason,
                "tensor_parallel_size is %u, but from this device on the node has %u of its "
                "architecture: lower it, or make more devices visible",
                count, found);
}

void survey_judge(const backend_survey *survey, backend_candidate *candidate)
{
    if (*candidate->device.problem) {
        candidate->verdict = refusal(candidate->device.problem);
        return;
    }
    const tenon_settings settings =
        settings_for_plugin(survey->args.settings, candidate->plugin->name);
    tenon_requirements asked = survey->args.needs ? *survey->args.needs : (tenon_requirements){0};
    asked.size = sizeof asked;
    asked.block_size = settings.block_size;
    asked.model_dtype = settings.dtype != TENON_DTYPE_NONE
                            ? settings.dtype
                            : first_accepted(candidate, model_dtypes(asked.model_dtype));

    const tenon_dtype scheme = settings.is_calibrating ? TENON_DTYPE_NONE : asked.cache_dtype;
    const dtype_list caches = cache_dtypes(settings.kv_cache_dtype, scheme, asked.model_dtype);
    for (size_t i = 0; caches.types[i] != TENON_DTYPE_NONE; i++) {
        asked.cache_dtype = caches.types[i];
        const tenon_verdict verdict = ask(candidate, &asked);
        if (i == 0 || verdict.support > candidate->verdict.support) {
            candidate->verdict = verdict;
            candidate->requirements = asked;
            candidate->requirements.block_size = verdict.block_size;
        }
    }

    const char *scales = settings.quantization_param_path;
    if (scales && survey->args.has_key_offsets && survey->args.has_key_offsets(scales))
        require_key_offsets(candidate);
    if (settings.tensor_parallel_size > 1)
        require_ranks(survey, candidate, settings.tensor_parallel_size);
}
