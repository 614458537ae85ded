/* tenon probe: what would run where, and why, without opening a device or reading a weight. */
#include "checkpoint/hub.h"
#include "checkpoint/kv_scales_file.h"
#include "cli/command.h"
#include "cli/probe/report.h"
#include "model/needs.h"

typedef struct probe_flags {
    text_list assume_device;
    bool json;
} probe_flags;

static const setting_row flag_rows[] = {
    {.name = "assume_device",
     .type = SETTING_LIST,
     .offset = offsetof(probe_flags, assume_device),
     .placeholder = "KIND:ARCHITECTURE",
     .help = "Plan for a node with this accelerator, such as cuda:8.9 or rocm:gfx942, or with "
             "none: cpu. May be repeated."},
    {.name = "json",
     .type = SETTING_BOOLEAN,
     .offset = offsetof(probe_flags, json),
     .help = "Print one JSON object."},
};

static model_sizes measure(const model_config *config, const backend_survey *survey)
{
    const backend_candidate *choice = survey->choice;
    const uint32_t max_model_len =
        settings_for_plugin(survey->args.settings, choice->plugin->name).max_model_len;
    return (model_sizes){
        .architecture = config->architecture,
        .parameter_count = model_parameter_count(config),
        .weight_bytes = model_weight_bytes(config, choice->requirements.model_dtype),
        .cache_bytes_per_token =
            model_cache_bytes_per_token(config, choice->requirements.cache_dtype),
        .max_length = max_model_len ? max_model_len : config->max_length,
    };
}

/* What would stop the engine stops the probe too. */
static tenon_status check_model(const model_config *config, const backend_survey *survey,
                                tenon_error *error)
{
    const backend_candidate *choice = survey->choice;
    const tenon_settings settings =
        settings_for_plugin(survey->args.settings, choice->plugin->name);
    TENON_TRY(model_check_ranks(config, settings.tensor_parallel_size, error));
    const char *path = settings.quantization_param_path;
    if (!path)
        return TENON_OK;
    kv_scales scales;
    const tenon_status status = kv_scales_load(config, &(kv_scales_sources){.path = path},
                                               choice->requirements.cache_dtype, &scales, error);
    kv_scales_destroy(&scales);
    return status;
}

/* `config` may be NULL. */
static tenon_status survey_and_report(const survey_args *args, const model_config *config,
                                      bool as_json, tenon_error *error)
{
    backend_survey survey;
    TENON_TRY(survey_run(args, &survey, error));
    tenon_status conclusion = survey_conclude(&survey, error);
    if (config && survey.choice)
        conclusion = check_model(config, &survey, error);

    probe_report report = {.survey = &survey,
                           .failure = conclusion == TENON_OK ? NULL : error->message};
    model_sizes sizes;
    if (config && survey.choice) {
        sizes = measure(config, &survey);
        report.model = &sizes;
    }
    tenon_status status = TENON_OK;
    if (as_json)
        status = probe_print_json(&report, error);
    else
        probe_print_text(&report);
    survey_free(&survey);
    return status == TENON_OK ? conclusion : status;
}

static tenon_status run(const tenon_settings *settings, const void *values, tenon_error *error)
{
    const probe_flags *flags = values;
    survey_args args = {
        .settings = settings,
        .has_key_offsets = kv_scales_file_has_key_offsets,
        .assumed_devices = flags->assume_device,
    };
    model_config config;
    tenon_requirements needs;
    if (settings->model) {
        char folder[PATH_MAX];
        TENON_TRY(hub_resolve(hub_model_of(settings), folder, error));
        TENON_TRY(model_config_read(folder, &config, error));
        TENON_TRY(quantization_apply(&config.quantization, settings->quantization, error));
        needs = model_requirements(&config);
        args.needs = &needs;
    }

    plugin_set *plugins = NULL;
    TENON_TRY(plugin_set_load(settings, PLUGINS_TO_DIAGNOSE, &plugins, error));
    args.plugins = plugins;
    const tenon_status status =
        survey_and_report(&args, settings->model ? &config : NULL, flags->json, error);
    plugin_set_free(plugins);
    return status;
}

const cli_command probe_command = {
    .name = "probe",
    .summary = "List devices and plugins, with each verdict, its reason and the choice.",
    .operand = "model",
    .sections = SECTION_ENGINE | SECTION_BACKEND,
    .flags = {flag_rows, ARRAY_LENGTH(flag_rows)},
    .flags_size = sizeof(probe_flags),
    .run = run,
};
