#include "cli/probe/report.h"

#include "base/dtype.h"
#include "base/json.h"

/* NULL and "" become null. */
static void put_text(json_object *object, const char *key, const char *text)
{
    json_object_object_add(object, key, text && *text ? json_object_new_string(text) : NULL);
}

static void put_count(json_object *object, const char *key, uint64_t count)
{
    json_object_object_add(object, key, count ? json_object_new_uint64(count) : NULL);
}

/* Takes NULL for no candidate, and gives every field all the same. */
static void put_candidate(json_object *object, const backend_candidate *candidate)
{
    const bool runs = candidate && candidate->verdict.support != TENON_SUPPORT_UNSUPPORTED;
    char label[DEVICE_LABEL_SIZE] = "";
    if (candidate && candidate->has_device)
        device_label(&candidate->device, label);
    put_text(object, "backend", candidate ? candidate->plugin->name : NULL);
    put_text(object, "device", label);
    put_text(object, "support", candidate ? support_name(candidate->verdict.support) : NULL);
    put_text(object, "dtype", runs ? dtype_name(candidate->requirements.model_dtype) : NULL);
    put_text(object, "kv_cache_dtype",
             runs ? dtype_name(candidate->requirements.cache_dtype) : NULL);
    put_count(object, "block_size", runs ? candidate->requirements.block_size : 0);
    put_text(object, "reason", candidate ? candidate->verdict.reason : NULL);
}

static json_object *describe_verdicts(const backend_survey *survey)
{
    json_object *verdicts = json_object_new_array();
    for (size_t i = 0; i < survey->count; i++) {
        json_object *verdict = json_object_new_object();
        put_candidate(verdict, &survey->candidates[i]);
        put_text(verdict, "ruled_out", veto_reason(survey->candidates[i].veto));
        json_object_array_add(verdicts, verdict);
    }
    return verdicts;
}

static json_object *describe_devices(const backend_survey *survey)
{
    json_object *devices = json_object_new_array();
    for (size_t i = 0; i < survey->count; i++) {
        if (!survey_is_new_device(survey, i))
            continue;
        const tenon_device_info *info = &survey->candidates[i].device;
        char label[DEVICE_LABEL_SIZE];
        device_label(info, label);
        json_object *device = json_object_new_object();
        put_text(device, "device", label);
        put_text(device, "name", info->name);
        put_text(device, "architecture", info->architecture);
        put_count(device, "memory_bytes", info->memory_bytes);
        put_text(device, "problem", info->problem);
        json_object_array_add(devices, device);
    }
    return devices;
}

static json_object *describe_plugins(const plugin_set *set)
{
    json_object *plugins = json_object_new_array();
    for (const loaded_plugin *each = set->first; each; each = each->next) {
        json_object *plugin = json_object_new_object();
        put_text(plugin, "name", each->name);
        put_text(plugin, "path", each->path);
        put_text(plugin, "version", each->ops.version);
        put_text(plugin, "description", each->ops.description);
        put_text(plugin, "problem", each->problem.message);
        json_object_array_add(plugins, plugin);
    }
    return plugins;
}

static json_object *describe_model(const model_sizes *sizes)
{
    if (!sizes)
        return NULL;
    json_object *model = json_object_new_object();
    put_text(model, "architecture", sizes->architecture);
    put_count(model, "parameters", sizes->parameter_count);
    put_count(model, "weight_bytes", sizes->weight_bytes);
    put_count(model, "kv_cache_bytes_per_token", sizes->cache_bytes_per_token);
    put_count(model, "max_model_len", sizes->max_length);
    return model;
}

tenon_status probe_print_json(const probe_report *report, tenon_error *error)
{
    const backend_survey *survey = report->survey;
    json_object *root = json_object_new_object();
    if (!root)
        return FAIL_NO_MEMORY(error, "the report");
    put_candidate(root, survey->choice);
    put_text(root, "error", report->failure);
    json_object_object_add(root, "model", describe_model(report->model));
    json_object_object_add(root, "devices", describe_devices(survey));
    json_object_object_add(root, "plugins", describe_plugins(survey->args.plugins));
    json_object_object_add(root, "verdicts", describe_verdicts(survey));

    const char *text = json_object_to_json_string_ext(
        root, JSON_C_TO_STRING_PRETTY | JSON_C_TO_STRING_SPACED | JSON_C_TO_STRING_NOSLASHESCAPE);
    const tenon_status status = text ? TENON_OK : FAIL_NO_MEMORY(error, "the report");
    if (text)
        puts(text);
    json_object_put(root);
    return status;
}
