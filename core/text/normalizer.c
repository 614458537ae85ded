#include "text/normalizer.h"

#include "text/component.h"
#include "text/unicode.h"

#include <stdlib.h>
#include <string.h>

typedef enum step_kind {
    STEP_UNICODE,
    STEP_PREPEND,
    STEP_REPLACE,
} step_kind;

typedef struct normalizer_step {
    step_kind kind;
    unicode_form form;
    text_buffer from, to; /* STEP_PREPEND has only `to` */
} normalizer_step;

static tenon_status add_step(text_normalizer *self, normalizer_step step, text_span from,
                             text_span to, tenon_error *error)
{
    normalizer_step *steps = array_grow(self->steps, &self->capacity, self->count + 1, sizeof step);
    if (!steps)
        return FAIL_NO_MEMORY(error, "the normalizer");
    self->steps = steps;
    normalizer_step *added = &steps[self->count++];
    *added = step;
    TENON_TRY(buffer_append(&added->from, from, error));
    return buffer_append(&added->to, to, error);
}

static tenon_status read_form(void *self, const json_object *component, tenon_error *error)
{
    const char *name = json_span(json_member(component, "type")).bytes;
    const unicode_form form = {.compatibility = strchr(name, 'K'), .composed = strchr(name, 'C')};
    return add_step(self, (normalizer_step){.kind = STEP_UNICODE, .form = form}, span_of(""),
                    span_of(""), error);
}

static tenon_status read_prepend(void *self, const json_object *component, tenon_error *error)
{
    text_span prefix;
    TENON_TRY(json_require_text(component, "prepend", &prefix, error));
    return add_step(self, (normalizer_step){.kind = STEP_PREPEND}, span_of(""), prefix, error);
}

tenon_status replacement_read(const json_object *component, text_span *from, text_span *to,
                              tenon_error *error)
{
    const json_object *pattern = json_member(component, "pattern");
    if (json_member(pattern, "Regex"))
        return component_refuse("Replace with a Regex", "Replace with a String", error);
    TENON_TRY(json_require_text(pattern, "String", from, error));
    *to = json_span(json_member(component, "content"));
    return to->length ? json_require_text(component, "content", to, error) : TENON_OK;
}

static tenon_status read_replace(void *self, const json_object *component, tenon_error *error)
{
    text_span from = {0}, to = {0};
    TENON_TRY(replacement_read(component, &from, &to, error));
    return add_step(self, (normalizer_step){.kind = STEP_REPLACE}, from, to, error);
}

tenon_status normalizer_read(text_normalizer *self, const json_object *root, tenon_error *error)
{
    static const component_type types[] = {
        {"NFC", read_form},  {"NFD", read_form},        {"NFKC", read_form},
        {"NFKD", read_form}, {"Prepend", read_prepend}, {"Replace", read_replace},
    };
    static const component_role role = {"normalizer", "normalizers", types, ARRAY_LENGTH(types)};
    return components_read(root, &role, self, error);
}

void normalizer_free(text_normalizer *self)
{
    for (size_t i = 0; i < self->count; i++) {
        free(self->steps[i].from.bytes);
        free(self->steps[i].to.bytes);
    }
    free(self->steps);
}

static tenon_status apply_step(const normalizer_step *step, text_span text, text_buffer *result,
                               tenon_error *error)
{
    if (step->kind == STEP_UNICODE)
        return unicode_append_normalized(result, text, step->form, error);
    if (step->kind == STEP_REPLACE)
        return buffer_append_replaced(result, text, buffer_span(&step->from),
                                      buffer_span(&step->to), error);
    TENON_TRY(buffer_append(result, buffer_span(&step->to), error));
    return buffer_append(result, text, error);
}

static tenon_status apply_steps(const text_normalizer *self, bool prepends, text_span *text,
                                text_buffer buffers[2], tenon_error *error)
{
    for (size_t i = 0, applied = 0; i < self->count && text->length; i++) {
        if (self->steps[i].kind == STEP_PREPEND && !prepends)
            continue;
        text_buffer *result = &buffers[applied++ % 2];
        result->length = 0;
        TENON_TRY(apply_step(&self->steps[i], *text, result, error));
        *text = buffer_span(result);
    }
    return TENON_OK;
}

tenon_status normalizer_apply(const text_normalizer *self, text_span *text, text_buffer buffers[2],
                              tenon_error *error)
{
    return apply_steps(self, true, text, buffers, error);
}

tenon_status normalizer_continue(const text_normalizer *self, text_span *text,
                                 text_buffer buffers[2], tenon_error *error)
{
    return apply_steps(self, false, text, buffers, error);
}
