#include "checkpoint/generation_config.h"

#include "base/json_settings.h"
#include "base/log.h"
#include "base/path.h"

#include <float.h>

typedef tenon_status file_reader(const json_object *root, uint32_t vocab_size,
                                 generation_config *config, tenon_error *error);

static tenon_status add_eos_token(const json_object *entry, uint32_t vocab_size,
                                  generation_config *config, tenon_error *error)
{
    if (!json_object_is_type(entry, json_type_int))
        return TENON_FAIL(error, TENON_ERROR_INVALID,
                          "\"eos_token_id\" must be a token id or a list of them");
    /* Some files write -1 for none. The model can never produce such a token. */
    const int64_t token = json_object_get_int64(entry);
    if (token < 0 || token >= vocab_size)
        return TENON_OK;
    for (uint32_t i = 0; i < config->eos_count; i++)
        if (config->eos_tokens[i] == token)
            return TENON_OK;
    if (config->eos_count == GENERATION_MAX_EOS_TOKENS)
        return TENON_FAIL(error, TENON_ERROR_UNSUPPORTED,
                          "\"eos_token_id\" has more than %d tokens; shorten the list",
                          GENERATION_MAX_EOS_TOKENS);
    config->eos_tokens[config->eos_count++] = (int32_t)token;
    return TENON_OK;
}

static tenon_status read_eos_tokens(const json_object *root, uint32_t vocab_size,
                                    generation_config *config, tenon_error *error)
{
    const json_object *member = json_member(root, "eos_token_id");
    if (!json_object_is_type(member, json_type_array))
        return member ? add_eos_token(member, vocab_size, config, error) : TENON_OK;
    for (size_t i = 0; i < json_object_array_length(member); i++)
        TENON_TRY(add_eos_token(json_object_array_get_idx(member, i), vocab_size, config, error));
    return TENON_OK;
}

static tenon_status read_within(const json_object *root, const char *key, double minimum,
                                double maximum, float *value, tenon_error *error)
{
    double number = *value;
    TENON_TRY(json_read_number(root, key, &number, error));
    if (number < minimum || number > maximum)
        return TENON_FAIL(error, TENON_ERROR_INVALID, "\"%s\" must be from %g to %g, not %g", key,
                          minimum, maximum, number);
    *value = (float)number;
    return TENON_OK;
}

/* These would change the text under transformers, so users are told that they do not here. */
static void mention_unapplied(const json_object *root)
{
    static const struct {
        const char *key;
        double neutral;
    } numbers[] = {
        {"num_beams", 1},  {"typical_p", 1},     {"no_repeat_ngram_size", 0}, {"epsilon_cutoff", 0},
        {"eta_cutoff", 0}, {"penalty_alpha", 0}, {"min_new_tokens", 0},       {"min_length", 0},
    };
    static const char *const lists[] = {"bad_words_ids", "suppress_tokens", "begin_suppress_tokens",
                                        "sequence_bias", "stop_strings"};
    static const char notice[] = "generation_config.json sets \"%s\", which Tenon does not apply";

    for (size_t i = 0; i < ARRAY_LENGTH(numbers); i++) {
        const json_object *member = json_member(root, numbers[i].key);
        if (member && json_object_get_double(member) != numbers[i].neutral)
            log_write(TENON_LOG_NOTICE, notice, numbers[i].key);
    }
    for (size_t i = 0; i < ARRAY_LENGTH(lists); i++)
        if (json_member(root, lists[i]))
            log_write(TENON_LOG_NOTICE, notice, lists[i]);
}

static tenon_status read_defaults(const json_object *root, uint32_t vocab_size,
                                  generation_config *config, tenon_error *error)
{
    bool samples = true;
    TENON_TRY(read_eos_tokens(root, vocab_size, config, error));
    TENON_TRY(read_within(root, "temperature", 0, 100, &config->temperature, error));
    TENON_TRY(read_within(root, "top_p", FLT_EPSILON, 1, &config->top_p, error));
    TENON_TRY(read_within(root, "min_p", 0, 1, &config->min_p, error));
    TENON_TRY(
        read_within(root, "repetition_penalty", 0.01, 100, &config->repetition_penalty, error));
    /* Files made for vLLM turn top-k off with -1. */
    if (json_object_get_int(json_member(root, "top_k")) != -1)
        TENON_TRY(json_read_uint32(root, "top_k", &config->top_k, error));
    TENON_TRY(json_read_uint32(root, "max_new_tokens", &config->max_new_tokens, error));
    TENON_TRY(json_read_bool(root, "do_sample", &samples, error));
    if (!samples)
        config->temperature = 0;
    mention_unapplied(root);
    return TENON_OK;
}

typedef struct file_reading {
    file_reader *read;
    uint32_t vocab_size;
    generation_config *config;
} file_reading;

static tenon_status read_root(void *context, const json_object *root, tenon_error *error)
{
    const file_reading *reading = context;
    return reading->read(root, reading->vocab_size, reading->config, error);
}

static tenon_status read_if_present(const char *folder, const char *name, file_reading reading,
                                    tenon_error *error)
{
    char path[PATH_MAX];
    TENON_TRY(path_join(path, folder, name, error));
    return path_is_present(path) ? json_settings_read(path, read_root, &reading, error) : TENON_OK;
}

tenon_status generation_config_read(const char *folder, uint32_t vocab_size,
                                    generation_config *config, tenon_error *error)
{
    *config = (generation_config){.temperature = 1, .top_p = 1, .repetition_penalty = 1};
    const file_reading defaults = {read_defaults, vocab_size, config};
    const file_reading eos_tokens = {read_eos_tokens, vocab_size, config};
    TENON_TRY(read_if_present(folder, "generation_config.json", defaults, error));
    return read_if_present(folder, "config.json", eos_tokens, error);
}
