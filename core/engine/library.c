/* The calls of tenon.h that need no engine. */
#include "config.h"

#include <tenon/tenon.h>

#include "base/log.h"
#include "config/settings.h"

#include <stdlib.h>
#include <string.h>

#define ORIGIN "tenon_settings_set"

const char *tenon_version(void)
{
    return PACKAGE_VERSION;
}

void tenon_set_log_sink(tenon_log_sink *sink, void *context)
{
    log_set_sink(sink, context);
}

tenon_status tenon_settings_create(tenon_settings **settings, tenon_error *error)
{
    return settings_create(settings, error);
}

void tenon_settings_destroy(tenon_settings *settings)
{
    settings_destroy(settings);
}

tenon_status tenon_settings_set(tenon_settings *settings, const char *key, const char *value,
                                tenon_error *error)
{
    if (!strchr(key, '.'))
        return settings_set(settings, key, value, ORIGIN, error);

    char *option = NULL;
    if (asprintf(&option, "%s=%s", key, value) < 0)
        return FAIL_NO_MEMORY(error, "a plugin's option");
    const tenon_status status = settings_set_plugin_option(settings, option, ORIGIN, error);
    free(option);
    return status;
}

tenon_status tenon_settings_read_file(tenon_settings *settings, const char *path,
                                      tenon_error *error)
{
    return settings_read_file(settings, path, error);
}

tenon_status tenon_settings_read_system(tenon_settings *settings, tenon_error *error)
{
    return settings_read_all(settings, (text_list){0}, error);
}
