/* Reduces the pre-tokenizers of tokenizer.json to a splitter's few kinds of step. */
#include "text/component.h"
#include "text/splitter.h"
#include "text/unicode.h"

#include <string.h>

/* What ByteLevel means by "use_regex". */
static const char gpt2_words[] =
    "'s|'t|'re|'ve|'m|'ll|'d| ?\\p{L}+| ?\\p{N}+| ?[^\\s\\p{L}\\p{N}]+|\\s+(?!\\S)|\\s+";

static tenon_status add_step(splitter *self, splitter_step step, tenon_error *error)
{
    if (self->count == SPLITTER_MAX_STEPS)
        return component_refuse("so long a Sequence", "about a dozen steps", error);
    self->steps[self->count++] = step;
    return TENON_OK;
}

static tenon_status add_pattern(splitter *self, text_span source, bool is_literal, bool drop_gaps,
                                tenon_error *error)
{
    TENON_TRY(
        add_step(self, (splitter_step){.kind = SPLIT_AT_PATTERN, .drop_gaps = drop_gaps}, error));
    return pattern_compile(&self->steps[self->count - 1].pattern, source, is_literal, error);
}

static tenon_status read_split(void *self, const json_object *component, tenon_error *error)
{
    const json_object *written = json_member(component, "pattern");
    const bool is_literal = json_member(written, "String") != NULL;
    text_span source, behavior;
    bool invert = false;
    TENON_TRY(json_require_text(written, is_literal ? "String" : "Regex", &source, error));
    TENON_TRY(json_require_text(component, "behavior", &behavior, error));
    TENON_TRY(json_read_bool(component, "invert", &invert, error));

    const bool drop_gaps = invert && strcmp(behavior.bytes, "Removed") == 0;
    if (!drop_gaps && strcmp(behavior.bytes, "Isolated") != 0)
        return component_refuse(behavior.bytes, "a Split that is Isolated, or Removed and inverted",
                                error);
    return add_pattern(self, source, is_literal, drop_gaps, error);
}

static tenon_status read_digits(void *self, const json_object *component, tenon_error *error)
{
    bool individual = false;
    TENON_TRY(json_read_bool(component, "individual_digits", &individual, error));
    return add_pattern(self, span_of(individual ? "\\p{N}" : "\\p{N}+"), false, false, error);
}

static tenon_status read_byte_level(void *self, const json_object *component, tenon_error *error)
{
    bool add_prefix_space = true, use_regex = true;
    TENON_TRY(json_read_bool(component, "add_prefix_space", &add_prefix_space, error));
    TENON_TRY(json_read_bool(component, "use_regex", &use_regex, error));
    if (add_prefix_space)
        TENON_TRY(add_step(self, (splitter_step){.kind = BEGIN_WITH_MARK, .mark = " "}, error));
    if (use_regex)
        TENON_TRY(add_pattern(self, span_of(gpt2_words), false, false, error));
    return add_step(self, (splitter_step){.kind = SPELL_BYTES}, error);
}

static tenon_status read_metaspace(void *self, const json_object *component, tenon_error *error)
{
    text_span mark;
    bool add_prefix_space = true, split = true;
    TENON_TRY(json_require_text(component, "replacement", &mark, error));
    TENON_TRY(json_read_bool(component, "add_prefix_space", &add_prefix_space, error));
    TENON_TRY(json_read_bool(component, "split", &split, error));
    const char *scheme = add_prefix_space ? "always" : "never";
    TENON_TRY(json_read_string(component, "prepend_scheme", &scheme, error));

    splitter_step step = {.only_first = strcmp(scheme, "first") == 0};
    const bool prepends = step.only_first || strcmp(scheme, "always") == 0;
    if (!prepends && strcmp(scheme, "never") != 0)
        return component_refuse(scheme, "the prepend_scheme always, first or never", error);
    if (character_first(mark).length != mark.length || mark.bytes[0] == '\0')
        return TENON_FAIL(error, TENON_ERROR_INVALID, "\"replacement\" must be one character");
    memcpy(step.mark, mark.bytes, mark.length);

    step.kind = SPELL_SPACES;
    TENON_TRY(add_step(self, step, error));
    step.kind = BEGIN_WITH_MARK;
    if (prepends)
        TENON_TRY(add_step(self, step, error));
    step.kind = SPLIT_BEFORE_MARK;
    return split ? add_step(self, step, error) : TENON_OK;
}

tenon_status splitter_read(splitter *self, const json_object *root, tenon_error *error)
{
    static const component_type types[] = {
        {"ByteLevel", read_byte_level},
        {"Digits", read_digits},
        {"Metaspace", read_metaspace},
        {"Split", read_split},
    };
    static const component_role role = {"pre_tokenizer", "pretokenizers", types,
                                        ARRAY_LENGTH(types)};
    return components_read(root, &role, self, error);
}

void splitter_free(splitter *self)
{
    for (size_t i = 0; i < self->count; i++)
        pattern_free(&self->steps[i].pattern);
}
