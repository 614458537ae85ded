/* Settings from TENON_* variables, and the order of the sources that come before flags. */
#include "config/record.h"

#include "base/log.h"
#include "base/path.h"
#include "config/install.h"
#include "config/text.h"
#include "config/value.h"

#include <ctype.h>
#include <string.h>
#include <unistd.h>

static const char prefix[] = "TENON_";
static const char file_variable[] = "TENON_CONFIG";
static const char folder_variable[] = "TENON_CONFIG_DIR";
static const char option_variable[] = "TENON_PLUGIN_OPTION";

/* What Kubernetes gives every pod beside a Service named tenon or tenon-SOMETHING. */
static const char service_link_pattern[] =
    "^[A-Z0-9_]+_(SERVICE_(HOST|PORT[A-Z0-9_]*)=|"
    "PORT=(tcp|udp|sctp)://|PORT_[0-9]+_(TCP|UDP|SCTP)[A-Z_]*=)";

static tenon_status refuse_variable(const char *variable, tenon_error *error)
{
    tenon_error_format(error, "the variable %s is no setting", variable);
    const char *nearest = settings_nearest_name(variable + strlen(prefix));
    if (!nearest) {
        text_append(error->message, sizeof error->message,
                    "; unset it (`tenon config --help` lists the settings)");
        return TENON_ERROR_SETTING;
    }
    text_append(error->message, sizeof error->message, "; did you mean %s", prefix);
    for (; *nearest; nearest++)
        text_append(error->message, sizeof error->message, "%c", toupper(*nearest));
    text_append(error->message, sizeof error->message, "?");
    return TENON_ERROR_SETTING;
}

static tenon_status read_variable(tenon_settings *settings, const char *assignment,
                                  tenon_error *error)
{
    /* An empty variable is an unset one, as container tools pass those on. */
    const char *equals = strchr(assignment, '=');
    if (!equals || !equals[1])
        return TENON_OK;
    char variable[ROW_TEXT_SIZE];
    snprintf(variable, sizeof variable, "%.*s", (int)(equals - assignment), assignment);
    const char *name = variable + strlen(prefix);

    if (strcmp(variable, file_variable) == 0 || strcmp(variable, folder_variable) == 0)
        return TENON_OK;
    if (strcmp(variable, option_variable) == 0)
        return settings_set_plugin_option(settings, equals + 1, variable, error);
    if (!table_find(settings_table(), name) && !table_find(settings_meaningless_table(), name))
        return refuse_variable(variable, error);
    return settings_set(settings, name, equals + 1, variable, error);
}

tenon_status settings_read_environment(tenon_settings *settings, char *const *environment,
                                       tenon_error *error)
{
    bool has_noticed_links = false;
    for (; environment && *environment; environment++) {
        const char *assignment = *environment;
        if (!text_starts_with(assignment, prefix))
            continue;
        bool is_service_link = false;
        TENON_TRY(text_match(assignment, service_link_pattern, &is_service_link, error));
        if (!is_service_link) {
            TENON_TRY(read_variable(settings, assignment, error));
        } else if (!has_noticed_links) {
            log_write(
                TENON_LOG_NOTICE,
                "%.*s and its like describe a Kubernetes Service, and are not read as settings",
                (int)strcspn(assignment, "="), assignment);
            has_noticed_links = true;
        }
    }
    return TENON_OK;
}

static tenon_status read_system_folder(tenon_settings *settings, tenon_error *error)
{
    const char *chosen = value_of_variable(folder_variable);
    char folder[PATH_MAX];
    if (!chosen)
        install_settings_folder(folder);
    else if (path_expand_home(chosen, folder, error) != TENON_OK || !path_is_folder(folder))
        return TENON_FAIL(error, TENON_ERROR_SETTING, "%s: %s is not a folder; correct or unset it",
                          folder_variable, chosen);
    return settings_read_folder(settings, folder, error);
}

tenon_status settings_read_all(tenon_settings *settings, text_list files, tenon_error *error)
{
    TENON_TRY(read_system_folder(settings, error));
    const char *file = value_of_variable(file_variable);
    if (files.count == 0 && file)
        TENON_TRY(settings_read_file(settings, file, error));
    for (size_t i = 0; i < files.count; i++)
        TENON_TRY(settings_read_file(settings, files.items[i], error));
    return settings_read_environment(settings, environ, error);
}
