#include "backend/backend.h"

#include "backend/survey.h"
#include "base/dtype.h"
#include "base/log.h"

#include <stdlib.h>

static tenon_status open_choice(const backend_survey *survey, backend_device *backend,
                                tenon_error *error)
{
    TENON_TRY(survey_conclude(survey, error));
    const backend_candidate *choice = survey->choice;
    const loaded_plugin *plugin = backend->plugin = choice->plugin;
    backend->ops = &plugin->ops;
    backend->host = &plugin->host;
    backend->info = choice->device;
    backend->requirements = choice->requirements;
    backend->support = choice->verdict.support;
    backend->settings = settings_for_plugin(survey->args.settings, plugin->name);
    survey_find_ranks(survey, choice, backend->settings.tensor_parallel_size,
                      backend->rank_devices);

    char label[DEVICE_LABEL_SIZE];
    device_label(&backend->info, label);
    const tenon_open_args args = {.size = sizeof args, .device = &backend->info, .rank_count = 1};
    const tenon_status status =
        plugin->ops.device->open(backend->host, &args, &backend->device, error);
    if (status != TENON_OK) {
        backend->device = NULL;
        error_prefix(error, "%s cannot open %s", plugin->name, label);
        return status;
    }

    if (survey->args.needs)
        log_write(TENON_LOG_INFO, "backend %s on %s (%s): dtype %s, kv_cache_dtype %s, %s",
                  plugin->name, label, backend->info.name,
                  dtype_name(backend->requirements.model_dtype),
                  dtype_name(backend->requirements.cache_dtype), support_name(backend->support));
    else
        log_write(TENON_LOG_INFO, "backend %s on %s (%s)", plugin->name, label, backend->info.name);
    return TENON_OK;
}

static tenon_status choose_and_open(survey_args args, backend_device *backend, tenon_error *error)
{
    TENON_TRY(plugin_set_load(args.settings, PLUGINS_TO_RUN, &backend->plugins, error));
    args.plugins = backend->plugins;
    backend_survey survey;
    TENON_TRY(survey_run(&args, &survey, error));
    const tenon_status status = open_choice(&survey, backend, error);
    survey_free(&survey);
    return status;
}

tenon_status backend_open(const tenon_settings *settings, const tenon_requirements *needs,
                          backend_device **backend, tenon_error *error)
{
    return backend_open_with_scales(settings, needs, NULL, backend, error);
}

tenon_status backend_open_with_scales(const tenon_settings *settings,
                                      const tenon_requirements *needs,
                                      key_offsets_test *has_key_offsets, backend_device **backend,
                                      tenon_error *error)
{
    *backend = calloc(1, sizeof **backend);
    if (!*backend)
        return FAIL_NO_MEMORY(error, "a backend");
    const survey_args args = {
        .settings = settings, .needs = needs, .has_key_offsets = has_key_offsets};
    const tenon_status status = choose_and_open(args, *backend, error);
    if (status != TENON_OK) {
        backend_close(*backend);
        *backend = NULL;
    }
    return status;
}

void backend_close(backend_device *backend)
{
    if (!backend)
        return;
    if (backend->device)
        backend->ops->device->close(backend->device);
    plugin_set_free(backend->plugins);
    free(backend);
}

tenon_status backend_supports(const backend_device *backend, const tenon_requirements *requirements,
                              tenon_verdict *verdict, tenon_error *error)
{
    return plugin_supports(backend->plugin, &backend->info, requirements, verdict, error);
}
