/* The fields that say how tokens are chosen and when to stop. The engine checks their ranges. */
#include "server/request.h"

#include "engine/token_mask.h"

#include <json_object_iterator.h>
#include <stdlib.h>
#include <string.h>

static void read_stop_strings(tenon_request *sampling, fields *body)
{
    json_object *stop = field_take(body, "stop");
    if (!stop)
        return;
    const bool is_list = json_object_is_type(stop, json_type_array);
    const size_t count = is_list ? json_object_array_length(stop) : 1;
    tenon_text *strings = calloc(count + 1, sizeof *strings);
    sampling->stop_strings = strings;
    if (!strings) {
        api_fail_no_memory(body->error);
        return;
    }

    for (size_t i = 0; i < count; i++) {
        json_object *item = is_list ? json_object_array_get_idx(stop, i) : stop;
        if (!json_object_is_type(item, json_type_string) || i == TENON_MAX_STOP_STRINGS) {
            API_REFUSE(body->error, "stop", "stop must be a string, or an array of at most %d",
                       TENON_MAX_STOP_STRINGS);
            return;
        }
        text_buffer copy = {0};
        tenon_error cause;
        if (!api_check(body->error, "stop", buffer_append(&copy, json_span(item), &cause), &cause))
            return;
        strings[sampling->stop_string_count++] = (tenon_text){copy.bytes, copy.length};
    }
}

static void read_stop_tokens(tenon_request *sampling, fields *body, uint32_t vocab_size)
{
    json_object *ids = field_take_typed(body, "stop_token_ids", json_type_array);
    if (!ids)
        return;
    sampling->stop_tokens = token_array_read(ids, "stop_token_ids", vocab_size, body->error);
    sampling->stop_token_count = (uint32_t)json_object_array_length(ids);
}

static void read_allowed_tokens(tenon_request *sampling, fields *body, uint32_t vocab_size)
{
    static const char name[] = "allowed_token_ids";
    json_object *ids = field_take_typed(body, name, json_type_array);
    int32_t *tokens = ids ? token_array_read(ids, name, vocab_size, body->error) : NULL;
    if (!tokens)
        return;
    const size_t count = json_object_array_length(ids);
    if (count == 0)
        API_REFUSE(body->error, name, "%s is empty: name a token, or leave it out", name);
    uint32_t *mask = calloc(1, token_mask_bytes(vocab_size));
    if (!mask)
        api_fail_no_memory(body->error);
    for (size_t i = 0; i < count && mask; i++)
        token_mask_add(mask, tokens[i]);
    sampling->allowed_tokens = mask;
    free(tokens);
}

static void read_biases(tenon_request *sampling, fields *body)
{
    json_object *biases = field_take_typed(body, "logit_bias", json_type_object);
    if (!biases)
        return;
    const size_t count = (size_t)json_object_object_length(biases);
    int32_t *tokens = calloc(count + 1, sizeof *tokens);
    float *values = calloc(count + 1, sizeof *values);
    sampling->bias_tokens = tokens;
    sampling->bias_values = values;
    if (!tokens || !values) {
        api_fail_no_memory(body->error);
        return;
    }

    sampling->bias_count = (uint32_t)count;
    struct json_object_iterator at = json_object_iter_begin(biases);
    for (size_t i = 0; i < count; i++, json_object_iter_next(&at)) {
        const char *key = json_object_iter_peek_name(&at);
        const size_t digits = strspn(key, "0123456789");
        fields entry = {.object = biases, .error = &(api_error){0}};
        if (digits == 0 || digits > 9 || key[digits] || !field_float(&entry, key, &values[i])) {
            API_REFUSE(body->error, "logit_bias", "logit_bias must map token ids to numbers");
            return;
        }
        tokens[i] = (int32_t)strtol(key, NULL, 10);
    }
}

static void read_choice_count(tenon_request *sampling, fields *body)
{
    field_count(body, "n", 1, TENON_MAX_COMPLETIONS, &sampling->n);
    uint32_t best_of = sampling->n;
    field_count(body, "best_of", 1, UINT32_MAX, &best_of);
    if (best_of != sampling->n)
        API_REFUSE(body->error, "best_of",
                   "best_of is not supported: leave it out, or set it to n");
}

void request_read_sampling(api_request *self, fields *body, const served_model *model)
{
    tenon_request *sampling = &self->sampling;
    sampling->size = sizeof *sampling;
    tenon_request_init(model->engine, sampling);
    read_choice_count(sampling, body);

    field_float(body, "temperature", &sampling->temperature);
    field_float(body, "top_p", &sampling->top_p);
    field_float(body, "min_p", &sampling->min_p);
    int64_t top_k = 0;
    if (field_integer(body, "top_k", -1, INT32_MAX, &top_k))
        sampling->top_k = top_k > 0 ? (uint32_t)top_k : 0;
    field_float(body, "repetition_penalty", &sampling->repetition_penalty);
    field_float(body, "frequency_penalty", &sampling->frequency_penalty);
    field_float(body, "presence_penalty", &sampling->presence_penalty);
    read_biases(sampling, body);
    read_allowed_tokens(sampling, body, model->info->vocab_size);
    int64_t seed = 0;
    sampling->has_seed = field_integer(body, "seed", INT64_MIN, INT64_MAX, &seed);
    sampling->seed = (uint64_t)seed;

    field_count(body, "min_tokens", 0, INT32_MAX, &sampling->min_tokens);
    field_bool(body, "ignore_eos", &sampling->ignore_eos);
    read_stop_strings(sampling, body);
    read_stop_tokens(sampling, body, model->info->vocab_size);
    field_bool(body, "include_stop_str_in_output", &sampling->include_stop);
    field_bool(body, "skip_special_tokens", &sampling->skip_special_tokens);
}
