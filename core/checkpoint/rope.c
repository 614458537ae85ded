#include "checkpoint/rope.h"

#include <float.h>
#include <math.h>
#include <string.h>

typedef struct rope {
    const json_object *parameters; /* NULL if config.json has none */
    double theta;
    double trained_length; /* before scaling */
    uint32_t pair_count;

    double frequencies[MODEL_MAX_HEAD_SIZE / 2];
    double scale, max_length;
} rope;

/* A *value of 0 makes the key mandatory. */
static tenon_status read_positive(const json_object *object, const char *key, double *value,
                                  tenon_error *error)
{
    TENON_TRY(json_read_number(object, key, value, error));
    if (*value <= 0)
        return TENON_FAIL(error, TENON_ERROR_INVALID, "RoPE needs \"%s\", as a positive number",
                          key);
    return TENON_OK;
}

/* Divides `share` of a pair's frequency by `factor`, and keeps the rest. */
static void slow_down(rope *self, uint32_t pair, double factor, double share)
{
    const double clamped = fmin(fmax(share, 0), 1);
    self->frequencies[pair] *= clamped / factor + (1 - clamped);
}

static tenon_status scale_linear(rope *self, tenon_error *error)
{
    double factor = 0;
    TENON_TRY(read_positive(self->parameters, "factor", &factor, error));
    for (uint32_t pair = 0; pair < self->pair_count; pair++)
        slow_down(self, pair, factor, 1);
    self->max_length = fmax(self->max_length, self->trained_length * factor);
    return TENON_OK;
}

/* Pairs that turn often within the trained length stay, and those that turn seldom are slowed. */
static tenon_status scale_llama3(rope *self, tenon_error *error)
{
    double factor = 0, seldom = 0, often = 0;
    TENON_TRY(read_positive(self->parameters, "factor", &factor, error));
    TENON_TRY(read_positive(self->parameters, "low_freq_factor", &seldom, error));
    TENON_TRY(read_positive(self->parameters, "high_freq_factor", &often, error));
    if (often < seldom)
        return TENON_FAIL(error, TENON_ERROR_INVALID,
                          "\"high_freq_factor\" must be at least \"low_freq_factor\"");

    for (uint32_t pair = 0; pair < self->pair_count; pair++) {
        const double turns = self->trained_length * self->frequencies[pair] / (2 * M_PI);
        slow_down(self, pair, factor, (often - turns) / (often - seldom));
    }
    return TENON_OK;
}

/* The pair, fractional, that makes `turns` turns within the trained length. */
static double pair_with_turns(const rope *self, double turns)
{
    return self->pair_count * log(self->trained_length / (2 * M_PI * turns)) / log(self->theta);
}

static double yarn_gain(double factor, double weight)
{
    return factor > 1 ? 1 + 0.1 * weight * log(factor) : 1;
}

static tenon_status read_yarn_scale(rope *self, double factor, tenon_error *error)
{
    double above = 0, below = 0;
    TENON_TRY(json_read_number(self->parameters, "mscale", &above, error));
    TENON_TRY(json_read_number(self->parameters, "mscale_all_dim", &below, error));
    self->scale = above != 0 && below != 0 ? yarn_gain(factor, above) / yarn_gain(factor, below)
                                           : yarn_gain(factor, 1);
    return read_positive(self->parameters, "attention_factor", &self->scale, error);
}

/* As llama3, but the blend is linear in the pair's index, and the rotated values are amplified. */
static tenon_status scale_yarn(rope *self, tenon_error *error)
{
    double factor = self->max_length / self->trained_length, often = 32, seldom = 1;
    bool whole_pairs = true;
    TENON_TRY(read_positive(self->parameters, "factor", &factor, error));
    TENON_TRY(read_positive(self->parameters, "beta_fast", &often, error));
    TENON_TRY(read_positive(self->parameters, "beta_slow", &seldom, error));
    TENON_TRY(json_read_bool(self->parameters, "truncate", &whole_pairs, error));

    double first = pair_with_turns(self, often), last = pair_with_turns(self, seldom);
    first = fmax(whole_pairs ? floor(first) : first, 0);
    last = fmin(whole_pairs ? ceil(last) : last, 2.0 * self->pair_count - 1);
    const double span = first == last ? 0.001 : last - first;
    for (uint32_t pair = 0; pair < self->pair_count; pair++)
        slow_down(self, pair, factor, (pair - first) / span);
    self->max_length = fmax(self->max_length, self->trained_length * factor);
    return read_yarn_scale(self, factor, error);
}

static tenon_status apply_scaling(rope *self, tenon_error *error)
{
    const char *type = NULL;
    TENON_TRY(json_read_string(self->parameters, "type", &type, error));
    TENON_TRY(json_read_string(self->parameters, "rope_type", &type, error));
    if (!type && json_member(self->parameters, "factor"))
        return TENON_FAIL(error, TENON_ERROR_INVALID,
                          "RoPE has a \"factor\" but no \"rope_type\"; add linear, llama3 or yarn");
    if (!type || strcmp(type, "default") == 0)
        return TENON_OK;
    if (strcmp(type, "linear") == 0)
        return scale_linear(self, error);
    if (strcmp(type, "llama3") == 0)
        return scale_llama3(self, error);
    if (strcmp(type, "yarn") == 0)
        return scale_yarn(self, error);
    return TENON_FAIL(error, TENON_ERROR_UNSUPPORTED,
                      "the RoPE type \"%.40s\" is not supported; choose a model with default, "
                      "linear, llama3 or yarn",
                      type);
}

/* transformers 4 writes rope_scaling. 5 writes rope_parameters, at times one for each layer type.
 */
static tenon_status find_parameters(const json_object *root, const model_config *config, rope *self,
                                    tenon_error *error)
{
    static const char *const keys[] = {"rope_parameters", "rope_scaling"}; /* the later wins */
    for (size_t i = 0; i < ARRAY_LENGTH(keys); i++) {
        const json_object *member = json_member(root, keys[i]);
        if (member && !json_object_is_type(member, json_type_object))
            return TENON_FAIL(error, TENON_ERROR_INVALID, "\"%s\" must be an object or null",
                              keys[i]);
        if (member && json_object_object_length(member) > 0)
            self->parameters = member;
    }

    json_object *full = json_member(self->parameters, "full_attention");
    json_object *sliding = json_member(self->parameters, "sliding_attention");
    if (!full && !sliding)
        return TENON_OK;
    json_object *first = config->windowed[0] ? sliding : full;
    for (uint32_t layer = 0; layer < config->layer_count; layer++) {
        json_object *own = config->windowed[layer] ? sliding : full;
        if (!json_object_is_type(own, json_type_object) || !json_object_equal(own, first))
            return TENON_FAIL(error, TENON_ERROR_UNSUPPORTED,
                              "\"rope_parameters\" that differ between layer types are not "
                              "supported; choose a model with one RoPE for all layers");
    }
    self->parameters = first;
    return TENON_OK;
}

/* The keys that may stand both at the top and among the parameters, in transformers' precedence. */
static tenon_status read_base(const json_object *root, rope *self, tenon_error *error)
{
    static const char trained_key[] = "original_max_position_embeddings";
    double rotated_share = 1;
    TENON_TRY(read_positive(root, "rope_theta", &self->theta, error));
    TENON_TRY(read_positive(self->parameters, "rope_theta", &self->theta, error));
    TENON_TRY(read_positive(self->parameters, trained_key, &self->trained_length, error));
    TENON_TRY(read_positive(root, trained_key, &self->trained_length, error));
    TENON_TRY(read_positive(root, "partial_rotary_factor", &rotated_share, error));
    TENON_TRY(read_positive(self->parameters, "partial_rotary_factor", &rotated_share, error));
    if (self->theta <= 1)
        return TENON_FAIL(error, TENON_ERROR_INVALID, "\"rope_theta\" must be above 1, not %g",
                          self->theta);
    if (rotated_share != 1)
        return TENON_FAIL(error, TENON_ERROR_UNSUPPORTED,
                          "a \"partial_rotary_factor\" of %g is not supported; choose a model "
                          "that rotates whole heads",
                          rotated_share);
    return TENON_OK;
}

/* Plugins work in float: on the scale, and on each frequency times a position. */
static tenon_status check_range(const rope *self, tenon_error *error)
{
    bool is_in_range = self->scale >= FLT_MIN && self->scale <= FLT_MAX;
    for (uint32_t pair = 0; pair < self->pair_count; pair++)
        is_in_range &= self->frequencies[pair] * (double)MODEL_MAX_LENGTH <= FLT_MAX;
    if (!is_in_range)
        return TENON_FAIL(error, TENON_ERROR_INVALID,
                          "the factors of RoPE's scaling lead beyond the range of float32; use the "
                          "config.json that was saved with the model");
    return TENON_OK;
}

tenon_status rope_read(const json_object *root, double default_theta, model_config *config,
                       tenon_error *error)
{
    rope self = {
        .theta = default_theta,
        .trained_length = config->max_length,
        .pair_count = config->head_size / 2,
        .scale = 1,
        .max_length = config->max_length,
    };
    TENON_TRY(find_parameters(root, config, &self, error));
    TENON_TRY(read_base(root, &self, error));
    for (uint32_t pair = 0; pair < self.pair_count; pair++)
        self.frequencies[pair] = pow(self.theta, -(double)pair / self.pair_count);
    TENON_TRY(apply_scaling(&self, error));
    TENON_TRY(check_range(&self, error));

    for (uint32_t pair = 0; pair < self.pair_count; pair++)
        config->rope_frequencies[pair] = (float)self.frequencies[pair];
    config->rope_scale = (float)self.scale;
    config->max_length = (uint32_t)fmin(round(self.max_length), MODEL_MAX_LENGTH);
    return TENON_OK;
}
