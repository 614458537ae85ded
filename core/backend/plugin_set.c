#include "backend/plugin_set.h"

#include "base/log.h"
#include "base/path.h"
#include "config/install.h"
#include "config/spelling.h"
#include "config/text.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

const loaded_plugin *plugin_set_find(const plugin_set *set, const char *name)
{
    char plain_name[NAME_MAX + 1];
    plugin_name_from_path(name, plain_name);
    for (const loaded_plugin *plugin = set->first; plugin; plugin = plugin->next)
        if (spelling_equal(plugin->name, strchr(name, '/') ? plain_name : name))
            return plugin;
    return NULL;
}

int plugin_set_preference(const plugin_set *set, const tenon_settings *settings,
                          const loaded_plugin *plugin)
{
    if (spelling_equal(settings->backend, "auto"))
        return 0;
    char item[PATH_MAX];
    const char *rest = settings->backend;
    for (int place = 0; text_next_item(&rest, ',', item); place++)
        if (plugin_set_find(set, item) == plugin)
            return place;
    return NOT_LISTED;
}

void plugin_set_explain_missing(const plugin_set *set, const char *name, tenon_error *error)
{
    spelling search = {.typed = name};
    char known[ROW_TEXT_SIZE] = "";
    for (const loaded_plugin *plugin = set->first; plugin; plugin = plugin->next) {
        spelling_offer(&search, plugin->name);
        text_append(known, sizeof known, "%s%s", *known ? ", " : ", only ", plugin->name);
    }
    tenon_error_format(error, "there is no plugin %.100s in %s%s", name, set->searched, known);
    if (text_ends_with(name, PLUGIN_SUFFIX))
        text_append(error->message, sizeof error->message, "; for a file, write ./%s", name);
    else
        spelling_suggest(&search, error);
}

static tenon_status add_file(void *context, const char *path, tenon_error *error)
{
    plugin_set *set = context;
    const loaded_plugin *earlier = plugin_set_find(set, path);
    if (earlier) {
        if (strcmp(earlier->path, path) != 0)
            log_write(TENON_LOG_DEBUG, "%s is hidden by %s", path, earlier->path);
        return TENON_OK;
    }

    loaded_plugin **end = &set->first;
    while (*end)
        end = &(*end)->next;
    return plugin_create(path, end, error);
}

/* A vendor's folder may also hold the libNAME.so files that its plugin needs. */
static bool is_plugin_file(const char *name)
{
    return !text_starts_with(name, "lib") && text_ends_with(name, PLUGIN_SUFFIX);
}

static tenon_status add_folder(plugin_set *set, const char *folder, tenon_error *error)
{
    if (!text_ends_with(set->searched, folder))
        text_append(set->searched, sizeof set->searched, "%s%s", *set->searched ? " or " : "",
                    folder);
    folder_walk walk = {.wants = is_plugin_file, .visit = add_file, .context = set};
    TENON_TRY(folder_visit(folder, &walk, error));
    /* One fleet's settings may name a vendor's folder that only some nodes have. */
    if (walk.cause != 0)
        log_write(walk.cause == ENOENT ? TENON_LOG_NOTICE : TENON_LOG_WARNING,
                  "cannot look for plugins in %s: %s", folder, strerror(walk.cause));
    return TENON_OK;
}

/* A file of settings is read from any working directory, so it must not take code from there. */
static tenon_status make_absolute(const setting_entry *entry, const char *item, char path[PATH_MAX],
                                  tenon_error *error)
{
    if (item[0] == '/') {
        snprintf(path, PATH_MAX, "%s", item);
        return TENON_OK;
    }
    if (entry->file)
        return TENON_FAIL(error, TENON_ERROR_SETTING,
                          "%s: %s takes absolute paths in a file, not \"%.200s\"", entry->origin,
                          entry->name, item);
    char here[PATH_MAX];
    if (!getcwd(here, sizeof here))
        return TENON_FAIL(error, TENON_ERROR_IO, "%s: cannot resolve %.200s: %s", entry->origin,
                          item, strerror(errno));
    return path_join(path, here, item, error);
}

static tenon_status add_all(plugin_set *set, const tenon_settings *settings, tenon_error *error)
{
    char item[PATH_MAX];
    char path[PATH_MAX];
    for (const char *rest = settings->backend; text_next_item(&rest, ',', item);) {
        if (spelling_equal(item, "auto") && !spelling_equal(settings->backend, "auto"))
            return TENON_FAIL(error, TENON_ERROR_SETTING,
                              "%s: backend takes auto alone, or a list of plugins without it",
                              settings_origin(settings, "backend"));
        if (!strchr(item, '/'))
            continue;
        TENON_TRY(make_absolute(record_find(settings, "backend"), item, path, error));
        TENON_TRY(add_file(set, path, error));
    }
    for (const char *rest = settings->plugin_path; text_next_item(&rest, ':', item);) {
        TENON_TRY(make_absolute(record_find(settings, "plugin_path"), item, path, error));
        TENON_TRY(add_folder(set, path, error));
    }
    install_plugin_folder(path);
    return add_folder(set, path, error);
}

static bool is_first_mention(const tenon_settings *settings, const setting_entry *entry)
{
    for (const setting_entry *other = record_entries(settings); other != entry; other = other->next)
        if (other->plugin && spelling_equal(other->plugin, entry->plugin))
            return false;
    return true;
}

/* A file may serve other nodes too. A flag or a variable is meant for this one. */
static tenon_status check_mentions(const plugin_set *set, const tenon_settings *settings,
                                   tenon_error *error)
{
    for (const setting_entry *entry = record_entries(settings); entry; entry = entry->next) {
        if (!entry->plugin || plugin_set_find(set, entry->plugin))
            continue;
        tenon_error missing;
        plugin_set_explain_missing(set, entry->plugin, &missing);
        if (!entry->file)
            return TENON_FAIL(error, TENON_ERROR_SETTING, "%s: %s", entry->origin, missing.message);
        if (is_first_mention(settings, entry))
            log_write(TENON_LOG_NOTICE, "%s: this section does not apply here: %s", entry->origin,
                      missing.message);
    }
    return TENON_OK;
}

/* A rehearsal starts the vendor's driver one more time, which on CUDA takes about a second. */
static plugin_rehearsal rehearsal_for(const plugin_set *set, const tenon_settings *settings,
                                      plugin_purpose purpose, const loaded_plugin *plugin)
{
    const bool is_spared = settings->probe_isolation == ISOLATION_AUTO &&
                           purpose != PLUGINS_TO_DIAGNOSE && install_owns_plugin(plugin->path);
    if (is_spared || settings->probe_isolation == ISOLATION_NEVER)
        return REHEARSE_NOTHING;
    if (purpose == PLUGINS_TO_LIST || plugin_set_preference(set, settings, plugin) == NOT_LISTED)
        return REHEARSE_LOADING;
    return REHEARSE_PROBING;
}

static tenon_status fill(plugin_set *set, const tenon_settings *settings, plugin_purpose purpose,
                         tenon_error *error)
{
    TENON_TRY(add_all(set, settings, error));
    for (loaded_plugin *plugin = set->first; plugin; plugin = plugin->next) {
        plugin_load(plugin, settings, rehearsal_for(set, settings, purpose, plugin));
        if (plugin->is_broken)
            log_write(TENON_LOG_WARNING, "skipping a plugin: %s", plugin->problem.message);
        else
            TENON_TRY(plugin_configure(plugin, settings, error));
    }
    return check_mentions(set, settings, error);
}

tenon_status plugin_set_load(const tenon_settings *settings, plugin_purpose purpose,
                             plugin_set **set, tenon_error *error)
{
    *set = calloc(1, sizeof **set);
    if (!*set)
        return FAIL_NO_MEMORY(error, "plugins");
    const tenon_status status = fill(*set, settings, purpose, error);
    if (status != TENON_OK) {
        plugin_set_free(*set);
        *set = NULL;
    }
    return status;
}

void plugin_set_free(plugin_set *set)
{
    while (set && set->first) {
        loaded_plugin *next = set->first->next;
        plugin_free(set->first);
        set->first = next;
    }
    free(set);
}
