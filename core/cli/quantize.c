/* tenon quantize: writes a model's folder again, with FP8 weights and perhaps KV scales. */
#include "base/log.h"
#include "checkpoint/hub.h"
#include "cli/command.h"
#include "cli/scales/calibration.h"
#include "cli/scales/quantize_weights.h"
#include "model/layout.h"
#include "text/chat_source.h"

#include <fnmatch.h>
#include <json_tokener.h>
#include <stdlib.h>
#include <string.h>

typedef struct quantize_flags {
    corpus_flags corpus;
    const char *output;
} quantize_flags;

static const setting_row rows[] = {
    {.name = "output",
     .offset = offsetof(quantize_flags, output),
     .type = SETTING_TEXT,
     .placeholder = "FOLDER",
     .form = "a path",
     .help = "The folder to make. If it exists, it must be empty."},
    CORPUS_FLAG_ROWS(quantize_flags, "Also calibrate KV scales on this text, and store them."),
};

typedef struct conversion {
    char folder[PATH_MAX];
    model_config config;
    checkpoint *source;
    kv_scales scales;
    draft output;
} conversion;

/* ---- config.json ---- */

#define FP8 "\"type\": \"float\", \"num_bits\": 8, \"symmetric\": true"

static const char weight_scheme[] =
    "{\"quant_method\": \"compressed-tensors\", \"format\": \"float-quantized\","
    " \"quantization_status\": \"compressed\","
    " \"config_groups\": {\"group_0\": {\"targets\": [\"Linear\"],"
    "  \"weights\": {" FP8 ", \"strategy\": \"channel\", \"dynamic\": false},"
    "  \"input_activations\": {" FP8 ", \"strategy\": \"token\", \"dynamic\": true}}},"
    " \"ignore\": [\"lm_head\"]}";
static const char cache_scheme[] = "{" FP8 ", \"strategy\": \"attn_head\", \"dynamic\": false}";

static tenon_status add_scheme(const conversion *self, json_object *root, tenon_error *error)
{
    json_object *scheme = json_tokener_parse(weight_scheme);
    if (!scheme)
        return FAIL_NO_MEMORY(error, "config.json");
    json_object_object_add(root, "quantization_config", scheme);
    if (self->scales.layer_count) {
        json_object_object_add(scheme, "kv_cache_scheme", json_tokener_parse(cache_scheme));
        /* compressed-tensors sizes the scales by this key, which OPT's config lacks. */
        json_object_object_add(root, "num_key_value_heads",
                               json_object_new_uint64(self->config.kv_heads));
    }
    for (uint32_t index = 0; index < layout_count(&self->config); index++) {
        const weight_layout layout = layout_at(&self->config, index);
        if (layout.part_count && layout.parts[0].kind == MODULE_ROUTER)
            json_object_array_add(json_member(scheme, "ignore"),
                                  json_object_new_string(layout.parts[0].name));
    }
    return TENON_OK;
}

static tenon_status write_file(draft *output, const char *name, const void *bytes, size_t size,
                               tenon_error *error)
{
    FILE *stream = NULL;
    TENON_TRY(draft_open_file(output, name, &stream, error));
    if (size)
        fwrite(bytes, 1, size, stream);
    return draft_close_file(output, error);
}

static tenon_status write_config(conversion *self, tenon_error *error)
{
    char path[PATH_MAX];
    json_object *root = NULL;
    TENON_TRY(path_join(path, self->folder, "config.json", error));
    TENON_TRY(json_load(path, &root, error));
    tenon_status status = add_scheme(self, root, error);
    if (status == TENON_OK) {
        const int style =
            JSON_C_TO_STRING_PRETTY | JSON_C_TO_STRING_SPACED | JSON_C_TO_STRING_NOSLASHESCAPE;
        size_t length = 0;
        const char *text = json_object_to_json_string_length(root, style, &length);
        if (text)
            status = write_file(&self->output, "config.json", text, length, error);
        else
            status = FAIL_NO_MEMORY(error, "config.json");
    }
    json_object_put(root);
    return status;
}

/* ---- The files that stay as they are ---- */

static bool is_companion(const char *name)
{
    static const char *const patterns[] = {
        "tokenizer*",        "special_tokens_map.json",
        "added_tokens.json", "vocab.json",
        "merges.txt",        "generation_config.json",
        "chat_template.*",   "LICEN[CS]E*",
        "NOTICE*",           "USE_POLICY*",
    };
    for (size_t i = 0; i < ARRAY_LENGTH(patterns); i++)
        if (fnmatch(patterns[i], name, FNM_CASEFOLD) == 0)
            return true;
    return false;
}

static tenon_status copy_as(draft *output, const char *path, const char *name, tenon_error *error)
{
    mapped_file file;
    TENON_TRY(file_map(path, &file, error));
    const tenon_status status = write_file(output, name, file.bytes, file.size, error);
    file_unmap(&file);
    return status;
}

static tenon_status copy_companion(void *output, const char *path, tenon_error *error)
{
    return path_is_folder(path) ? TENON_OK : copy_as(output, path, strrchr(path, '/') + 1, error);
}

static tenon_status copy_companions(conversion *self, tenon_error *error)
{
    folder_walk walk = {.wants = is_companion, .visit = copy_companion, .context = &self->output};
    TENON_TRY(folder_visit(self->folder, &walk, error));
    if (walk.cause != 0)
        return TENON_FAIL(error, TENON_ERROR_IO, "cannot list %s: %s", self->folder,
                          strerror(walk.cause));
    char path[PATH_MAX];
    TENON_TRY(path_join(path, self->folder, CHAT_TOOL_TEMPLATE_FILE, error));
    return path_is_present(path) ? copy_as(&self->output, path, CHAT_TOOL_TEMPLATE_FILE, error)
                                 : TENON_OK;
}

/* ---- The command ---- */

static tenon_status open_source(conversion *self, const tenon_settings *settings,
                                tenon_error *error)
{
    TENON_TRY(hub_resolve(hub_model_of(settings), self->folder, error));
    const model_config *config = &self->config;
    TENON_TRY(model_config_read(self->folder, &self->config, error));
    if (config->quantization.method != METHOD_NONE)
        return TENON_FAIL(error, TENON_ERROR_UNSUPPORTED,
                          "%s is already quantized (%s): start from its 16-bit checkpoint, or use "
                          "tenon calibrate for KV scales alone",
                          settings->model, quantization_method_name(config->quantization.method));
    if (config->names->is_transposed)
        return TENON_FAIL(error, TENON_ERROR_UNSUPPORTED,
                          "compressed-tensors has no form for the transposed weights of %s: run "
                          "it with --quantization fp8 instead",
                          config->architecture);
    if (settings->load_format == LOAD_FORMAT_DUMMY)
        return TENON_FAIL(
            error, TENON_ERROR_SETTING,
            "load_format is dummy, so there are no weights to quantize: set it to auto");
    TENON_TRY(checkpoint_open(self->folder, settings->load_format, config, &self->source, error));
    return layout_check(config, self->source, error);
}

static tenon_status convert(conversion *self, const tenon_settings *settings,
                            const quantize_flags *flags, tenon_error *error)
{
    const corpus_flags *corpus = &flags->corpus;
    if (!corpus->text && (corpus->window || corpus->max_tokens))
        return TENON_FAIL(error, TENON_ERROR_SETTING, "--window and --max-tokens need a --text");
    TENON_TRY(draft_plan(flags->output, &self->output, error));
    TENON_TRY(draft_check_vacant(&self->output, error));
    TENON_TRY(open_source(self, settings, error));
    model_config calibrated;
    if (corpus->text)
        TENON_TRY(
            calibration_run(settings, corpus, CALIBRATE_SCALES, &calibrated, &self->scales, error));

    /* config.json comes last, so that even the draft of a killed run passes for no model. */
    TENON_TRY(draft_begin(&self->output, error));
    TENON_TRY(copy_companions(self, error));
    TENON_TRY(quantize_weights(&self->config, self->source, &self->scales, &self->output, error));
    TENON_TRY(write_config(self, error));
    TENON_TRY(draft_publish_folder(&self->output, error));
    log_write(TENON_LOG_INFO, "%s has FP8 weights, and %s", flags->output,
              corpus->text ? "KV scales" : "no KV scales: --text would add them");
    return TENON_OK;
}

static tenon_status run(const tenon_settings *settings, const void *flags, tenon_error *error)
{
    conversion self = {0};
    const tenon_status status = convert(&self, settings, flags, error);
    draft_end(&self.output);
    kv_scales_destroy(&self.scales);
    checkpoint_close(self.source);
    return status;
}

const cli_command quantize_command = {
    .name = "quantize",
    .summary = "Write a model again as an FP8 checkpoint, with KV scales if given a text.",
    .operand = "model",
    .sections = SECTION_BACKEND,
    .settings = (const char *const[]){"model", "revision", "download_dir", "load_format",
                                      "max_model_len", "gpu_memory_utilization", NULL},
    .flags = {rows, ARRAY_LENGTH(rows)},
    .flags_size = sizeof(quantize_flags),
    .run = run,
};
