/* Turns `auto` and `fp8` into exact types, by asking the plugin about each that they could mean. */
#include "backend/survey.h"

#include "config/text.h"

/* In order of preference, and ending with TENON_DTYPE_NONE. */
typedef struct dtype_list {
    tenon_dtype types[4];
} dtype_list;

/* The checkpoint's own type comes first, and then whatever loses least of it. */
static dtype_list model_dtypes(tenon_dtype requested, tenon_dtype stored)
{
    if (requested != TENON_DTYPE_NONE)
        return (dtype_list){{requested}};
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

static void refuse(tenon_verdict *verdict, const char *reason)
{
    *verdict = (tenon_verdict){.size = sizeof *verdict};
    text_append(verdict->reason, sizeof verdict->reason, "%s", reason);
}

/* Keeps the first answer, refusals included, until a later one has better support. */
static void ask(backend_candidate *candidate, const tenon_requirements *requirements)
{
    tenon_verdict verdict;
    tenon_error failure = {{0}};
    if (plugin_supports(candidate->plugin, &candidate->device, requirements, &verdict, &failure) !=
        TENON_OK)
        refuse(&verdict, failure.message);

    const bool is_first = candidate->requirements.size == 0;
    if (is_first || verdict.support > candidate->verdict.support) {
        candidate->verdict = verdict;
        candidate->requirements = *requirements;
        candidate->requirements.block_size = verdict.block_size;
    }
}

void survey_judge(const backend_survey *survey, backend_candidate *candidate)
{
    if (*candidate->device.problem) {
        refuse(&candidate->verdict, candidate->device.problem);
        return;
    }
    const tenon_settings settings =
        settings_for_plugin(survey->args.settings, candidate->plugin->name);
    const tenon_requirements needs =
        survey->args.needs ? *survey->args.needs : (tenon_requirements){0};
    tenon_requirements asked = needs;
    asked.size = sizeof asked;
    asked.block_size = settings.block_size;

    const dtype_list models = model_dtypes(settings.dtype, needs.model_dtype);
    for (const tenon_dtype *model = models.types; *model != TENON_DTYPE_NONE; model++) {
        asked.model_dtype = *model;
        const dtype_list caches = cache_dtypes(settings.kv_cache_dtype, needs.cache_dtype, *model);
        for (const tenon_dtype *cache = caches.types; *cache != TENON_DTYPE_NONE; cache++) {
            asked.cache_dtype = *cache;
            ask(candidate, &asked);
        }
        if (candidate->verdict.support != TENON_SUPPORT_UNSUPPORTED)
            return;
    }
}
