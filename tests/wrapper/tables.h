/* A plugin's tables, copied so that a test can replace some calls and pass the rest through. */
#ifndef TENON_TESTS_WRAPPER_TABLES_H
#define TENON_TESTS_WRAPPER_TABLES_H

#include <tenon/backend.h>

enum {
    WRAPPER_MAX_OPTIONS = 16,
};

/* `backend` points into the rest, so it must not move. */
typedef struct wrapper_tables {
    tenon_backend backend;
    const tenon_option *options[WRAPPER_MAX_OPTIONS + 1];
    tenon_device_ops device;
    tenon_step_ops step;
    tenon_cache_ops cache;
    tenon_attention_ops attention;
    tenon_gemm_ops gemm;
    tenon_token_ops token;
    tenon_graph_ops graph;
    tenon_rank_ops ranks;
} wrapper_tables;

void wrapper_copy_tables(wrapper_tables *self, const tenon_backend *inner, const char *name);
void wrapper_add_option(wrapper_tables *self, const tenon_option *option);

/* `path` is within TEST_BUILD_DIR. The library is never closed. NULL if it does not load. */
void *wrapper_find_symbol(const char *path, const char *name);
const tenon_backend *wrapper_load_plugin(const char *path);

#endif
