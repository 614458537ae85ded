#include "text/frame.h"

#include "text/component.h"
#include "text/token_list.h"

typedef struct frame_reader {
    text_frame *frame;
    uint32_t vocabulary_size;
    bool has_template;
} frame_reader;

static tenon_status read_special(const frame_reader *reader, const json_object *component,
                                 const json_object *item, token_list *side, tenon_error *error)
{
    text_span name;
    TENON_TRY(json_require_text(json_member(item, "SpecialToken"), "id", &name, error));
    const json_object *ids =
        json_member(json_member(json_member(component, "special_tokens"), name.bytes), "ids");
    if (json_length(ids) == 0)
        return TENON_FAIL(error, TENON_ERROR_INVALID, "\"special_tokens\" lacks %s", name.bytes);
    for (size_t i = 0; i < json_length(ids); i++) {
        const json_object *written = json_object_array_get_idx(ids, i);
        const uint32_t id = (uint32_t)json_object_get_int(written);
        if (!json_object_is_type(written, json_type_int) || id >= reader->vocabulary_size)
            return TENON_FAIL(error, TENON_ERROR_INVALID, "the id of %s is not in the vocabulary",
                              name.bytes);
        TENON_TRY(token_list_append(side, &id, 1, error));
    }
    return TENON_OK;
}

static tenon_status read_template(void *target, const json_object *component, tenon_error *error)
{
    frame_reader *reader = target;
    if (reader->has_template)
        return component_refuse("a second TemplateProcessing", "one", error);
    reader->has_template = true;

    const json_object *items = json_member(component, "single");
    size_t texts = 0;
    for (size_t i = 0; i < json_length(items); i++) {
        const json_object *item = json_object_array_get_idx(items, i);
        token_list *side = texts ? &reader->frame->after : &reader->frame->before;
        if (json_member(item, "Sequence"))
            texts++;
        else
            TENON_TRY(read_special(reader, component, item, side, error));
    }
    if (texts != 1)
        return TENON_FAIL(error, TENON_ERROR_INVALID, "\"single\" must hold the text exactly once");
    return TENON_OK;
}

tenon_status frame_read(text_frame *self, const json_object *root, uint32_t vocabulary_size,
                        tenon_error *error)
{
    static const component_type types[] = {
        {"ByteLevel", NULL}, /* it only trims offsets */
        {"TemplateProcessing", read_template},
    };
    static const component_role role = {"post_processor", "processors", types, ARRAY_LENGTH(types)};
    frame_reader reader = {.frame = self, .vocabulary_size = vocabulary_size};
    return components_read(root, &role, &reader, error);
}

void frame_free(text_frame *self)
{
    token_list_free(&self->before);
    token_list_free(&self->after);
}
