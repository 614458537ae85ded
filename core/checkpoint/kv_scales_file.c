#include "checkpoint/kv_scales_file.h"

#include "base/json_settings.h"
#include "config/spelling.h"

#include <json_object_iterator.h>
#include <string.h>
#include <sys/param.h>

#define FORMAT_NAME "tenon-kv-scales"
#define OFFSETS_KEY "key_offsets"
#define DTYPE_NAME "float8_e4m3fn" /* as PyTorch spells it */

enum {
    FORMAT_VERSION = 1,
    PLACE_CAPACITY = 96,
};

static const char *const side_keys[KV_SIDE_COUNT] = {"key_scales", "value_scales"};

/* `place` is the way to the value from the top of the file, and `value` is NULL if it is absent. */
static tenon_status refuse(const char *place, json_object *value, const char *wanted,
                           tenon_error *error)
{
    if (!value)
        return TENON_FAIL(error, TENON_ERROR_INVALID, "%s is missing, and must be %s", place,
                          wanted);
    return TENON_FAIL(error, TENON_ERROR_INVALID, "%s must be %s, not %.60s", place, wanted,
                      json_object_to_json_string_ext(value, JSON_C_TO_STRING_NOSLASHESCAPE));
}

static bool is_text(json_object *value, const char *text)
{
    return json_object_is_type(value, json_type_string) &&
           spelling_equal(json_object_get_string(value), text);
}

static tenon_status check_text(const char *place, json_object *value, const char *text,
                               tenon_error *error)
{
    char quoted[PLACE_CAPACITY];
    snprintf(quoted, sizeof quoted, "\"%s\"", text);
    return is_text(value, text) ? TENON_OK : refuse(place, value, quoted, error);
}

/* `type` is a list or an object, with one entry for each of the model's `things`. */
static tenon_status check_entries(const char *place, json_object *value, json_type type,
                                  uint32_t wanted, const char *things, tenon_error *error)
{
    const bool is_list = type == json_type_array;
    if (!json_object_is_type(value, type))
        return refuse(place, value, is_list ? "a list" : "an object", error);
    const size_t count =
        is_list ? json_object_array_length(value) : (size_t)json_object_object_length(value);
    if (count != wanted)
        return TENON_FAIL(error, TENON_ERROR_INVALID, "%s has %zu %s, but the model has %u", place,
                          count, things, wanted);
    return TENON_OK;
}

static bool is_number(json_object *value)
{
    return json_object_is_type(value, json_type_double) ||
           json_object_is_type(value, json_type_int);
}

static tenon_status read_scale(const char *place, json_object *value, float *scale,
                               tenon_error *error)
{
    if (!is_number(value) || !kv_scale_is_valid(json_object_get_double(value)))
        return refuse(place, value, KV_SCALE_FORM, error);
    *scale = (float)json_object_get_double(value);
    return TENON_OK;
}

/* ---- Our own form: a scale for each side, layer and head, and perhaps key offsets ---- */

/* Reads a head's entry in a table into `numbers`. */
typedef tenon_status head_reader(const char *place, json_object *value, uint32_t count,
                                 float *numbers, tenon_error *error);

static tenon_status read_head_scale(const char *place, json_object *value, uint32_t count,
                                    float *scale, tenon_error *error)
{
    (void)count;
    return read_scale(place, value, scale, error);
}

static tenon_status read_head_offsets(const char *place, json_object *list, uint32_t count,
                                      float *offsets, tenon_error *error)
{
    TENON_TRY(check_entries(place, list, json_type_array, count, "elements", error));
    for (uint32_t i = 0; i < count; i++) {
        json_object *value = json_object_array_get_idx(list, i);
        if (!is_number(value) || !kv_offset_is_valid(json_object_get_double(value))) {
            char element[PLACE_CAPACITY];
            snprintf(element, sizeof element, "%s[%u]", place, i);
            return refuse(element, value, KV_OFFSET_FORM, error);
        }
        offsets[i] = (float)json_object_get_double(value);
    }
    return TENON_OK;
}

typedef struct head_table {
    const char *key;
    head_reader *read_head;
    uint32_t width;
    float *numbers; /* [layer_count][kv_heads][width] */
} head_table;

static tenon_status read_table(const json_object *root, const kv_scales *scales, head_table table,
                               tenon_error *error)
{
    json_object *layers = json_member(root, table.key);
    TENON_TRY(
        check_entries(table.key, layers, json_type_array, scales->layer_count, "layers", error));
    for (uint32_t layer = 0; layer < scales->layer_count; layer++) {
        char place[PLACE_CAPACITY];
        snprintf(place, sizeof place, "%s[%u]", table.key, layer);
        json_object *heads = json_object_array_get_idx(layers, layer);
        TENON_TRY(
            check_entries(place, heads, json_type_array, scales->kv_heads, "KV heads", error));
        for (uint32_t head = 0; head < scales->kv_heads; head++) {
            snprintf(place, sizeof place, "%s[%u][%u]", table.key, layer, head);
            const size_t first = ((size_t)layer * scales->kv_heads + head) * table.width;
            TENON_TRY(table.read_head(place, json_object_array_get_idx(heads, head), table.width,
                                      table.numbers + first, error));
        }
    }
    return TENON_OK;
}

/* A mistyped "key_offsets" would otherwise leave scales that fit no key. */
static tenon_status check_fields(const json_object *root, tenon_error *error)
{
    static const char *const known[] = {"format",     "version",      "model_type", "dtype",
                                        "key_scales", "value_scales", OFFSETS_KEY,  "comment"};
    const struct json_object_iterator end = json_object_iter_end(root);
    for (struct json_object_iterator item = json_object_iter_begin((json_object *)root);
         !json_object_iter_equal(&item, &end); json_object_iter_next(&item)) {
        spelling search = {.typed = json_object_iter_peek_name(&item)};
        for (size_t i = 0; i < ARRAY_LENGTH(known); i++)
            spelling_offer(&search, known[i]);
        if (search.nearest && strcmp(search.nearest, search.typed) == 0)
            continue;
        tenon_error_format(error, "there is no field \"%.60s\" (notes go in \"comment\")",
                           search.typed);
        spelling_suggest(&search, error);
        return TENON_ERROR_INVALID;
    }
    return TENON_OK;
}

static tenon_status read_own(const json_object *root, kv_scales *scales, tenon_error *error)
{
    TENON_TRY(check_text("format", json_member(root, "format"), FORMAT_NAME, error));
    uint32_t version = 0;
    TENON_TRY(json_read_uint32(root, "version", &version, error));
    if (version > FORMAT_VERSION)
        return TENON_FAIL(error, TENON_ERROR_UNSUPPORTED,
                          "its version is %u, but this Tenon reads up to %d; upgrade Tenon",
                          version, FORMAT_VERSION);
    if (version == 0)
        return refuse("version", json_member(root, "version"), "1", error);

    TENON_TRY(check_fields(root, error));
    TENON_TRY(check_text("dtype", json_member(root, "dtype"), DTYPE_NAME, error));
    for (kv_side side = 0; side < KV_SIDE_COUNT; side++) {
        const head_table table = {side_keys[side], read_head_scale, 1, scales->sides[side]};
        TENON_TRY(read_table(root, scales, table, error));
    }
    if (!json_member(root, OFFSETS_KEY))
        return TENON_OK;
    TENON_TRY(kv_scales_create_key_offsets(scales, error));
    const head_table table = {OFFSETS_KEY, read_head_offsets, scales->head_size,
                              scales->key_offsets};
    return read_table(root, scales, table, error);
}

static void write_list(const float *numbers, uint32_t count, FILE *stream)
{
    fputs("[", stream);
    for (uint32_t i = 0; i < count; i++)
        fprintf(stream, "%s%.9g", i ? ", " : "", (double)numbers[i]);
    fputs("]", stream);
}

static void write_key_offsets(const kv_scales *self, FILE *stream)
{
    const float *offsets = self->key_offsets;
    fputs(",\n  \"" OFFSETS_KEY "\": [", stream);
    for (uint32_t layer = 0; layer < self->layer_count; layer++) {
        fprintf(stream, "%s\n    [", layer ? "," : "");
        for (uint32_t head = 0; head < self->kv_heads; head++, offsets += self->head_size) {
            fputs(head ? ",\n     " : "", stream);
            write_list(offsets, self->head_size, stream);
        }
        fputs("]", stream);
    }
    fputs("\n  ]", stream);
}

void kv_scales_write_file(const kv_scales *self, const model_config *config, FILE *stream)
{
    fprintf(stream,
            "{\n  \"format\": \"" FORMAT_NAME "\",\n  \"version\": %d,\n"
            "  \"model_type\": \"%s\",\n  \"dtype\": \"" DTYPE_NAME "\"",
            FORMAT_VERSION, config->model_type);
    for (kv_side side = 0; side < KV_SIDE_COUNT; side++) {
        fprintf(stream, ",\n  \"%s\": [", side_keys[side]);
        for (uint32_t layer = 0; layer < self->layer_count; layer++) {
            fprintf(stream, "%s\n    ", layer ? "," : "");
            write_list(kv_scales_of(self, side, layer), self->kv_heads, stream);
        }
        fputs("\n  ]", stream);
    }
    if (self->key_offsets)
        write_key_offsets(self, stream);
    fputs("\n}\n", stream);
}

typedef struct file_outline {
    bool is_own, has_key_offsets;
} file_outline;

static tenon_status read_outline(void *outline, const json_object *root, tenon_error *error)
{
    (void)error;
    *(file_outline *)outline = (file_outline){
        .is_own = is_text(json_member(root, "format"), FORMAT_NAME),
        .has_key_offsets = json_member(root, OFFSETS_KEY) != NULL,
    };
    return TENON_OK;
}

/* All false for a file that cannot be read. */
static file_outline outline_of(const char *path)
{
    file_outline outline = {0};
    tenon_error ignored;
    (void)json_settings_read(path, read_outline, &outline, &ignored);
    return outline;
}

bool kv_scales_is_own_file(const char *path)
{
    return outline_of(path).is_own;
}

bool kv_scales_file_has_key_offsets(const char *path)
{
    return outline_of(path).has_key_offsets;
}

/* ---- vLLM's form: a scale for each rank and layer, which serves both K and V ---- */

static json_object *numbered_member(const json_object *object, uint32_t number)
{
    char key[16];
    snprintf(key, sizeof key, "%u", number);
    return json_member(object, key);
}

/* Ranks hold the heads in order. A head that several held takes the largest of their scales. */
static tenon_status read_rank(const json_object *ranks, uint32_t rank, kv_scales *scales,
                              tenon_error *error)
{
    const uint64_t rank_count = (uint64_t)json_object_object_length(ranks);
    const uint64_t start = (uint64_t)rank * scales->kv_heads;
    const uint64_t end_head = howmany(start + scales->kv_heads, rank_count);

    char place[PLACE_CAPACITY];
    snprintf(place, sizeof place, "kv_cache.scaling_factor[\"%u\"]", rank);
    json_object *layers = numbered_member(ranks, rank);
    TENON_TRY(check_entries(place, layers, json_type_object, scales->layer_count, "layers", error));
    for (uint32_t layer = 0; layer < scales->layer_count; layer++) {
        snprintf(place, sizeof place, "kv_cache.scaling_factor[\"%u\"][\"%u\"]", rank, layer);
        float scale = 0;
        TENON_TRY(read_scale(place, numbered_member(layers, layer), &scale, error));
        float *keys = kv_scales_of(scales, KV_KEYS, layer);
        float *values = kv_scales_of(scales, KV_VALUES, layer);
        for (uint64_t head = start / rank_count; head < end_head; head++) {
            const bool is_shared = head * rank_count < start;
            keys[head] = values[head] = is_shared ? MAX(keys[head], scale) : scale;
        }
    }
    return TENON_OK;
}

static tenon_status read_legacy(json_object *section, kv_scales *scales, tenon_error *error)
{
    if (!json_object_is_type(section, json_type_object))
        return refuse("kv_cache", section, "an object", error);
    TENON_TRY(check_text("kv_cache.dtype", json_member(section, "dtype"), DTYPE_NAME, error));
    json_object *ranks = json_member(section, "scaling_factor");
    if (!json_object_is_type(ranks, json_type_object) || json_object_object_length(ranks) == 0)
        return refuse("kv_cache.scaling_factor", ranks, "an object of ranks, from \"0\" up", error);
    for (int rank = 0; rank < json_object_object_length(ranks); rank++)
        TENON_TRY(read_rank(ranks, (uint32_t)rank, scales, error));
    return TENON_OK;
}

/* ---- Either ---- */

typedef struct scales_reading {
    const model_config *config;
    kv_scales *scales;
} scales_reading;

static tenon_status read_root(void *context, const json_object *root, tenon_error *error)
{
    const model_config *config = ((scales_reading *)context)->config;
    kv_scales *scales = ((scales_reading *)context)->scales;
    json_object *legacy = json_member(root, "kv_cache");
    const bool is_own = json_member(root, "format") != NULL;
    if (!is_own && !legacy)
        return TENON_FAIL(error, TENON_ERROR_INVALID,
                          "it is no file of KV scales, which has \"format\" or \"kv_cache\"");
    if (!is_own && json_member(root, OFFSETS_KEY))
        return TENON_FAIL(error, TENON_ERROR_INVALID, "vLLM's form has no " OFFSETS_KEY);
    /* vLLM's extractor writes null where it could not tell. */
    json_object *model_type = json_member(root, "model_type");
    if (model_type)
        TENON_TRY(check_text("model_type", model_type, config->model_type, error));

    TENON_TRY(kv_scales_create(config, scales, error));
    return is_own ? read_own(root, scales, error) : read_legacy(legacy, scales, error);
}

tenon_status kv_scales_read_file(const char *path, const model_config *config, kv_scales *scales,
                                 tenon_error *error)
{
    *scales = (kv_scales){0};
    tenon_error cause;
    const tenon_status status =
        json_settings_read(path, read_root, &(scales_reading){config, scales}, &cause);
    if (status == TENON_OK)
        return TENON_OK;
    return TENON_FAIL(error, status,
                      "quantization_param_path: %s; `tenon calibrate` makes a file for this model",
                      cause.message);
}
