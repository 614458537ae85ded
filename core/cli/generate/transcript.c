#include "cli/generate/transcript.h"

#include "cli/engine_report.h"

#include <stdlib.h>

typedef struct entry {
    FILE *stream; /* writes to `text` */
    char *text;
    size_t length, printed;
    uint32_t token_count;
    bool has_ended;
    json_object *record; /* with --json */
} entry;

struct transcript {
    const tenon_engine *engine;
    uint32_t n;
    bool as_json;
    size_t count, current;
    size_t failure_count;
    tenon_error first_failure;
    entry entries[]; /* [request][n] */
};

tenon_status transcript_create(const tenon_engine *engine, const tenon_request *common,
                               size_t request_count, bool as_json, transcript **created,
                               tenon_error *error)
{
    const size_t count = request_count * common->n;
    transcript *self = calloc(1, sizeof *self + count * sizeof(entry));
    if (!self)
        return FAIL_NO_MEMORY(error, "the results");
    *self = (transcript){.engine = engine, .n = common->n, .as_json = as_json};

    for (; self->count < count; self->count++) {
        entry *added = &self->entries[self->count];
        added->stream = open_memstream(&added->text, &added->length);
        if (!added->stream) {
            transcript_destroy(self);
            return FAIL_NO_MEMORY(error, "the results");
        }
    }
    *created = self;
    return TENON_OK;
}

void transcript_destroy(transcript *self)
{
    for (size_t i = 0; self && i < self->count; i++) {
        fclose(self->entries[i].stream);
        free(self->entries[i].text);
        json_object_put(self->entries[i].record);
    }
    free(self);
}

/* ---- JSON records ---- */

static void add_list(json_object *record, const char *key)
{
    json_object_object_add(record, key, json_object_new_array());
}

static void append(json_object *record, const char *key, json_object *item)
{
    json_object_array_add(json_member(record, key), item);
}

static json_object *start_record(const tenon_request *request, uint32_t completion)
{
    json_object *record = json_object_new_object();
    json_object_object_add(record, "text", NULL); /* keeps the first place */
    add_list(record, "prompt_token_ids");
    for (size_t i = 0; i < request->prompt_length; i++)
        append(record, "prompt_token_ids", json_object_new_int(request->prompt[i]));
    add_list(record, "token_ids");
    add_list(record, "logprobs");
    if (request->top_logprobs > 0)
        add_list(record, "top_logprobs");
    if (request->score_prompt && completion == 0) {
        add_list(record, "prompt_logprobs");
        append(record, "prompt_logprobs", NULL); /* nothing predicts the first token */
    }
    if (request->n > 1)
        report_add_count(record, "index", completion);
    return record;
}

static json_object *list_alternatives(const tenon_event *event)
{
    json_object *list = json_object_new_array();
    for (uint32_t i = 0; i < event->top_count; i++) {
        json_object *item = json_object_new_object();
        json_object_object_add(item, "token_id", json_object_new_int(event->top_tokens[i]));
        json_object_object_add(item, "logprob", report_number(event->top_logprobs[i]));
        json_object_array_add(list, item);
    }
    return list;
}

static void finish_record(const transcript *self, const entry *ended, const tenon_event *event)
{
    static const char *const reasons[] = {
        [TENON_FINISH_STOP] = "stop",
        [TENON_FINISH_LENGTH] = "length",
        [TENON_FINISH_ABORT] = "abort",
        [TENON_FINISH_ERROR] = "error",
    };
    json_object *record = ended->record;
    json_object_object_add(record, "text",
                           json_object_new_string_len(ended->text, (int)ended->length));
    json_object_object_add(record, "finish_reason", json_object_new_string(reasons[event->finish]));
    if (event->message)
        json_object_object_add(record, "error", json_object_new_string(event->message));
    report_add_backend(record, self->engine);
}

static void record_event(const transcript *self, const entry *target, const tenon_event *event)
{
    switch (event->kind) {
    case TENON_EVENT_PROMPT_TOKEN:
        append(target->record, "prompt_logprobs", report_number(event->logprob));
        break;
    case TENON_EVENT_TOKEN:
        append(target->record, "token_ids", json_object_new_int(event->token));
        append(target->record, "logprobs", report_number(event->logprob));
        if (event->top_count > 0)
            append(target->record, "top_logprobs", list_alternatives(event));
        break;
    case TENON_EVENT_END:
        finish_record(self, target, event);
        break;
    }
}

/* ---- Printing ---- */

static void print_ready(transcript *self)
{
    for (; self->current < self->count; self->current++) {
        entry *first = &self->entries[self->current];
        if (!self->as_json && first->length > first->printed) {
            fwrite(first->text + first->printed, 1, first->length - first->printed, stdout);
            first->printed = first->length;
        }
        if (!first->has_ended)
            break;
        if (self->as_json)
            report_print(first->record, stdout);
        else
            putchar('\n');
        first->record = NULL;
    }
    fflush(stdout);
}

static void on_event(void *context, const tenon_event *event)
{
    transcript *self = context;
    entry *target = &self->entries[(event->request - 1) * self->n + event->completion];
    const bool shows_ids = !self->as_json && !tenon_engine_describe(self->engine)->has_tokenizer;
    if (shows_ids && event->kind == TENON_EVENT_TOKEN)
        fprintf(target->stream, "%s%d", target->token_count++ ? "," : "", event->token);
    fwrite(event->text.bytes, 1, event->text.length, target->stream);
    fflush(target->stream);

    if (self->as_json)
        record_event(self, target, event);
    if (event->finish == TENON_FINISH_ERROR && self->failure_count++ == 0)
        tenon_error_format(&self->first_failure, "prompt %zu: %s", (size_t)event->request,
                           event->message);
    target->has_ended = event->kind == TENON_EVENT_END;
    print_ready(self);
}

void transcript_follow(transcript *self, size_t index, tenon_request *request)
{
    request->on_event = on_event;
    request->context = self;
    for (uint32_t i = 0; self->as_json && i < self->n; i++)
        self->entries[index * self->n + i].record = start_record(request, i);
}

tenon_status transcript_outcome(const transcript *self, tenon_error *error)
{
    if (self->failure_count == 0)
        return TENON_OK;
    *error = self->first_failure;
    return TENON_ERROR_INVALID;
}
