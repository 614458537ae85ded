#include "engine/request.h"

#include "base/random.h"
#include "engine/token_mask.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

static tenon_status copy_stop_tokens(live_request *self, const generation_config *generation,
                                     tenon_error *error)
{
    const uint32_t eos_count = self->args.ignore_eos ? 0 : generation->eos_count;
    if (eos_count + self->args.stop_token_count == 0)
        return TENON_OK;
    self->stop_tokens = calloc(eos_count + self->args.stop_token_count, sizeof(int32_t));
    if (!self->stop_tokens)
        return FAIL_NO_MEMORY(error, "stop tokens");

    for (uint32_t i = 0; i < eos_count; i++)
        self->stop_tokens[self->stop_token_count++] = generation->eos_tokens[i];
    for (uint32_t i = 0; i < self->args.stop_token_count; i++)
        self->stop_tokens[self->stop_token_count++] = self->args.stop_tokens[i];
    return TENON_OK;
}

static tenon_status copy_stop_strings(live_request *self, tenon_error *error)
{
    const uint32_t count = self->args.stop_string_count;
    if (count == 0)
        return TENON_OK;
    size_t size = count * sizeof(tenon_text);
    for (uint32_t i = 0; i < count; i++)
        size += self->args.stop_strings[i].length;
    self->stop_strings = malloc(size);
    if (!self->stop_strings)
        return FAIL_NO_MEMORY(error, "stop strings");

    char *bytes = (char *)(self->stop_strings + count);
    for (uint32_t i = 0; i < count; i++) {
        const tenon_text given = self->args.stop_strings[i];
        self->stop_strings[i] = (tenon_text){bytes, given.length};
        bytes = mempcpy(bytes, given.bytes, given.length);
    }
    self->args.stop_strings = self->stop_strings;
    return TENON_OK;
}

/* The request's biases, with the first `barred_count` stop tokens made impossible. */
static tenon_status build_biases(const live_request *self, uint32_t barred_count, bias_list *list,
                                 tenon_error *error)
{
    const uint32_t capacity = self->args.bias_count + barred_count;
    if (capacity == 0)
        return TENON_OK;
    list->tokens = calloc(capacity, sizeof(int32_t));
    list->values = calloc(capacity, sizeof(float));
    if (!list->tokens || !list->values)
        return FAIL_NO_MEMORY(error, "logit biases");

    for (list->count = 0; list->count < self->args.bias_count; list->count++) {
        list->tokens[list->count] = self->args.bias_tokens[list->count];
        list->values[list->count] = self->args.bias_values[list->count];
    }
    for (uint32_t i = 0; i < barred_count; i++) {
        uint32_t place = 0;
        while (place < list->count && list->tokens[place] != self->stop_tokens[i])
            place++;
        list->tokens[place] = self->stop_tokens[i];
        list->values[place] = -INFINITY;
        list->count = MAX(list->count, place + 1);
    }
    return TENON_OK;
}

static tenon_status init_completion(live_request *self, uint32_t index, const tokenizer *tokens,
                                    uint32_t block_size, tenon_error *error)
{
    const tenon_request *args = &self->args;
    completion *member = &self->completions[index];
    *member = (completion){.request = self, .index = index, .seed = random_at(args->seed, index)};
    if (tokens)
        member->stream = text_stream_start(tokens, args->skip_special_tokens,
                                           (const uint32_t *)args->prompt, args->prompt_length);
    TENON_TRY(
        stop_text_init(&member->text, args, tokens ? text_stream_max_bytes(tokens) : 0, error));

    const sequence_args shape = {
        .family = &self->family,
        .prompt = args->prompt,
        .prompt_length = (uint32_t)args->prompt_length,
        .max_tokens = MAX(args->max_tokens, 1), /* with 0, the one sample is thrown away */
        .block_size = block_size,
        .scores_prompt = args->score_prompt && index == 0,
        .may_stop_early =
            self->stop_token_count > 0 || args->stop_string_count > 0 || args->json_schema.bytes,
    };
    return sequence_init(&member->sequence, &shape, error);
}

static tenon_status copy_constraint(live_request *self, tenon_error *error)
{
    const tenon_text schema = self->args.json_schema;
    if (schema.bytes)
        return buffer_append(&self->schema_text, (text_span){schema.bytes, schema.length}, error);
    if (!self->args.allowed_tokens)
        return TENON_OK;
    const size_t bytes = token_mask_bytes(self->description->config.vocab_size);
    self->allowed_tokens = malloc(bytes);
    if (!self->allowed_tokens)
        return FAIL_NO_MEMORY(error, "a token mask");
    memcpy(self->allowed_tokens, self->args.allowed_tokens, bytes);
    return TENON_OK;
}

tenon_status request_start_matcher(live_request *self, completion *member, tenon_error *error)
{
    if (!self->schema)
        TENON_TRY(schema_cache_take(self->description->schemas, buffer_span(&self->schema_text),
                                    &self->schema, error));
    const matcher_args args = {
        .grammar = self->schema,
        .tokens = &self->description->token_index,
        .end_tokens = self->stop_tokens,
        .end_token_count = self->stop_token_count,
    };
    return matcher_create(&args, &member->matcher, error);
}

static tenon_status fill(live_request *self, const model_description *description,
                         uint32_t block_size, tenon_error *error)
{
    TENON_TRY(copy_stop_tokens(self, &description->generation, error));
    TENON_TRY(copy_stop_strings(self, error));
    TENON_TRY(build_biases(self, 0, &self->biases, error));
    if (self->args.min_tokens > 0)
        TENON_TRY(build_biases(self, self->stop_token_count, &self->early_biases, error));
    for (uint32_t i = 0; i < self->args.n; i++)
        TENON_TRY(init_completion(self, i, description->tokenizer, block_size, error));
    return copy_constraint(self, error);
}

tenon_status request_create(const tenon_request *args, const model_description *description,
                            uint32_t block_size, live_request **created, tenon_error *error)
{
    live_request *self = calloc(1, sizeof *self + args->n * sizeof(completion));
    if (!self)
        return FAIL_NO_MEMORY(error, "a request");
    self->args = *args;
    self->description = description;

    const tenon_status status = fill(self, description, block_size, error);
    if (status == TENON_OK)
        *created = self;
    else
        request_destroy(self);
    return status;
}

void request_destroy(live_request *self)
{
    for (uint32_t i = 0; i < self->args.n; i++) {
        sequence_destroy(&self->completions[i].sequence);
        stop_text_destroy(&self->completions[i].text);
        matcher_destroy(self->completions[i].matcher);
    }
    schema_cache_give_back(self->schema);
    free(self->schema_text.bytes);
    free(self->allowed_tokens);
    free(self->stop_tokens);
    free(self->stop_strings);
    free(self->biases.tokens);
    free(self->biases.values);
    free(self->early_biases.tokens);
    free(self->early_biases.values);
    free(self);
}
