/* The choice among candidates. */
#include "backend/survey.h"

#include "config/spelling.h"

#include <stdlib.h>
#include <string.h>

static const char automatic[] = "auto";

void device_label(const tenon_device_info *device, char label[DEVICE_LABEL_SIZE])
{
    snprintf(label, DEVICE_LABEL_SIZE, "%s:%u", device->kind, device->index);
}

bool survey_is_new_device(const backend_survey *survey, size_t index)
{
    const tenon_device_info *device = &survey->candidates[index].device;
    for (size_t i = 0; i < index; i++) {
        const tenon_device_info *earlier = &survey->candidates[i].device;
        if (earlier->index == device->index && strcmp(earlier->kind, device->kind) == 0)
            return false;
    }
    return survey->candidates[index].has_device;
}

static bool can_follow(const backend_candidate *first, const backend_candidate *other)
{
    return other->plugin == first->plugin && other->has_device && !*other->device.problem &&
           strcmp(other->device.kind, first->device.kind) == 0 &&
           strcmp(other->device.architecture, first->device.architecture) == 0;
}

uint32_t survey_find_ranks(const backend_survey *survey, const backend_candidate *candidate,
                           uint32_t wanted, tenon_device_info *devices)
{
    const backend_candidate *next = candidate, *end = survey->candidates + survey->count;
    uint32_t found = 0;
    for (; found < wanted && next < end; next += !candidate->device.is_host) {
        if (!can_follow(candidate, next))
            continue;
        if (devices)
            devices[found] = next->device;
        found++;
    }
    return found;
}

bool survey_is_automatic(const backend_survey *survey)
{
    return spelling_equal(survey->args.settings->backend, automatic);
}

int survey_preference(const backend_survey *survey, const loaded_plugin *plugin)
{
    return plugin_set_preference(survey->args.plugins, survey->args.settings, plugin);
}

static bool has_accelerator(const backend_survey *survey)
{
    for (size_t i = 0; i < survey->count; i++)
        if (survey->candidates[i].has_device && !survey->candidates[i].device.is_host)
            return true;
    return *survey->driverless_device != '\0';
}

bool survey_is_pinned(const backend_survey *survey)
{
    return !spelling_equal(survey->args.settings->device, automatic);
}

bool survey_pin_allows(const backend_survey *survey, const tenon_device_info *device)
{
    const char *pin = survey->args.settings->device;
    char label[DEVICE_LABEL_SIZE];
    device_label(device, label);
    return !survey_is_pinned(survey) || spelling_equal(pin, device->kind) ||
           spelling_equal(pin, label);
}

bool survey_is_fallback(const backend_survey *survey, const backend_candidate *candidate)
{
    return candidate->device.is_host && survey_is_automatic(survey) && !survey_is_pinned(survey) &&
           has_accelerator(survey);
}

static candidate_veto find_veto(const backend_survey *survey, const backend_candidate *candidate)
{
    const tenon_settings *settings = survey->args.settings;
    if (!survey_pin_allows(survey, &candidate->device))
        return VETO_DEVICE;
    if (settings->require_native && candidate->verdict.support != TENON_SUPPORT_NATIVE)
        return VETO_EMULATION;
    if (survey_is_fallback(survey, candidate) && !settings->allow_cpu_fallback)
        return VETO_FALLBACK;
    return VETO_NONE;
}

/* On a tie the earlier one stays: the first plugin found, and its first device. */
static bool is_better(const backend_candidate *challenger, const backend_candidate *holder)
{
    if (challenger->preference != holder->preference)
        return challenger->preference < holder->preference;
    if (challenger->device.is_host != holder->device.is_host)
        return holder->device.is_host;
    if (challenger->verdict.support != holder->verdict.support)
        return challenger->verdict.support > holder->verdict.support;
    return challenger->verdict.priority > holder->verdict.priority;
}

tenon_status survey_run(const survey_args *args, backend_survey *survey, tenon_error *error)
{
    *survey = (backend_survey){.args = *args};
    const tenon_status status = survey_probe(survey, error);
    if (status != TENON_OK) {
        survey_free(survey);
        return status;
    }

    for (size_t i = 0; i < survey->count; i++) {
        backend_candidate *candidate = &survey->candidates[i];
        if (candidate->has_device)
            survey_judge(survey, candidate);
        if (candidate->verdict.support == TENON_SUPPORT_UNSUPPORTED)
            continue;
        candidate->veto = find_veto(survey, candidate);
        if (!candidate->veto && (!survey->choice || is_better(candidate, survey->choice)))
            survey->choice = candidate;
    }
    return TENON_OK;
}

void survey_free(backend_survey *survey)
{
    free(survey->candidates);
    *survey = (backend_survey){0};
}
