/* tenon pull: downloads a model, and prints its folder. */
#include "cli/pull/pull.h"

#include "base/log.h"
#include "cli/command.h"
#include "config/value.h"

static bool is_offline(void)
{
    const char *value = value_of_variable("HF_HUB_OFFLINE");
    bool is_set = false;
    return value && value_read_boolean(value, &is_set) && is_set;
}

static tenon_status run(const tenon_settings *settings, const void *flags, tenon_error *error)
{
    (void)flags;
    if (!settings->model)
        return TENON_FAIL(error, TENON_ERROR_SETTING, "name a model: tenon pull ORG/NAME");
    const hub_model model = hub_model_of(settings);
    if (hub_check_name(model, error) != TENON_OK)
        return TENON_ERROR_SETTING;

    if (is_offline())
        log_write(TENON_LOG_NOTICE, "HF_HUB_OFFLINE is set, so nothing is downloaded");
    else
        TENON_TRY(pull_model(model, settings->load_format, error));
    char folder[PATH_MAX];
    TENON_TRY(hub_resolve_name(model, folder, error));
    puts(folder);
    return TENON_OK;
}

const cli_command pull_command = {
    .name = "pull",
    .summary = "Download a model into the Hugging Face cache, and print its folder.",
    .operand = "model",
    .settings = (const char *const[]){"model", "revision", "download_dir", "load_format", NULL},
    .run = run,
};
