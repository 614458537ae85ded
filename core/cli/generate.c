#include "base/text_file.h"
#include "cli/command.h"
#include "cli/engine_report.h"
#include "cli/generate/flags.h"
#include "cli/generate/transcript.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

typedef struct given_prompt {
    const char *text; /* NULL if it came as ids */
    text_file file;   /* holds the text of --prompt-file */
    id_list tokens;
} given_prompt;

typedef struct generation {
    const generate_flags *flags;
    request_lists lists;
    given_prompt *prompts; /* the texts, the files, then the id lists */
    size_t prompt_count;
    tenon_engine *engine;
    transcript *transcript;
} generation;

/* Whatever the engine refuses came from the command line. */
static tenon_status blame_prompt(tenon_status status, size_t index, tenon_error *error)
{
    if (status != TENON_ERROR_INVALID)
        return status;
    error_prefix(error, "prompt %zu", index + 1);
    return TENON_ERROR_SETTING;
}

static void add_message(json_object *messages, const char *role, const char *content)
{
    json_object *message = json_object_new_object();
    json_object_object_add(message, "role", json_object_new_string(role));
    json_object_object_add(message, "content", json_object_new_string(content));
    json_object_array_add(messages, message);
}

static tenon_status tokenize(const generation *self, const char *text, id_list *prompt,
                             tenon_error *error)
{
    if (!self->flags->chat)
        return tenon_tokenize(self->engine, (tenon_text){text, strlen(text)},
                              TENON_TOKENIZE_ADD_SPECIAL, &prompt->ids, &prompt->count, error);

    json_object *chat = json_object_new_object(), *messages = json_object_new_array();
    json_object_object_add(chat, "messages", messages);
    if (self->flags->system)
        add_message(messages, "system", self->flags->system);
    add_message(messages, "user", text);
    tenon_text json;
    json.bytes = json_object_to_json_string_length(chat, JSON_C_TO_STRING_PLAIN, &json.length);
    const tenon_status status =
        tenon_tokenize_chat(self->engine, json, &prompt->ids, &prompt->count, error);
    json_object_put(chat);
    return status;
}

static tenon_status add_prompt(generation *self, size_t index, tenon_request request,
                               tenon_error *error)
{
    id_list *prompt = &self->prompts[index].tokens;
    if (self->prompts[index].text)
        TENON_TRY(tokenize(self, self->prompts[index].text, prompt, error));
    request.prompt = prompt->ids;
    request.prompt_length = prompt->count;

    const uint32_t wanted = MAX(DEFAULT_MAX_TOKENS, request.min_tokens);
    if (request.max_tokens == TENON_AUTO_TOKENS &&
        prompt->count + wanted <= tenon_engine_describe(self->engine)->max_model_len)
        request.max_tokens = wanted;

    transcript_follow(self->transcript, index, &request);
    return tenon_engine_add(self->engine, &request, NULL, error);
}

static tenon_status add_prompts(generation *self, const tenon_settings *settings,
                                tenon_error *error)
{
    tenon_request common = {.size = sizeof common};
    tenon_request_init(self->engine, &common);
    generate_flags_apply(self->flags, &self->lists, &common);

    /* A seed that was asked for goes to each prompt, so its place in the batch does not matter. */
    const tenon_settings chosen =
        settings_for_plugin(settings, tenon_engine_describe(self->engine)->backend);
    common.has_seed = settings_origin(&chosen, "seed") != NULL;
    common.seed = (uint64_t)chosen.seed;

    TENON_TRY(transcript_create(self->engine, &common, self->prompt_count, self->flags->json,
                                &self->transcript, error));
    for (size_t i = 0; i < self->prompt_count; i++)
        TENON_TRY(blame_prompt(add_prompt(self, i, common, error), i, error));
    return TENON_OK;
}

static tenon_status read_prompts(const generate_flags *flags, given_prompt *next,
                                 tenon_error *error)
{
    for (size_t i = 0; i < flags->prompt.count; i++, next++)
        next->text = flags->prompt.items[i];
    for (size_t i = 0; i < flags->prompt_file.count; i++, next++) {
        text_file *file = &next->file;
        TENON_TRY(text_file_read(flags->prompt_file.items[i], file, error));
        /* Editors add it, and a model would take the text for finished. */
        if (file->length > 0 && file->bytes[file->length - 1] == '\n')
            file->bytes[--file->length] = '\0';
        next->text = file->bytes;
    }
    for (size_t i = 0; i < flags->prompt_ids.count; i++, next++)
        TENON_TRY(id_list_parse("--prompt-ids", flags->prompt_ids.items[i], &next->tokens, error));
    return TENON_OK;
}

static tenon_status generate(generation *self, const tenon_settings *settings, tenon_error *error)
{
    const generate_flags *flags = self->flags;
    TENON_TRY(generate_flags_read(flags, &self->lists, error));
    TENON_TRY(read_prompts(flags, self->prompts, error));

    TENON_TRY(tenon_engine_open(settings, &self->engine, error));
    TENON_TRY(add_prompts(self, settings, error));
    while (tenon_engine_is_busy(self->engine) && !ferror(stdout))
        TENON_TRY(tenon_engine_step(self->engine, error));

    if (flags->stats) {
        json_object *statistics = json_object_new_object();
        report_add_statistics(statistics, self->engine);
        report_print(statistics, stderr);
    }
    return transcript_outcome(self->transcript, error);
}

static tenon_status run(const tenon_settings *settings, const void *flags, tenon_error *error)
{
    generation self = {.flags = flags};
    self.prompt_count =
        self.flags->prompt.count + self.flags->prompt_file.count + self.flags->prompt_ids.count;
    self.prompts = calloc(self.prompt_count + 1, sizeof *self.prompts);
    if (!self.prompts)
        return FAIL_NO_MEMORY(error, "the prompts");

    const tenon_status status = generate(&self, settings, error);
    transcript_destroy(self.transcript);
    tenon_engine_close(self.engine);
    for (size_t i = 0; i < self.prompt_count; i++) {
        free(self.prompts[i].file.bytes);
        free(self.prompts[i].tokens.ids);
    }
    free(self.prompts);
    free(self.lists.stop_tokens.ids);
    return status;
}

const cli_command generate_command = {
    .name = "generate",
    .summary = "Continue one or more prompts, streaming the text.",
    .operand = "model",
    .sections = SECTION_ENGINE | SECTION_BACKEND,
    .flags = {generate_rows, GENERATE_FLAG_COUNT},
    .flags_size = sizeof(generate_flags),
    .run = run,
};
