#include "text/message_parser.h"

#include <stdlib.h>

enum {
    AT_START = IN_OPENING | IN_ANSWER_START,
    OUTSIDE_CALLS = AT_START | IN_CONTENT | IN_CALL_END,
    AMONG_WORDS = IN_NAME_START | IN_NAME | IN_CALL_ID,
    BEFORE_CALL = IN_CALL_START | AMONG_WORDS | IN_ARGUMENTS_START,
    LISTED_CALLS = CALLS_MISTRAL | CALLS_JSON,
};

/* No marker has its first byte again further in, so a failed match hides no other. */
typedef struct marker {
    const char *text;
    unsigned formats; /* a set of call_format; none stands for all */
    unsigned from;    /* a set of message_place */
    message_place to;
} marker;

static const marker markers[] = {
    {THINKING_START, 0, IN_OPENING, IN_THINKING},
    {THINKING_END, 0, IN_THINKING, IN_ANSWER_START},
    {HERMES_CALL_START, CALLS_HERMES, OUTSIDE_CALLS, IN_CALL_START},
    {"</tool_call>", CALLS_HERMES, IN_CALL_END, IN_CALL_END},
    {"<|python_tag|>", CALLS_LLAMA, AT_START | IN_CALL_END, IN_CALL_START},
    {";", CALLS_LLAMA, IN_CALL_END, IN_CALL_START},
    {MISTRAL_CALL_START, CALLS_MISTRAL, OUTSIDE_CALLS, IN_NAME_START},
    {"[CALL_ID]", CALLS_MISTRAL, IN_NAME, IN_CALL_ID},
    {"[ARGS]", CALLS_MISTRAL, IN_NAME | IN_CALL_ID, IN_ARGUMENTS_START},
    {"[", CALLS_MISTRAL, IN_NAME_START, IN_CALL_START},
    {"[", CALLS_JSON, AT_START, IN_CALL_START},
    {",", LISTED_CALLS, IN_CALL_END, IN_CALL_START},
    {"]", LISTED_CALLS, IN_CALL_END, IN_CALL_END},
    {"{", CALLS_LLAMA | CALLS_JSON, AT_START | IN_CALL_END, IN_CALL},
    {"{", 0, IN_CALL_START | IN_NAME_START | IN_ARGUMENTS_START, IN_CALL},
};

message_parser message_parser_start(message_syntax syntax)
{
    static const message_place places[] = {
        [THINKING_NONE] = IN_ANSWER_START,
        [THINKING_POSSIBLE] = IN_OPENING,
        [THINKING_BEGUN] = IN_THINKING,
    };
    return (message_parser){.format = syntax.calls,
                            .place = places[syntax.thinking],
                            .drops_space = syntax.thinking == THINKING_BEGUN};
}

void message_parser_clear(message_parser *self)
{
    for (size_t i = 0; i < self->call_count; i++)
        tool_call_free(&self->calls[i]);
    self->reasoning.length = self->content.length = self->call_count = 0;
}

void message_parser_free(message_parser *self)
{
    message_parser_clear(self);
    free(self->reasoning.bytes);
    free(self->content.bytes);
    free(self->calls);
    free(self->held.bytes);
}

/* One that could come next and starts with `start`, or NULL. */
static const marker *find_marker(const message_parser *self, text_span start)
{
    for (const marker *entry = markers; entry < markers + ARRAY_LENGTH(markers); entry++)
        if (entry->from & self->place && (!entry->formats || entry->formats & self->format) &&
            span_starts_with(span_of(entry->text), start))
            return entry;
    return NULL;
}

static text_span candidate_text(const message_parser *self)
{
    return span_slice(buffer_span(&self->held), self->candidate, self->held.length);
}

static void drop_held(message_parser *self)
{
    self->held.length = self->candidate = self->name_start = self->name_end = 0;
}

/* What was held is ordinary text after all. */
static tenon_status release_held(message_parser *self, tenon_error *error)
{
    const text_span text = buffer_span(&self->held);
    drop_held(self);
    if (self->place == IN_THINKING)
        return buffer_append(&self->reasoning, text, error);
    self->place = IN_CONTENT;
    return buffer_append(&self->content, text, error);
}

/* The markers before a call stay held until it proves to be one. */
static void pass_marker(message_parser *self, const marker *found)
{
    self->place = found->to;
    self->drops_space = found->to == IN_THINKING || found->to == IN_ANSWER_START;
    if (found->to == IN_CALL)
        self->scanner = call_scanner_start();
    else if (found->to & BEFORE_CALL)
        self->candidate = self->held.length;
    else
        drop_held(self);
}

/* The last byte held belongs to a bare name, or to the model's id, which the server replaces. */
static void pass_word_byte(message_parser *self)
{
    if (self->place == IN_NAME_START) {
        self->place = IN_NAME;
        self->name_start = self->candidate;
    }
    self->candidate = self->held.length;
    if (self->place == IN_NAME)
        self->name_end = self->held.length;
}

static tenon_status read_call(const message_parser *self, tool_call *call, tenon_error *error)
{
    const text_span name = span_slice(buffer_span(&self->held), self->name_start, self->name_end);
    if (name.length > 0)
        return tool_call_read_arguments(call, name, candidate_text(self), error);
    /* Llama marks nothing, so only the arguments tell a call from an answer in JSON. */
    return tool_call_read(call, candidate_text(self), &self->scanner, self->format == CALLS_LLAMA,
                          error);
}

static tenon_status continue_call(message_parser *self, tenon_error *error)
{
    if (!call_scanner_step(&self->scanner, candidate_text(self)))
        return TENON_OK;
    tool_call *calls =
        array_grow(self->calls, &self->call_capacity, self->call_count + 1, sizeof *calls);
    if (!calls)
        return FAIL_NO_MEMORY(error, "a tool call");
    self->calls = calls;

    const tenon_status status = read_call(self, &calls[self->call_count], error);
    if (status == TENON_ERROR_INVALID)
        return release_held(self, error);
    TENON_TRY(status);
    self->call_count++;
    self->place = IN_CALL_END;
    drop_held(self);
    return TENON_OK;
}

static tenon_status push_byte(message_parser *self, char byte, tenon_error *error)
{
    const bool is_space = byte == ' ' || byte == '\n' || byte == '\r' || byte == '\t';
    if (is_space && self->drops_space)
        return TENON_OK;
    self->drops_space = false;
    TENON_TRY(buffer_append(&self->held, (text_span){&byte, 1}, error));
    if (self->place == IN_CALL)
        return continue_call(self, error);

    /* White space before a marker goes with it. */
    const text_span candidate = candidate_text(self);
    if (is_space && candidate.length == 1 && find_marker(self, span_of(""))) {
        self->candidate++;
        return TENON_OK;
    }
    const marker *found = find_marker(self, candidate);
    if (found && span_of(found->text).length == candidate.length)
        pass_marker(self, found);
    if (found)
        return TENON_OK;
    if (candidate.length == 1 && self->place & AMONG_WORDS) {
        pass_word_byte(self);
        return TENON_OK;
    }
    if (self->held.length == 1)
        return release_held(self, error);

    /* The byte that ended one match may start another. */
    self->held.length--;
    TENON_TRY(release_held(self, error));
    return push_byte(self, byte, error);
}

tenon_status message_parser_push(message_parser *self, text_span text, tenon_error *error)
{
    for (size_t i = 0; i < text.length; i++) {
        if (!self->format && self->place & (IN_ANSWER_START | IN_CONTENT) && !self->drops_space)
            return buffer_append(&self->content, span_slice(text, i, text.length), error);
        TENON_TRY(push_byte(self, text.bytes[i], error));
    }
    return TENON_OK;
}

tenon_status message_parser_finish(message_parser *self, tenon_error *error)
{
    if (self->place == IN_CALL_END && candidate_text(self).length == 0)
        drop_held(self);
    return release_held(self, error);
}
