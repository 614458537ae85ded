#include "text/tool_call.h"

#include "text/json_text.h"

#include <stdlib.h>

call_scanner call_scanner_start(void)
{
    return (call_scanner){.depth = 1};
}

static bool follows_arguments_key(const call_scanner *self, text_span text)
{
    const text_span key = span_slice(text, self->string_start, text.length);
    return span_starts_with(key, span_of("\"arguments\"")) ||
           span_starts_with(key, span_of("\"parameters\""));
}

bool call_scanner_step(call_scanner *self, text_span text)
{
    const size_t at = text.length - 1;
    const char byte = text.bytes[at];
    if (self->is_in_string) {
        self->is_in_string = self->is_escaped || byte != '"';
        self->is_escaped = !self->is_escaped && byte == '\\';
    } else if (byte == '"') {
        self->is_in_string = true;
        self->string_start = at;
    } else if (byte == '{' || byte == '[') {
        if (self->depth++ == 1 && byte == '{' && follows_arguments_key(self, text)) {
            self->is_in_arguments = true;
            self->arguments_start = at;
        }
    } else if (byte == '}' || byte == ']') {
        if (--self->depth == 1 && self->is_in_arguments) {
            self->is_in_arguments = false;
            self->arguments_end = text.length;
        }
    }
    return self->depth == 0;
}

static tenon_status fill(tool_call *self, text_span name, text_span arguments, tenon_error *error)
{
    if (name.length == 0 || arguments.length == 0)
        return TENON_FAIL(error, TENON_ERROR_INVALID, "a call needs a name and arguments");
    *self = (tool_call){0};
    tenon_status status = buffer_append(&self->name, name, error);
    if (status == TENON_OK)
        status = buffer_append(&self->arguments, arguments, error);
    if (status != TENON_OK)
        tool_call_free(self);
    return status;
}

tenon_status tool_call_read(tool_call *self, text_span text, const call_scanner *scanned,
                            bool needs_arguments, tenon_error *error)
{
    json_object *root;
    TENON_TRY(json_parse(text.bytes, text.length, &root, error));
    const text_span name = json_span(json_member(root, "name"));
    text_span arguments = span_slice(text, scanned->arguments_start, scanned->arguments_end);
    if (!needs_arguments && json_object_object_length(root) == 1)
        arguments = span_of("{}");
    const tenon_status status = fill(self, name, arguments, error);
    json_object_put(root);
    return status;
}

tenon_status tool_call_read_arguments(tool_call *self, text_span name, text_span arguments,
                                      tenon_error *error)
{
    json_object *root;
    TENON_TRY(json_parse(arguments.bytes, arguments.length, &root, error));
    json_object_put(root);
    return fill(self, name, arguments, error);
}

void tool_call_free(tool_call *self)
{
    free(self->name.bytes);
    free(self->arguments.bytes);
}
