/* One plugin file: loaded, its tables checked, and given its options. */
#ifndef TENON_BACKEND_PLUGIN_H
#define TENON_BACKEND_PLUGIN_H

#include "config/record.h"

#include <limits.h>

#define PLUGIN_SUFFIX ".so"

typedef struct plugin_option {
    const tenon_option *declared;
    const char *value;
    const char *origin; /* NULL for the default */
    char digits[24];    /* an integer's value */
} plugin_option;

typedef struct loaded_plugin {
    char name[NAME_MAX + 1]; /* the file's, without its suffix */
    char path[PATH_MAX];
    bool is_broken;
    tenon_error problem; /* why it is broken */

    /* The plugin's top table at the core's size, so that what an older plugin lacks is NULL. */
    tenon_backend ops;
    tenon_host host;
    plugin_option *options;
    size_t option_count;

    struct loaded_plugin *next;
} loaded_plugin;

/* How much of a plugin is tried in a child process, before any of it runs in this one. */
typedef enum plugin_rehearsal {
    REHEARSE_NOTHING,
    REHEARSE_LOADING,
    REHEARSE_PROBING,
} plugin_rehearsal;

/* Takes an absolute path, and reads nothing yet. */
tenon_status plugin_create(const char *path, loaded_plugin **plugin, tenon_error *error);
/* A file that cannot be used leaves the plugin marked as broken. */
void plugin_load(loaded_plugin *plugin, const tenon_settings *settings, plugin_rehearsal rehearsal);
void plugin_free(loaded_plugin *plugin);
void plugin_name_from_path(const char *path, char name[NAME_MAX + 1]);

/* Fails with the first table or call that is missing. */
tenon_status plugin_check_tables(const tenon_backend *ops, tenon_error *error);

/* Checks [plugin:NAME] against what the plugin declares, and fills in `host`. */
tenon_status plugin_configure(loaded_plugin *plugin, const tenon_settings *settings,
                              tenon_error *error);

/* Calls `supports`, and makes the verdict safe to read. */
tenon_status plugin_supports(const loaded_plugin *plugin, const tenon_device_info *device,
                             const tenon_requirements *requirements, tenon_verdict *verdict,
                             tenon_error *error);

#endif
