/* Every plugin that this node has, loaded and configured. */
#ifndef TENON_BACKEND_PLUGIN_SET_H
#define TENON_BACKEND_PLUGIN_SET_H

#include "backend/plugin.h"

enum {
    NOT_LISTED = -1,
};

/* Decides which plugins are first tried in a child process, and how far. */
typedef enum plugin_purpose {
    PLUGINS_TO_RUN,
    PLUGINS_TO_DIAGNOSE, /* the time matters less than surviving */
    PLUGINS_TO_LIST,     /* none will be probed */
} plugin_purpose;

typedef struct plugin_set {
    loaded_plugin *first;
    char searched[512]; /* the folders, for messages */
} plugin_set;

/* Loads the paths in `backend`, then each NAME.so in plugin_path and in the install's folder. The
 * first file of a name wins. Broken plugins are logged, and stay in the set. Options borrow from
 * `settings`. */
tenon_status plugin_set_load(const tenon_settings *settings, plugin_purpose purpose,
                             plugin_set **set, tenon_error *error);
void plugin_set_free(plugin_set *set);

/* By name, or by an item of `backend` that is a path; NULL if there is none. */
const loaded_plugin *plugin_set_find(const plugin_set *set, const char *name);
/* The plugin's place in `backend`, which is 0 for auto; or NOT_LISTED. */
int plugin_set_preference(const plugin_set *set, const tenon_settings *settings,
                          const loaded_plugin *plugin);
/* Says that there is no such plugin, where it was looked for and what might have been meant. */
void plugin_set_explain_missing(const plugin_set *set, const char *name, tenon_error *error);

#endif
