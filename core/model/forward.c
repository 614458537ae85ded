/* The one forward pass. A block's output joins the residual only inside the next product, where a
 * plugin can fuse the sum with the norm. */
#include "model/state.h"

#include <math.h>

static const tenon_weight *weight(const model *self, uint32_t layer, layer_weight which)
{
    return self->weights[layout_index(layer, which)];
}

static const tenon_weight *head_weight(const model *self)
{
    return self->weights[self->config.tied_embeddings ? OUTER_EMBEDDING : OUTER_HEAD];
}

/* norm(residual += delta) */
static tenon_operand normed_residual(const model *self, const tenon_activation *delta,
                                     const tenon_weight *norm)
{
    return (tenon_operand){
        .size = sizeof(tenon_operand),
        .input = self->residual,
        .addend = delta,
        .norm = norm,
        .norm_epsilon = self->config.norm_epsilon,
        .centered = self->config.layer_norm,
    };
}

static tenon_status embed(model *self, tenon_error *error)
{
    const tenon_embed_args args = {
        .size = sizeof args,
        .table = self->weights[OUTER_EMBEDDING],
        .output = self->residual,
        .positions = self->weights[OUTER_POSITIONS],
    };
    return self->backend->token->embed(self->device, &args, error);
}

static tenon_status project_qkv(model *self, uint32_t layer, tenon_error *error)
{
    const tenon_operand operand = normed_residual(self, layer ? self->ffn_delta : NULL,
                                                  weight(self, layer, LAYER_ATTENTION_NORM));
    const tenon_linear_args args = {
        .size = sizeof args,
        .operand = &operand,
        .weight = weight(self, layer, LAYER_QKV),
        .output = self->qkv,
        .consumer = TENON_CONSUMER_CACHE_WRITE,
        .next_weight = weight(self, layer, LAYER_OUTPUT),
    };
    return self->backend->gemm->linear(self->device, &args, error);
}

static tenon_status attend(model *self, uint32_t layer, tenon_cache *cache, tenon_error *error)
{
    const tenon_write_args write = {
        .size = sizeof write,
        .layer = layer,
        .cache = cache,
        .qkv = self->qkv,
        .query_norm = weight(self, layer, LAYER_QUERY_NORM),
        .key_norm = weight(self, layer, LAYER_KEY_NORM),
        .norm_epsilon = self->config.norm_epsilon,
    };
    TENON_TRY(self->backend->cache->write(self->device, &write, error));

    const tenon_attention_args attention = {
        .size = sizeof attention,
        .layer = layer,
        .cache = cache,
        .qkv = self->qkv,
        .output = self->attended,
        .scale = (float)(1 / sqrt(self->config.head_size)),
        .windowed = self->config.windowed[layer],
        .consumer = TENON_CONSUMER_INPUT,
        .next_weight = weight(self, layer, LAYER_OUTPUT),
    };
    return self->backend->attention->run(self->device, &attention, error);
}

static tenon_status project_attended(model *self, uint32_t layer, tenon_error *error)
{
    const bool is_routed = self->config.experts.routed[layer];
    const tenon_operand operand = {.size = sizeof operand, .input = self->attended};
    const tenon_linear_args args = {
        .size = sizeof args,
        .operand = &operand,
        .weight = weight(self, layer, LAYER_OUTPUT),
        .output = self->attention_delta,
        .consumer = TENON_CONSUMER_ADDEND,
        .next_weight = weight(self, layer, is_routed ? LAYER_ROUTER : LAYER_GATE_UP),
    };
    return self->backend->gemm->linear(self->device, &args, error);
}

static tenon_status feed_forward(model *self, uint32_t layer, tenon_error *error)
{
    const expert_config *experts = &self->config.experts;
    const bool is_last = layer + 1 == self->config.layer_count;
    const tenon_operand operand =
        normed_residual(self, self->attention_delta, weight(self, layer, LAYER_FFN_NORM));
    const tenon_ffn_args args = {
        .size = sizeof args,
        .operand = &operand,
        .gate_up = weight(self, layer, LAYER_GATE_UP),
        .down = weight(self, layer, LAYER_DOWN),
        .output = self->ffn_delta,
        .consumer = TENON_CONSUMER_ADDEND,
        .next_weight = is_last ? head_weight(self) : weight(self, layer + 1, LAYER_QKV),
        .router = weight(self, layer, LAYER_ROUTER),
        .experts_per_row = experts->routed[layer] ? experts->per_row : 0,
        .renormalize = experts->routed[layer] && experts->renormalize,
        .shared_gate_up = weight(self, layer, LAYER_SHARED_GATE_UP),
        .shared_down = weight(self, layer, LAYER_SHARED_DOWN),
        .shared_gate = weight(self, layer, LAYER_SHARED_GATE),
        .nonlinearity = self->config.nonlinearity,
    };
    return self->backend->gemm->ffn(self->device, &args, error);
}

static tenon_status project_logits(model *self, tenon_error *error)
{
    const tenon_operand operand =
        normed_residual(self, self->ffn_delta, self->weights[OUTER_FINAL_NORM]);
    const tenon_linear_args args = {
        .size = sizeof args,
        .rows = TENON_ROWS_OUTPUTS,
        .operand = &operand,
        .weight = head_weight(self),
        .output = self->logits,
    };
    return self->backend->gemm->linear(self->device, &args, error);
}

tenon_status model_forward(model *self, tenon_cache *cache, tenon_error *error)
{
    TENON_TRY(embed(self, error));
    for (uint32_t layer = 0; layer < self->config.layer_count; layer++) {
        TENON_TRY(project_qkv(self, layer, error));
        TENON_TRY(attend(self, layer, cache, error));
        TENON_TRY(project_attended(self, layer, error));
        TENON_TRY(feed_forward(self, layer, error));
    }
    TENON_TRY(project_logits(self, error));
    return self->backend->step->end(self->device, error);
}
