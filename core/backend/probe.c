/* Which devices there are: as the plugins report them, or as the user assumes them. */
#include "backend/survey.h"

#include "backend/pci.h"
#include "base/log.h"
#include "config/spelling.h"
#include "config/text.h"

#include <stdlib.h>
#include <string.h>

#define TERMINATE(array) ((array)[sizeof(array) - 1] = '\0')

typedef struct probe_context {
    backend_survey *survey;
    const loaded_plugin *plugin;
    bool is_out_of_memory;
} probe_context;

/* NULL if there is no memory. */
static backend_candidate *add_candidate(backend_survey *survey, const loaded_plugin *plugin,
                                        const tenon_device_info *device)
{
    backend_candidate *grown = reallocarray(survey->candidates, survey->count + 1, sizeof *grown);
    if (!grown)
        return NULL;
    survey->candidates = grown;
    backend_candidate *added = &grown[survey->count++];
    *added = (backend_candidate){.plugin = plugin,
                                 .preference = survey_preference(survey, plugin),
                                 .has_device = device != NULL};
    if (device)
        memcpy(&added->device, device,
               device->size < sizeof *device ? device->size : sizeof *device);
    added->device.size = sizeof added->device;
    TERMINATE(added->device.kind);
    TERMINATE(added->device.architecture);
    TERMINATE(added->device.name);
    TERMINATE(added->device.problem);
    return added;
}

static void device_found(void *context, const tenon_device_info *device)
{
    probe_context *probe = context;
    const bool is_replaced = probe->survey->args.assumed_devices.count > 0 &&
                             !(TENON_HAS(device, is_host) && device->is_host);
    if (!is_replaced && !add_candidate(probe->survey, probe->plugin, device))
        probe->is_out_of_memory = true;
}

static tenon_status probe_plugin(backend_survey *survey, const loaded_plugin *plugin,
                                 tenon_error *error)
{
    const size_t count_before = survey->count;
    probe_context probe = {.survey = survey, .plugin = plugin};
    tenon_error cause = {{0}};
    const tenon_status status =
        plugin->ops.device->probe(&plugin->host, device_found, &probe, &cause);
    if (probe.is_out_of_memory)
        return FAIL_NO_MEMORY(error, "devices");
    if (status == TENON_ERROR_SETTING)
        return TENON_FAIL(error, status, "%s: %s", plugin->name, cause.message);
    if (status != TENON_OK && status != TENON_ERROR_UNAVAILABLE)
        log_write(TENON_LOG_WARNING, "%s failed to probe: %s", plugin->path, cause.message);
    if (survey->count > count_before || survey->args.assumed_devices.count > 0)
        return TENON_OK;

    backend_candidate *deviceless = add_candidate(survey, plugin, NULL);
    if (!deviceless)
        return FAIL_NO_MEMORY(error, "devices");
    text_append(deviceless->verdict.reason, sizeof deviceless->verdict.reason, "%s",
                status == TENON_OK ? "it found no device" : cause.message);
    return TENON_OK;
}

static bool is_usable(const backend_survey *survey, const loaded_plugin *plugin)
{
    return !plugin->is_broken && survey_preference(survey, plugin) != NOT_LISTED;
}

static tenon_status parse_assumed_device(text_list assumed, size_t position,
                                         tenon_device_info *device, tenon_error *error)
{
    const char *text = assumed.items[position];
    bool has_form = false;
    TENON_TRY(text_match(text, "^[A-Za-z][A-Za-z0-9_-]{0,30}(:[!-~]{1,31})?$", &has_form, error));
    if (!has_form)
        return TENON_FAIL(error, TENON_ERROR_SETTING,
                          "an assumed device is written KIND:ARCHITECTURE, not \"%.200s\"", text);

    *device = (tenon_device_info){.size = sizeof *device, .name = "assumed"};
    const size_t kind_length = strcspn(text, ":");
    memcpy(device->kind, text, kind_length);
    if (text[kind_length])
        text_append(device->architecture, sizeof device->architecture, "%s",
                    text + kind_length + 1);
    for (size_t i = 0; i < position; i++)
        if (strncmp(assumed.items[i], text, kind_length + 1) == 0)
            device->index++;
    return TENON_OK;
}

/* Every node has a host, so assuming one only changes its architecture, if one is given. */
static bool assume_host(backend_survey *survey, const tenon_device_info *assumed)
{
    bool is_host = false;
    for (size_t i = 0; i < survey->count; i++) {
        tenon_device_info *device = &survey->candidates[i].device;
        if (!device->is_host || !spelling_equal(device->kind, assumed->kind))
            continue;
        is_host = true;
        if (*assumed->architecture) {
            *device = *assumed;
            device->is_host = true;
        }
    }
    return is_host;
}

static tenon_status assume_devices(backend_survey *survey, tenon_error *error)
{
    for (size_t i = 0; i < survey->args.assumed_devices.count; i++) {
        tenon_device_info device;
        TENON_TRY(parse_assumed_device(survey->args.assumed_devices, i, &device, error));
        if (assume_host(survey, &device))
            continue;
        for (const loaded_plugin *each = survey->args.plugins->first; each; each = each->next)
            if (is_usable(survey, each) && !add_candidate(survey, each, &device))
                return FAIL_NO_MEMORY(error, "devices");
    }
    return TENON_OK;
}

/* A plugin for accelerators knows better than the bus which of them this process may see. */
static bool has_only_host_plugins(const backend_survey *survey)
{
    for (size_t i = 0; i < survey->count; i++)
        if (!survey->candidates[i].device.is_host)
            return false;
    return true;
}

tenon_status survey_probe(backend_survey *survey, tenon_error *error)
{
    for (const loaded_plugin *each = survey->args.plugins->first; each; each = each->next)
        if (is_usable(survey, each))
            TENON_TRY(probe_plugin(survey, each, error));

    if (survey->args.assumed_devices.count > 0)
        return assume_devices(survey, error);
    if (survey_is_automatic(survey) && has_only_host_plugins(survey))
        pci_find_accelerator(survey->args.pci_folder, survey->driverless_device,
                             sizeof survey->driverless_device);
    return TENON_OK;
}
