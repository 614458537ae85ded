/* A survey in words: why nothing can run, or what is worth knowing about the choice. */
#include "backend/survey.h"

#include "base/dtype.h"
#include "base/log.h"
#include "config/text.h"

#include <string.h>

/* Leaves room in a tenon_error for the remedy. */
typedef struct reason_list {
    char text[840];
} reason_list;

const char *support_name(tenon_support support)
{
    switch (support) {
    case TENON_SUPPORT_NATIVE:
        return "native";
    case TENON_SUPPORT_EMULATED:
        return "emulated";
    case TENON_SUPPORT_UNSUPPORTED:
        break;
    }
    return "unsupported";
}

const char *veto_reason(candidate_veto veto)
{
    switch (veto) {
    case VETO_DEVICE:
        return "the device setting names another device";
    case VETO_EMULATION:
        return "require_native refuses emulation";
    case VETO_FALLBACK:
        return "this host has an accelerator, and allow_cpu_fallback is not set";
    case VETO_NONE:
        break;
    }
    return NULL;
}

static void start_reason(reason_list *reasons)
{
    if (*reasons->text)
        text_append(reasons->text, sizeof reasons->text, "; ");
}

/* Eight GPUs of one kind are refused for one reason. */
static bool repeats_earlier(const backend_survey *survey, const backend_candidate *candidate)
{
    for (const backend_candidate *other = survey->candidates; other != candidate; other++)
        if (other->plugin == candidate->plugin && other->veto == candidate->veto &&
            survey_pin_allows(survey, &other->device) &&
            strcmp(other->verdict.reason, candidate->verdict.reason) == 0)
            return true;
    return false;
}

static void add_refusal(const backend_survey *survey, const backend_candidate *candidate,
                        reason_list *reasons)
{
    const bool is_refused = candidate->veto == VETO_EMULATION ||
                            candidate->verdict.support == TENON_SUPPORT_UNSUPPORTED;
    const bool is_relevant =
        !candidate->has_device || survey_pin_allows(survey, &candidate->device);
    if (!is_refused || !is_relevant || repeats_earlier(survey, candidate))
        return;

    start_reason(reasons);
    text_append(reasons->text, sizeof reasons->text, "%s", candidate->plugin->name);
    if (candidate->has_device) {
        char label[DEVICE_LABEL_SIZE];
        device_label(&candidate->device, label);
        text_append(reasons->text, sizeof reasons->text, " on %s", label);
    }
    text_append(reasons->text, sizeof reasons->text, ": %s",
                candidate->veto ? veto_reason(candidate->veto) : candidate->verdict.reason);
}

static void add_refusals(const backend_survey *survey, const loaded_plugin *plugin,
                         reason_list *reasons)
{
    if (plugin->is_broken) {
        start_reason(reasons);
        text_append(reasons->text, sizeof reasons->text, "%s", plugin->problem.message);
    }
    for (size_t i = 0; i < survey->count; i++)
        if (survey->candidates[i].plugin == plugin)
            add_refusal(survey, &survey->candidates[i], reasons);
}

/* Why each plugin that would have come before the choice, if there is one, does not run. */
static void add_all_reasons(const backend_survey *survey, reason_list *reasons)
{
    const plugin_set *plugins = survey->args.plugins;
    const loaded_plugin *chosen = survey->choice ? survey->choice->plugin : NULL;
    if (survey_is_automatic(survey)) {
        if (*survey->driverless_device) {
            start_reason(reasons);
            text_append(reasons->text, sizeof reasons->text, "no plugin in %s is for %s",
                        plugins->searched, survey->driverless_device);
        }
        for (const loaded_plugin *plugin = plugins->first; plugin; plugin = plugin->next)
            if (plugin != chosen)
                add_refusals(survey, plugin, reasons);
        return;
    }

    char item[PATH_MAX];
    for (const char *rest = survey->args.settings->backend; text_next_item(&rest, ',', item);) {
        const loaded_plugin *plugin = plugin_set_find(plugins, item);
        if (!plugin) {
            tenon_error missing;
            plugin_set_explain_missing(plugins, item, &missing);
            start_reason(reasons);
            text_append(reasons->text, sizeof reasons->text, "%s", missing.message);
        } else if (plugin == chosen) {
            return;
        } else {
            add_refusals(survey, plugin, reasons);
        }
    }
}

static void add_missing_pin(const backend_survey *survey, reason_list *reasons)
{
    char seen[256] = "";
    for (size_t i = 0; i < survey->count; i++) {
        const backend_candidate *candidate = &survey->candidates[i];
        if (!candidate->has_device)
            continue;
        if (survey_pin_allows(survey, &candidate->device))
            return;
        char label[DEVICE_LABEL_SIZE];
        device_label(&candidate->device, label);
        if (!strstr(seen, label))
            text_append(seen, sizeof seen, "%s%s", *seen ? ", " : ", only ", label);
    }
    text_append(reasons->text, sizeof reasons->text, "there is no device %s%s",
                survey->args.settings->device, seen);
}

static bool could_fall_back(const backend_survey *survey)
{
    for (size_t i = 0; i < survey->count; i++)
        if (survey->candidates[i].veto == VETO_FALLBACK)
            return true;
    return false;
}

static tenon_status explain_failure(const backend_survey *survey, tenon_error *error)
{
    if (!survey->args.plugins->first && survey_is_automatic(survey))
        return TENON_FAIL(error, TENON_ERROR_UNAVAILABLE,
                          "there is no plugin in %s; install Tenon again, or set plugin_path",
                          survey->args.plugins->searched);

    reason_list reasons = {{0}};
    if (survey_is_pinned(survey))
        add_missing_pin(survey, &reasons);
    add_all_reasons(survey, &reasons);
    return TENON_FAIL(error, TENON_ERROR_UNAVAILABLE, "no backend can run: %s%s", reasons.text,
                      could_fall_back(survey) ? ". To use the CPU, pass --allow-cpu-fallback" : "");
}

tenon_status survey_conclude(const backend_survey *survey, tenon_error *error)
{
    const backend_candidate *choice = survey->choice;
    if (!choice)
        return explain_failure(survey, error);

    const char *name = choice->plugin->name;
    const bool is_fallback = survey_is_fallback(survey, choice);
    if (is_fallback || choice->preference > 0) {
        reason_list reasons = {{0}};
        add_all_reasons(survey, &reasons);
        log_write(is_fallback ? TENON_LOG_WARNING : TENON_LOG_NOTICE, "falling back to %s: %s",
                  name, reasons.text);
    }
    if (survey_is_automatic(survey) && *choice->verdict.warning)
        log_write(TENON_LOG_WARNING, "%s: %s", name, choice->verdict.warning);

    const tenon_requirements *needs = survey->args.needs;
    const tenon_dtype dtype = choice->requirements.model_dtype;
    if (needs && needs->model_dtype != TENON_DTYPE_NONE && needs->model_dtype != dtype &&
        settings_for_plugin(survey->args.settings, name).dtype == TENON_DTYPE_NONE)
        log_write(TENON_LOG_NOTICE, "%s does not take the checkpoint's %s, and will compute in %s",
                  name, dtype_name(needs->model_dtype), dtype_name(dtype));
    return TENON_OK;
}
