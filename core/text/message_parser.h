/* Splits what a model writes into reasoning, content and tool calls, while it arrives. The result
 * does not depend on where the text is cut. Whatever turns out to be no call is content. */
#ifndef TENON_TEXT_MESSAGE_PARSER_H
#define TENON_TEXT_MESSAGE_PARSER_H

#include "text/tool_call.h"

#define THINKING_START "<think>"
#define THINKING_END "</think>"
#define HERMES_CALL_START "<tool_call>"
#define MISTRAL_CALL_START "[TOOL_CALLS]"

typedef enum call_format {
    CALLS_NONE = 0,
    CALLS_HERMES = 1 << 0,  /* <tool_call>{...}</tool_call>, for each call; also Qwen's */
    CALLS_LLAMA = 1 << 1,   /* {...}; {...}, as the whole answer */
    CALLS_MISTRAL = 1 << 2, /* [TOOL_CALLS][{...}, {...}], or [TOOL_CALLS]name[ARGS]{...} each */
    CALLS_JSON = 1 << 3,    /* {...} or [{...}, {...}], as a schema enforces it */
} call_format;

typedef enum thinking_mode {
    THINKING_NONE,
    THINKING_POSSIBLE, /* if the text starts with <think> */
    THINKING_BEGUN,    /* the prompt ended with <think> */
} thinking_mode;

typedef struct message_syntax {
    call_format calls;
    thinking_mode thinking;
} message_syntax;

typedef enum message_place {
    IN_OPENING = 1 << 0, /* before anything, where thinking may start */
    IN_THINKING = 1 << 1,
    IN_ANSWER_START = 1 << 2,
    IN_CONTENT = 1 << 3,
    IN_CALL_START = 1 << 4, /* after a marker that promises a call */
    IN_CALL = 1 << 5,
    IN_CALL_END = 1 << 6,
    IN_NAME_START = 1 << 7, /* after [TOOL_CALLS], where a list or a bare name may come */
    IN_NAME = 1 << 8,
    IN_CALL_ID = 1 << 9,
    IN_ARGUMENTS_START = 1 << 10,
} message_place;

typedef struct message_parser {
    /* What was found since message_parser_clear. */
    text_buffer reasoning, content;
    tool_call *calls;
    size_t call_count, call_capacity;

    call_format format;
    message_place place;
    text_buffer held;            /* may yet turn out to belong to a marker or a call */
    size_t candidate;            /* where in `held` that marker or call starts */
    size_t name_start, name_end; /* in `held`, of a bare name; then the call is only arguments */
    bool drops_space;
    call_scanner scanner;
} message_parser;

message_parser message_parser_start(message_syntax syntax);
void message_parser_free(message_parser *self);

/* Given whole characters, it gives out whole characters. A call comes out once it is complete. */
tenon_status message_parser_push(message_parser *self, text_span text, tenon_error *error);
/* At the end of the text: gives out what was held back. */
tenon_status message_parser_finish(message_parser *self, tenon_error *error);
/* Forgets what was found, and keeps its place in the text. */
void message_parser_clear(message_parser *self);

#endif
