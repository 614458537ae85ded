/* Graphs as lists of calls. They gain no time here: with the `graphs` option they let the engine's
 * use of graphs be tested without a GPU. Without it no step has a key, so none is captured. */
#ifndef TENON_CPU_GRAPH_H
#define TENON_CPU_GRAPH_H

#include "device.h"

/* The forward calls, which are recorded during a capture and run otherwise. */
tenon_status graph_embed(tenon_device *device, const tenon_embed_args *args, tenon_error *error);
tenon_status graph_linear(tenon_device *device, const tenon_linear_args *args, tenon_error *error);
tenon_status graph_ffn(tenon_device *device, const tenon_ffn_args *args, tenon_error *error);
tenon_status graph_write(tenon_device *device, const tenon_write_args *args, tenon_error *error);
tenon_status graph_attend(tenon_device *device, const tenon_attention_args *args,
                          tenon_error *error);

extern const tenon_graph_ops graph_ops;

#endif
