/* What loading builds and the forward pass uses. Private to this folder. */
#ifndef TENON_MODEL_STATE_H
#define TENON_MODEL_STATE_H

#include "checkpoint/kv_scales.h"
#include "model/layout.h"
#include "model/model.h"

struct model {
    model_config config;
    const tenon_backend *backend;
    tenon_device *device;
    tenon_weight **weights; /* [layout_count], NULL where the model has none */
    kv_scales kv_scales;

    tenon_activation *residual;        /* [max_rows][hidden_size] */
    tenon_activation *qkv;             /* [max_rows][(query_heads + 2 * kv_heads) * head_size] */
    tenon_activation *attended;        /* [max_rows][query_heads * head_size] */
    tenon_activation *attention_delta; /* [max_rows][hidden_size], yet to join the residual */
    tenon_activation *ffn_delta;       /* likewise */
    tenon_activation *logits;          /* [max_outputs][vocab_size] */
};

#endif
