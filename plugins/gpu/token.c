#include "activation.h"
#include "tables.h"
#include "weight.h"

#include <string.h>

static tenon_status embed(tenon_device *device, const tenon_embed_args *args, tenon_error *error)
{
    const workspace *work = &device->work;
    const tenon_weight *table = args->table;
    TENON_TRY(device_require_step(device, error));
    const bool may_be_shard = device->ranks.communicator != NULL;
    if (table->role != TENON_ROLE_EMBEDDING ||
        (table->rows < work->shape.vocab_size && !may_be_shard))
        return TENON_FAIL(error, TENON_ERROR_INVALID, "the weight is no embedding of %u tokens",
                          work->shape.vocab_size);
    TENON_TRY(activation_check(args->output, "output", work->dtype, device->step.size.rows,
                               table->columns, error));

    const tenon_weight *positions = args->positions;
    if (positions &&
        (positions->role != TENON_ROLE_EMBEDDING || positions->columns != table->columns ||
         positions->rows < work->shape.max_length))
        return TENON_FAIL(error, TENON_ERROR_INVALID, "the weight is no embedding of %u positions",
                          work->shape.max_length);

    const embed_params params = {
        .rows = device->lists.rows,
        .last_tokens = work->last_tokens,
        .table = weight_values(table),
        .positions = positions ? weight_values(positions) : NULL,
        .output = args->output->data,
        .stride = args->output->stride,
        .first_token = args->first_token,
        .token_count = table->rows,
        .dtype = work->dtype,
    };
    const launch look_up = {device->kernels.embed, .blocks = device->step.size.rows, .threads = 256,
                            .params = &params};
    return gpu_launch(&device->gpu, &look_up, error);
}

static tenon_status check_slot(const workspace *work, uint32_t slot, tenon_error *error)
{
    if (slot >= work->shape.slot_count)
        return TENON_FAIL(error, TENON_ERROR_INVALID, "slot %u is beyond the reserved %u", slot,
                          work->shape.slot_count);
    return TENON_OK;
}

static tenon_status check_tokens(const workspace *work, const int32_t *tokens, uint32_t count,
                                 tenon_error *error)
{
    for (uint32_t i = 0; i < count; i++)
        if ((uint32_t)tokens[i] >= work->shape.vocab_size)
            return TENON_FAIL(error, TENON_ERROR_INVALID,
                              "token %d is not among the vocabulary's %u", tokens[i],
                              work->shape.vocab_size);
    return TENON_OK;
}

static tenon_status set_history(tenon_device *device, const tenon_history *history,
                                tenon_error *error)
{
    workspace *work = &device->work;
    const uint32_t length = history->prompt_count + history->generated_count;
    const size_t vocab_size = work->shape.vocab_size, bytes = vocab_size * sizeof(uint16_t);
    uint8_t *message = NULL;
    TENON_TRY(device_require_shape(device, error));
    TENON_TRY(check_slot(work, history->slot, error));
    TENON_TRY(check_tokens(work, history->tokens, length, error));
    TENON_TRY(staging_begin(&work->staging, &device->gpu, bytes, &message, error));

    uint16_t *counts = memset(message, 0, bytes);
    for (uint32_t i = 0; i < length; i++) {
        uint16_t *count = &counts[history->tokens[i]];
        if (i < history->prompt_count)
            *count |= HISTORY_IN_PROMPT;
        else if ((*count + 1) % HISTORY_IN_PROMPT != 0)
            ++*count;
    }
    return staging_send(&work->staging, &device->gpu, work->histories + history->slot * vocab_size,
                        bytes, error);
}

static tenon_status check_sampling(const workspace *work, const tenon_sampling *row,
                                   tenon_error *error)
{
    if (row->top_logprob_count > TENON_MAX_TOP_LOGPROBS)
        return TENON_FAIL(error, TENON_ERROR_INVALID,
                          "at most %d top log-probabilities are reported", TENON_MAX_TOP_LOGPROBS);
    if (row->scored_token != TENON_NO_TOKEN)
        return check_tokens(work, &row->scored_token, 1, error);
    if (row->bias_count > TENON_MAX_LOGIT_BIASES)
        return TENON_FAIL(error, TENON_ERROR_INVALID, "at most %d logits can be biased",
                          TENON_MAX_LOGIT_BIASES);
    if (!(row->random >= 0 && row->random < 1) || !(row->temperature >= 0) || !(row->min_p <= 1))
        return TENON_FAIL(error, TENON_ERROR_INVALID,
                          "the random number, temperature or min_p is out of range");
    TENON_TRY(check_slot(work, row->slot, error));
    return check_tokens(work, row->bias_tokens, row->bias_count, error);
}

static size_t mask_bytes(const workspace *work)
{
    return divide_up(work->shape.vocab_size, 32) * sizeof(uint32_t);
}

static size_t sampling_bytes(const workspace *work, const tenon_sampling *row)
{
    if (row->scored_token != TENON_NO_TOKEN)
        return sizeof *row;
    return sizeof *row + (row->allowed ? mask_bytes(work) : 0) +
           row->bias_count * (sizeof(int32_t) + sizeof(float));
}

typedef struct inbox_parcel {
    uint8_t *message;
    const uint8_t *inbox;
    size_t used;
} inbox_parcel;

/* Returns where the data will be on the GPU. */
static const void *enclose(inbox_parcel *parcel, const void *data, size_t bytes)
{
    if (!data || bytes == 0)
        return NULL;
    memcpy(parcel->message + parcel->used, data, bytes);
    parcel->used += bytes;
    return parcel->inbox + parcel->used - bytes;
}

static tenon_status sample_rows(tenon_device *device, const tenon_sample_args *args, uint32_t first,
                                uint32_t count, size_t bytes, tenon_error *error)
{
    workspace *work = &device->work;
    inbox_parcel parcel = {.inbox = work->staging.inbox, .used = count * sizeof(tenon_sampling)};
    TENON_TRY(staging_begin(&work->staging, &device->gpu, bytes, &parcel.message, error));
    for (uint32_t i = 0; i < count; i++) {
        tenon_sampling row = *args->rows[first + i];
        if (row.scored_token == TENON_NO_TOKEN) {
            row.allowed = enclose(&parcel, row.allowed, mask_bytes(work));
            row.bias_tokens = enclose(&parcel, row.bias_tokens, row.bias_count * sizeof(int32_t));
            row.bias_values = enclose(&parcel, row.bias_values, row.bias_count * sizeof(float));
        }
        memcpy(parcel.message + i * sizeof row, &row, sizeof row);
    }
    TENON_TRY(staging_send(&work->staging, &device->gpu, work->staging.inbox, bytes, error));

    const sample_params params = {
        .rows = (const tenon_sampling *)work->staging.inbox,
        .logits = (const float *)args->logits->data + (size_t)first * args->logits->stride,
        .adjusted = work->adjusted_logits,
        .histories = work->histories,
        .last_tokens = work->last_tokens,
        .samples = args->samples + first,
        .count = count,
        .vocab_size = work->shape.vocab_size,
        .stride = args->logits->stride,
    };
    const launch pick = {device->kernels.sample, .blocks = smaller(count, work->sample_blocks),
                         .threads = SAMPLE_THREADS, .params = &params};
    return gpu_launch(&device->gpu, &pick, error);
}

static tenon_status sample(tenon_device *device, const tenon_sample_args *args, tenon_error *error)
{
    const workspace *work = &device->work;
    TENON_TRY(device_require_shape(device, error));
    TENON_TRY(activation_check(args->logits, "logits", TENON_DTYPE_FLOAT32, args->count,
                               work->shape.vocab_size, error));
    for (uint32_t i = 0; i < args->count; i++)
        TENON_TRY(check_sampling(work, args->rows[i], error));

    /* Many rows with masks outgrow the inbox, and go in several launches. */
    for (uint32_t first = 0, end = 0; first < args->count; first = end) {
        size_t bytes = sampling_bytes(work, args->rows[end++]);
        while (end < args->count && bytes + sampling_bytes(work, args->rows[end]) <= INBOX_BYTES)
            bytes += sampling_bytes(work, args->rows[end++]);
        TENON_TRY(sample_rows(device, args, first, end - first, bytes, error));
    }
    return TENON_OK;
}

const tenon_token_ops gpu_token_ops = {
    .size = sizeof gpu_token_ops,
    .embed = embed,
    .set_history = set_history,
    .sample = sample,
};
