/* One call as models write it: {"name": ..., "arguments": {...}}, or with "parameters". */
#ifndef TENON_TEXT_TOOL_CALL_H
#define TENON_TEXT_TOOL_CALL_H

#include "text/buffer.h"

typedef struct tool_call {
    text_buffer name;
    text_buffer arguments; /* a JSON object in the model's own spelling, so no digit is lost */
} tool_call;

/* Finds where the call ends and where its arguments lie. Offsets count from its opening brace. */
typedef struct call_scanner {
    size_t depth;
    bool is_in_string, is_escaped;
    size_t string_start; /* of the latest string */
    bool is_in_arguments;
    size_t arguments_start, arguments_end;
} call_scanner;

/* Just after the opening brace. */
call_scanner call_scanner_start(void);
/* `text` is the call so far, and one byte longer each time. True if that byte closes it. */
bool call_scanner_step(call_scanner *self, text_span text);

/* TENON_ERROR_INVALID if the scanned text is no call. On failure there is nothing to free. */
tenon_status tool_call_read(tool_call *self, text_span text, const call_scanner *scanned,
                            bool needs_arguments, tenon_error *error);
/* The same, where the name came apart and the text is only the arguments. */
tenon_status tool_call_read_arguments(tool_call *self, text_span name, text_span arguments,
                                      tenon_error *error);
void tool_call_free(tool_call *self);

#endif
