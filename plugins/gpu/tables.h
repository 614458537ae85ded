/* The ABI's tables. Those for attention and gemm are each vendor's to define. */
#ifndef TENON_GPU_TABLES_H
#define TENON_GPU_TABLES_H

#include <tenon/backend.h>

extern const tenon_device_ops gpu_device_ops;
extern const tenon_step_ops gpu_step_ops;
extern const tenon_cache_ops gpu_cache_ops;
extern const tenon_attention_ops gpu_attention_ops;
extern const tenon_gemm_ops gpu_gemm_ops;
extern const tenon_token_ops gpu_token_ops;
extern const tenon_graph_ops gpu_graph_ops;
extern const tenon_rank_ops gpu_rank_ops;

/* The members of tenon_backend that the plugins have in common. */
#define GPU_BACKEND_MEMBERS                                                                        \
    .size = sizeof(tenon_backend), .minor_version = TENON_BACKEND_MINOR,                           \
    .version = PLUGIN_VERSION, .device = &gpu_device_ops, .step = &gpu_step_ops,                   \
    .cache = &gpu_cache_ops, .attention = &gpu_attention_ops, .gemm = &gpu_gemm_ops,               \
    .token = &gpu_token_ops, .graph = &gpu_graph_ops, .ranks = &gpu_rank_ops

#endif
