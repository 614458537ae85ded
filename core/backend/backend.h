/* An open device with its plugin's tables: what models, the engine and the conformance suite use.
 */
#ifndef TENON_BACKEND_BACKEND_H
#define TENON_BACKEND_BACKEND_H

#include "config/settings.h"

typedef struct backend_device {
    const tenon_backend *ops; /* every mandatory call is there; ops->graph may be NULL */
    const tenon_host *host;
    tenon_device *device;
    tenon_device_info info;
    tenon_device_info rank_devices[MAX_RANKS]; /* [tensor_parallel_size], starting with `info` */
    tenon_requirements requirements;           /* exact types, and block_size is set */
    tenon_support support;
    tenon_settings settings; /* with this plugin's [engine:NAME] applied: use these from here on */
    const struct loaded_plugin *plugin;
    struct plugin_set *plugins;
} backend_device;

/* Whether a quantization_param_path asks for TENON_FEATURE_KEY_OFFSETS. It is asked for each
 * candidate, since each may have its own file. */
typedef bool key_offsets_test(const char *path);

/* Finds the plugins, probes, chooses, logs the choice and opens the device. The error gives each
 * plugin's reason. settings->backend may hold paths as well as names, and `settings` must outlive
 * the result.
 *
 * `needs` is what model_requirements gives: model_dtype as the checkpoint stores it, and in
 * cache_dtype its KV scheme, if it has one. With NULL, any dtype that the plugin takes will do. */
tenon_status backend_open(const tenon_settings *settings, const tenon_requirements *needs,
                          backend_device **backend, tenon_error *error);
/* The same, for a cache that will take the scales in quantization_param_path. */
tenon_status backend_open_with_scales(const tenon_settings *settings,
                                      const tenon_requirements *needs,
                                      key_offsets_test *has_key_offsets, backend_device **backend,
                                      tenon_error *error);
void backend_close(backend_device *backend);

/* Asks the open plugin about other requirements on the same device. */
tenon_status backend_supports(const backend_device *backend, const tenon_requirements *requirements,
                              tenon_verdict *verdict, tenon_error *error);

#endif
