/* The forward calls and sampling, each followed by the collective that its weight's split needs. */
#include "ranks/state.h"

static rank_split split_of(const tenon_weight *weight)
{
    return ((const group_weight *)weight)->split;
}

/* ---- Collectives ---- */

static tenon_status sum_on_rank(const rank_view *rank, const void *job, tenon_error *error)
{
    tenon_sum_args own = *(const tenon_sum_args *)job;
    own.activation = activation_on(own.activation, rank->index);
    return rank->ops->ranks->sum(rank->device, &own, error);
}

static tenon_status sum(tenon_device *device, tenon_activation *partial, tenon_consumer consumer,
                        tenon_error *error)
{
    const tenon_sum_args args = {.size = sizeof args, .activation = partial, .consumer = consumer};
    return group_run_collective(group_of(device), sum_on_rank, &args, error);
}

static tenon_status gather_on_rank(const rank_view *rank, const void *job, tenon_error *error)
{
    const group_activation *logits = job;
    const tenon_gather_args args = {
        .size = sizeof args,
        .shard = logits->of[rank->index],
        .widths = rank->group->vocab_widths,
        .logits = rank->index == 0 ? logits->logits : NULL,
    };
    return rank->ops->ranks->gather(rank->device, &args, error);
}

static tenon_status share_on_rank(const rank_view *rank, const void *job, tenon_error *error)
{
    (void)job;
    return rank->ops->ranks->share_tokens(rank->device, error);
}

/* ---- Products ---- */

static tenon_operand operand_on(const tenon_operand *operand, uint32_t rank)
{
    tenon_operand own = *operand;
    own.input = activation_on(own.input, rank);
    own.addend = activation_on(own.addend, rank);
    own.norm = weight_on(own.norm, rank);
    return own;
}

static tenon_status linear_on_rank(const rank_view *rank, const void *job, tenon_error *error)
{
    tenon_linear_args own = *(const tenon_linear_args *)job;
    const tenon_operand operand = operand_on(own.operand, rank->index);
    if (split_of(own.weight) == SPLIT_ATTENDED)
        own.consumer = TENON_CONSUMER_ANY;
    own.operand = &operand;
    own.weight = weight_on(own.weight, rank->index);
    own.output = activation_on(own.output, rank->index);
    own.next_weight = weight_on(own.next_weight, rank->index);
    return rank->ops->gemm->linear(rank->device, &own, error);
}

static tenon_status linear(tenon_device *device, const tenon_linear_args *args, tenon_error *error)
{
    TENON_TRY(group_run(group_of(device), linear_on_rank, args, error));
    if (split_of(args->weight) == SPLIT_ATTENDED)
        return sum(device, args->output, args->consumer, error);
    if (split_of(args->weight) == SPLIT_VOCABULARY)
        return group_run_collective(group_of(device), gather_on_rank, args->output, error);
    return TENON_OK;
}

static tenon_status ffn_on_rank(const rank_view *rank, const void *job, tenon_error *error)
{
    tenon_ffn_args own = *(const tenon_ffn_args *)job;
    const tenon_operand operand = operand_on(own.operand, rank->index);
    const tenon_weight **weights[] = {
        &own.gate_up,        &own.down,        &own.next_weight, &own.router,
        &own.shared_gate_up, &own.shared_down, &own.shared_gate,
    };
    for (size_t i = 0; i < ARRAY_LENGTH(weights); i++)
        *weights[i] = weight_on(*weights[i], rank->index);
    own.operand = &operand;
    own.output = activation_on(own.output, rank->index);
    own.consumer = TENON_CONSUMER_ANY;
    return rank->ops->gemm->ffn(rank->device, &own, error);
}

static tenon_status ffn(tenon_device *device, const tenon_ffn_args *args, tenon_error *error)
{
    TENON_TRY(group_run(group_of(device), ffn_on_rank, args, error));
    if (split_of(args->down) == SPLIT_NONE)
        return TENON_OK;
    return sum(device, args->output, args->consumer, error);
}

const tenon_gemm_ops group_gemm_ops = {
    .size = sizeof group_gemm_ops,
    .prepare = group_weight_prepare,
    .release = group_weight_release,
    .linear = linear,
    .ffn = ffn,
};

/* ---- Attention ---- */

static tenon_status attend_on_rank(const rank_view *rank, const void *job, tenon_error *error)
{
    tenon_attention_args own = *(const tenon_attention_args *)job;
    own.cache = cache_on(own.cache, rank->index);
    own.qkv = activation_on(own.qkv, rank->index);
    own.output = activation_on(own.output, rank->index);
    own.next_weight = weight_on(own.next_weight, rank->index);
    return rank->ops->attention->run(rank->device, &own, error);
}

static tenon_status attend(tenon_device *device, const tenon_attention_args *args,
                           tenon_error *error)
{
    return group_run(group_of(device), attend_on_rank, args, error);
}

const tenon_attention_ops group_attention_ops = {.size = sizeof group_attention_ops, .run = attend};

/* ---- Tokens ---- */

static tenon_status embed_on_rank(const rank_view *rank, const void *job, tenon_error *error)
{
    tenon_embed_args own = *(const tenon_embed_args *)job;
    const bool is_split = split_of(own.table) != SPLIT_NONE;
    for (uint32_t before = 0; is_split && before < rank->index; before++)
        own.first_token += rank->group->vocab_widths[before];
    own.table = weight_on(own.table, rank->index);
    own.output = activation_on(own.output, rank->index);
    own.positions = is_split && rank->index > 0 ? NULL : weight_on(own.positions, rank->index);
    return rank->ops->token->embed(rank->device, &own, error);
}

static tenon_status embed(tenon_device *device, const tenon_embed_args *args, tenon_error *error)
{
    TENON_TRY(group_run(group_of(device), embed_on_rank, args, error));
    if (split_of(args->table) == SPLIT_NONE)
        return TENON_OK;
    return sum(device, args->output, TENON_CONSUMER_ANY, error);
}

static tenon_status set_history(tenon_device *device, const tenon_history *history,
                                tenon_error *error)
{
    rank_group *group = group_of(device);
    const tenon_status status =
        group->plugin->token->set_history(group->devices[0], history, error);
    return group_note(group, 0, status, error);
}

/* One rank picks for all, so that no difference in rounding can make them continue differently. */
static tenon_status sample(tenon_device *device, const tenon_sample_args *args, tenon_error *error)
{
    rank_group *group = group_of(device);
    tenon_sample_args own = *args;
    own.logits = ((const group_activation *)args->logits)->logits;
    const tenon_status status = group->plugin->token->sample(group->devices[0], &own, error);
    TENON_TRY(group_note(group, 0, status, error));
    return group_run_collective(group, share_on_rank, NULL, error);
}

const tenon_token_ops group_token_ops = {
    .size = sizeof group_token_ops,
    .embed = embed,
    .set_history = set_history,
    .sample = sample,
};
