/* tenon pull: downloads a model, and prints its folder. */
#include "cli/pull.h"

#include "base/log.h"
#include "cli/command.h"

#include <stdlib.h>
#include <strings.h>

static bool is_offline(void)
{
    static const char *const yes[] = {"1", "on", "yes", "true"};
    const char *value = getenv("HF_HUB_OFFLINE");
    for (size_t i = 0; value && i < ARRAY_LENGTH(yes); i++)
        if (strcasecmp(value, yes[i]) == 0)
            return true;
    return false;
}

static tenon_status run(const tenon_settings *settings, const void *flags, tenon_error *error)
{
    (void)flags;
    if (!settings->model)
        return TENON_FAIL(error, TENON_ERROR_SETTING, "name a model: tenon pull ORG/NAME");
    const char *revision = settings->revision ? settings->revision : HUB_DEFAULT_REVISION;
    if (hub_check_name(settings->model, revision, error) != TENON_OK)
        return TENON_ERROR_SETTING;

    if (is_offline())
        log_write(TENON_LOG_NOTICE, "HF_HUB_OFFLINE is set, so nothing is downloaded");
    else
        TENON_TRY(pull_model(settings->model, revision, error));
    char folder[PATH_MAX];
    TENON_TRY(hub_resolve_name(settings->model, revision, folder, error));
    puts(folder);
    return TENON_OK;
}

const cli_command pull_command = {
    .name = "pull",
    .summary = "Download a model into the Hugging Face cache, and print its folder.",
    .operand = "model",
    .settings = (const char *const[]){"model", "revision", NULL},
    .run = run,
};
