#include "engine/request_check.h"

#include "engine/token_mask.h"
#include "text/unicode.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#define REFUSE(error, ...) TENON_FAIL((error), TENON_ERROR_INVALID, __VA_ARGS__)

/* Where the first version of the struct ends. */
#define SMALLEST_REQUEST (offsetof(tenon_request, json_schema) + sizeof(tenon_text))

tenon_request request_defaults(const generation_config *generation)
{
    return (tenon_request){
        .size = sizeof(tenon_request),
        .n = 1,
        .max_tokens = TENON_AUTO_TOKENS,
        .skip_special_tokens = true,
        .repetition_penalty = generation->repetition_penalty,
        .temperature = generation->temperature,
        .min_p = generation->min_p,
        .top_k = generation->top_k,
        .top_p = generation->top_p,
    };
}

static tenon_status copy_sized(const tenon_request *given, tenon_request *copy, tenon_error *error)
{
    if (given->size < SMALLEST_REQUEST)
        return REFUSE(error, "the request's size is %u: set it to sizeof(tenon_request)",
                      given->size);
    for (size_t i = sizeof *copy; i < given->size; i++)
        if (((const uint8_t *)given)[i] != 0)
            return TENON_FAIL(error, TENON_ERROR_UNSUPPORTED,
                              "the request uses a field of a later version: upgrade libtenon");
    *copy = (tenon_request){0};
    memcpy(copy, given, MIN(given->size, sizeof *copy));
    return TENON_OK;
}

static tenon_status check_range(const char *field, double value, double lowest, double highest,
                                tenon_error *error)
{
    if (value >= lowest && value <= highest)
        return TENON_OK;
    return REFUSE(error, "%s is %g, but must be from %g to %g", field, value, lowest, highest);
}

static tenon_status check_positive(const char *field, double value, double highest,
                                   tenon_error *error)
{
    if (value > 0 && value <= highest)
        return TENON_OK;
    return REFUSE(error, "%s is %g, but must be above 0 and at most %g", field, value, highest);
}

tenon_status check_tokens(const char *field, const int32_t *tokens, size_t count,
                          uint32_t vocab_size, tenon_error *error)
{
    if (count > 0 && !tokens)
        return REFUSE(error, "%s is NULL, but its count is %zu", field, count);
    for (size_t i = 0; i < count; i++)
        if (tokens[i] < 0 || (uint32_t)tokens[i] >= vocab_size)
            return REFUSE(error, "%s has the token id %d, but the model's ids are 0 to %u", field,
                          tokens[i], vocab_size - 1);
    return TENON_OK;
}

static tenon_status resolve_prompt(tenon_request *args, const model_description *description,
                                   token_list *tokens, tenon_error *error)
{
    const tenon_text text = args->prompt_text;
    if (!text.bytes)
        return TENON_OK;
    if (args->prompt || args->prompt_length > 0)
        return REFUSE(error, "prompt and prompt_text exclude each other: drop one");
    if (!description->tokenizer)
        return REFUSE(error, "prompt_text needs a tokenizer, and the model has none: set "
                             "tokenizer, or give token ids");
    TENON_TRY(tokenizer_encode(description->tokenizer, text.bytes, text.length, ENCODE_ADD_SPECIAL,
                               tokens, error));
    args->prompt = (const int32_t *)tokens->ids;
    args->prompt_length = tokens->count;
    args->prompt_text = (tenon_text){0};
    return TENON_OK;
}

static tenon_status resolve_lengths(tenon_request *args, const generation_config *generation,
                                    uint32_t max_length, tenon_error *error)
{
    if (args->prompt_length == 0)
        return REFUSE(error, "the prompt is empty: give it at least one token");
    if (args->prompt_length > max_length - (args->max_tokens > 0))
        return REFUSE(error,
                      "the prompt has %zu tokens, which leaves no room within max_model_len, %u: "
                      "shorten it",
                      args->prompt_length, max_length);

    const uint32_t room = max_length - (uint32_t)args->prompt_length;
    if (args->max_tokens == TENON_AUTO_TOKENS) {
        const uint32_t wanted = generation->max_new_tokens ? generation->max_new_tokens : room;
        args->max_tokens = MIN(MAX(wanted, args->min_tokens), room);
    }
    if (args->max_tokens > room)
        return REFUSE(error,
                      "the prompt's %zu tokens and max_tokens, %u, exceed max_model_len, %u: "
                      "shorten the prompt, or lower max_tokens to %u",
                      args->prompt_length, args->max_tokens, max_length, room);
    return check_range("min_tokens", args->min_tokens, 0, args->max_tokens, error);
}

static tenon_status check_sampling(const tenon_request *args, tenon_error *error)
{
    TENON_TRY(check_range("n", args->n, 1, TENON_MAX_COMPLETIONS, error));
    TENON_TRY(check_range("top_logprobs", args->top_logprobs, 0, TENON_MAX_TOP_LOGPROBS, error));
    TENON_TRY(check_range("temperature", args->temperature, 0, 100, error));
    TENON_TRY(check_range("min_p", args->min_p, 0, 1, error));
    TENON_TRY(check_positive("top_p", args->top_p, 1, error));
    TENON_TRY(check_positive("repetition_penalty", args->repetition_penalty, 100, error));
    TENON_TRY(check_range("frequency_penalty", args->frequency_penalty, -2, 2, error));
    return check_range("presence_penalty", args->presence_penalty, -2, 2, error);
}

static tenon_status check_biases(const tenon_request *args, const model_description *description,
                                 tenon_error *error)
{
    /* min_tokens bars each stop token with a bias of its own. */
    const uint32_t reserved =
        args->min_tokens ? args->stop_token_count + description->generation.eos_count : 0;
    TENON_TRY(check_range("the number of logit biases", args->bias_count, 0,
                          TENON_MAX_LOGIT_BIASES - reserved, error));
    TENON_TRY(check_tokens("logit_bias", args->bias_tokens, args->bias_count,
                           description->config.vocab_size, error));
    if (args->bias_count > 0 && !args->bias_values)
        return REFUSE(error, "bias_values is NULL, but bias_count is %u", args->bias_count);

    for (uint32_t i = 0; i < args->bias_count; i++)
        if (args->bias_values[i] != -INFINITY)
            TENON_TRY(check_range("a logit bias", args->bias_values[i], -100, 100, error));
    return TENON_OK;
}

static tenon_status check_biases_differ(const tenon_request *args, uint32_t *seen,
                                        tenon_error *error)
{
    for (uint32_t i = 0; i < args->bias_count; i++) {
        if (token_mask_has(seen, args->bias_tokens[i]))
            return REFUSE(error, "logit_bias names token %d twice: give it one value",
                          args->bias_tokens[i]);
        token_mask_add(seen, args->bias_tokens[i]);
    }
    return TENON_OK;
}

/* `left` is scratch. */
static tenon_status check_a_token_is_left(const tenon_request *args,
                                          const model_description *description, uint32_t *left,
                                          tenon_error *error)
{
    const uint32_t vocab_size = description->config.vocab_size;
    if (args->allowed_tokens)
        memcpy(left, args->allowed_tokens, token_mask_bytes(vocab_size));
    else
        memset(left, 0xFF, token_mask_bytes(vocab_size));
    for (uint32_t i = 0; i < args->bias_count; i++)
        if (args->bias_values[i] == -INFINITY)
            token_mask_remove(left, args->bias_tokens[i]);
    if (!token_mask_has_more_than(left, vocab_size, 0))
        return REFUSE(error, "the allowed tokens and the logit biases bar every token: allow one");
    if (args->min_tokens == 0)
        return TENON_OK;

    for (uint32_t i = 0; i < args->stop_token_count; i++)
        token_mask_remove(left, args->stop_tokens[i]);
    for (uint32_t i = 0; !args->ignore_eos && i < description->generation.eos_count; i++)
        token_mask_remove(left, description->generation.eos_tokens[i]);
    if (!token_mask_has_more_than(left, vocab_size, 0))
        return REFUSE(error, "min_tokens bars the stop tokens, and no other token is allowed: "
                             "allow one, or leave min_tokens out");
    return TENON_OK;
}

static tenon_status check_token_sets(const tenon_request *args,
                                     const model_description *description, tenon_error *error)
{
    if (!args->allowed_tokens && args->bias_count == 0 && args->min_tokens == 0)
        return TENON_OK;
    uint32_t *scratch = calloc(1, token_mask_bytes(description->config.vocab_size));
    if (!scratch)
        return FAIL_NO_MEMORY(error, "a request");
    tenon_status status = check_biases_differ(args, scratch, error);
    if (status == TENON_OK)
        status = check_a_token_is_left(args, description, scratch, error);
    free(scratch);
    return status;
}

static tenon_status check_stops(const tenon_request *args, const model_description *description,
                                tenon_error *error)
{
    TENON_TRY(check_range("the number of stop tokens", args->stop_token_count, 0,
                          TENON_MAX_STOP_TOKENS, error));
    TENON_TRY(check_tokens("stop_token_ids", args->stop_tokens, args->stop_token_count,
                           description->config.vocab_size, error));
    TENON_TRY(check_range("the number of stop strings", args->stop_string_count, 0,
                          TENON_MAX_STOP_STRINGS, error));
    if (args->stop_string_count > 0 && !description->tokenizer)
        return REFUSE(error, "stop strings need a tokenizer, and the model has none: set "
                             "tokenizer, or stop on token ids");

    for (uint32_t i = 0; i < args->stop_string_count; i++) {
        if (!args->stop_strings || !args->stop_strings[i].bytes)
            return REFUSE(error, "stop string %u is NULL", i);
        TENON_TRY(check_range("a stop string's length in bytes",
                              (double)args->stop_strings[i].length, 1, TENON_MAX_STOP_BYTES,
                              error));
        const text_span stop = {args->stop_strings[i].bytes, args->stop_strings[i].length};
        if (unicode_valid_length(stop) < stop.length)
            return REFUSE(error, "stop string %u is not UTF-8, so no text could match it", i);
    }
    return TENON_OK;
}

static tenon_status check_schema(const tenon_request *args, const model_description *description,
                                 tenon_error *error)
{
    if (!description->tokenizer)
        return REFUSE(error,
                      "a JSON schema needs a tokenizer, and the model has none: set tokenizer");
    const char *rival = args->filter           ? "filter"
                        : args->allowed_tokens ? "allowed_token_ids"
                        : args->min_tokens     ? "min_tokens"
                        : args->ignore_eos     ? "ignore_eos"
                                               : NULL;
    if (rival)
        return REFUSE(error,
                      "a JSON schema decides which tokens come and when they end: leave %s out",
                      rival);

    const text_span text = {args->json_schema.bytes, args->json_schema.length};
    const grammar *compiled = NULL;
    TENON_TRY(schema_cache_take(description->schemas, text, &compiled, error));
    schema_cache_give_back(compiled);
    return TENON_OK;
}

tenon_status request_resolve(const tenon_request *given, const model_description *description,
                             uint32_t max_length, token_list *text_tokens, tenon_request *resolved,
                             tenon_error *error)
{
    TENON_TRY(copy_sized(given, resolved, error));
    TENON_TRY(resolve_prompt(resolved, description, text_tokens, error));
    TENON_TRY(resolve_lengths(resolved, &description->generation, max_length, error));
    TENON_TRY(check_tokens("the prompt", resolved->prompt, resolved->prompt_length,
                           description->config.vocab_size, error));
    TENON_TRY(check_sampling(resolved, error));
    TENON_TRY(check_stops(resolved, description, error));
    TENON_TRY(check_biases(resolved, description, error));
    TENON_TRY(check_token_sets(resolved, description, error));
    if (resolved->filter && resolved->allowed_tokens)
        return REFUSE(error, "filter and allowed_tokens exclude each other: drop one");
    return resolved->json_schema.bytes ? check_schema(resolved, description, error) : TENON_OK;
}
