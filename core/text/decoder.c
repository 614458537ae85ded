#include "text/decoder.h"

#include "text/byte_level.h"
#include "text/component.h"
#include "text/normalizer.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

static tenon_status advance(decoder *self, decoder_stage latest, decoder_stage next,
                            tenon_error *error)
{
    if (self->stage > latest)
        return component_refuse("this order", "ByteLevel, or Replace, ByteFallback, Fuse, Strip",
                                error);
    self->stage = next;
    return TENON_OK;
}

static tenon_status read_byte_level(void *target, const json_object *component, tenon_error *error)
{
    (void)component;
    decoder *self = target;
    self->byte_level = true;
    return advance(self, STAGE_NONE, STAGE_FUSE, error);
}

static tenon_status read_replace(void *target, const json_object *component, tenon_error *error)
{
    decoder *self = target;
    text_span from, to;
    TENON_TRY(replacement_read(component, &from, &to, error));
    TENON_TRY(buffer_append(&self->from, from, error));
    TENON_TRY(buffer_append(&self->to, to, error));
    return advance(self, STAGE_NONE, STAGE_REPLACE, error);
}

static tenon_status read_byte_fallback(void *target, const json_object *component,
                                       tenon_error *error)
{
    (void)component;
    decoder *self = target;
    self->byte_fallback = true;
    return advance(self, STAGE_REPLACE, STAGE_BYTE_FALLBACK, error);
}

static tenon_status read_fuse(void *target, const json_object *component, tenon_error *error)
{
    (void)component;
    return advance(target, STAGE_FUSE, STAGE_FUSE, error);
}

static tenon_status read_strip(void *target, const json_object *component, tenon_error *error)
{
    decoder *self = target;
    uint32_t start = 0, stop = 0;
    TENON_TRY(json_read_uint32(component, "start", &start, error));
    TENON_TRY(json_read_uint32(component, "stop", &stop, error));
    if (self->stage != STAGE_FUSE || start > 1 || stop > 0 ||
        strcmp(json_span(json_member(component, "content")).bytes, " ") != 0)
        return component_refuse("this Strip", "a Strip of one leading space, after Fuse", error);
    self->strips_first_space = start == 1;
    return advance(self, STAGE_FUSE, STAGE_STRIP, error);
}

static bool is_byte_token(text_span spelling)
{
    return spelling.length == strlen("<0xFF>") && span_starts_with(spelling, span_of("<0x")) &&
           isxdigit((uint8_t)spelling.bytes[3]) && isxdigit((uint8_t)spelling.bytes[4]) &&
           spelling.bytes[5] == '>';
}

static tenon_status append_token(const decoder *self, text_span spelling, text_buffer *bytes,
                                 tenon_error *error)
{
    if (self->byte_level)
        return byte_level_append_bytes(bytes, spelling, error);
    if (self->byte_fallback && is_byte_token(spelling)) {
        const char byte = (char)strtoul(spelling.bytes + strlen("<0x"), NULL, 16);
        return buffer_append(bytes, (text_span){&byte, 1}, error);
    }
    if (self->from.length)
        return buffer_append_replaced(bytes, spelling, buffer_span(&self->from),
                                      buffer_span(&self->to), error);
    return buffer_append(bytes, spelling, error);
}

tenon_status decoder_read(decoder *self, const json_object *root, tenon_error *error)
{
    static const component_type types[] = {
        {"ByteLevel", read_byte_level},
        {"Replace", read_replace},
        {"ByteFallback", read_byte_fallback},
        {"Fuse", read_fuse},
        {"Strip", read_strip},
    };
    static const component_role role = {"decoder", "decoders", types, ARRAY_LENGTH(types)};
    TENON_TRY(components_read(root, &role, self, error));
    if (self->stage == STAGE_NONE)
        return component_refuse("a tokenizer without a decoder", "ByteLevel and ByteFallback",
                                error);
    return TENON_OK;
}

tenon_status decoder_finish(decoder *self, const vocabulary *words, const vocabulary *added,
                            tenon_error *error)
{
    self->size = words->size > added->size ? words->size : added->size;
    self->offsets = calloc((size_t)self->size + 1, sizeof *self->offsets);
    if (!self->offsets)
        return FAIL_NO_MEMORY(error, "the decoder");
    for (uint32_t id = 0; id < self->size; id++) {
        text_span spelling = vocabulary_spelling(added, id);
        if (spelling.length == 0)
            spelling = vocabulary_spelling(words, id);
        TENON_TRY(append_token(self, spelling, &self->bytes, error));
        self->offsets[id + 1] = self->bytes.length;
        const size_t length = decoder_bytes(self, id).length;
        self->longest = length > self->longest ? length : self->longest;
    }
    return TENON_OK;
}

void decoder_free(decoder *self)
{
    free(self->bytes.bytes);
    free(self->offsets);
    free(self->from.bytes);
    free(self->to.bytes);
}

text_span decoder_bytes(const decoder *self, uint32_t id)
{
    if (id >= self->size)
        return span_of("");
    return span_slice(buffer_span(&self->bytes), self->offsets[id], self->offsets[id + 1]);
}
