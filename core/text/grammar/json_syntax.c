#include "text/grammar/json_syntax.h"

enum {
    MAX_INDENTATION = 24,
};

static grammar_place gap_rule(grammar_builder *builder)
{
    grammar_place indentation = PLACE_RETURN;
    for (size_t i = 0; i < MAX_INDENTATION; i++)
        indentation =
            grammar_either(builder, PLACE_RETURN, grammar_any_of(builder, " \t", indentation));
    const grammar_place some = grammar_either(builder, grammar_text(builder, " ", PLACE_RETURN),
                                              grammar_text(builder, "\n", indentation));
    return grammar_either(builder, PLACE_RETURN, some);
}

static grammar_place hex_digits(grammar_builder *builder, size_t count, grammar_place next)
{
    while (count--)
        next = grammar_any_of(builder, "0123456789abcdefABCDEF", next);
    return next;
}

/* What follows \u: a character, or both halves of a surrogate pair. */
static grammar_place code_escape(grammar_builder *builder)
{
    const grammar_place two_more = hex_digits(builder, 2, PLACE_RETURN);
    const grammar_place low_half =
        grammar_text(builder, "\\u",
                     grammar_any_of(builder, "dD", grammar_any_of(builder, "cdefCDEF", two_more)));
    const grammar_place after_d =
        grammar_either(builder, grammar_range(builder, '0', '7', two_more),
                       grammar_any_of(builder, "89abAB", hex_digits(builder, 2, low_half)));
    return grammar_either(
        builder, grammar_any_of(builder, "dD", after_d),
        grammar_any_of(builder, "0123456789abcefABCEF", hex_digits(builder, 1, two_more)));
}

static grammar_place character_rule(grammar_builder *builder)
{
    /* Well-formed UTF-8, less the controls, the quote and the backslash. */
    static const struct {
        uint8_t low, high, second_low, second_high, length;
    } forms[] = {
        {0x20, 0x21, 0, 0, 1},       {0x23, 0x5B, 0, 0, 1},       {0x5D, 0x7F, 0, 0, 1},
        {0xC2, 0xDF, 0x80, 0xBF, 2}, {0xE0, 0xE0, 0xA0, 0xBF, 3}, {0xE1, 0xEC, 0x80, 0xBF, 3},
        {0xED, 0xED, 0x80, 0x9F, 3}, {0xEE, 0xEF, 0x80, 0xBF, 3}, {0xF0, 0xF0, 0x90, 0xBF, 4},
        {0xF1, 0xF3, 0x80, 0xBF, 4}, {0xF4, 0xF4, 0x80, 0x8F, 4},
    };
    grammar_place tails[3] = {PLACE_RETURN}; /* by their number of bytes */
    for (size_t i = 1; i < ARRAY_LENGTH(tails); i++)
        tails[i] = grammar_range(builder, 0x80, 0xBF, tails[i - 1]);

    const grammar_place escape =
        grammar_either(builder, grammar_any_of(builder, "\"\\/bfnrt", PLACE_RETURN),
                       grammar_text(builder, "u", code_escape(builder)));
    grammar_place any = grammar_text(builder, "\\", escape);
    for (size_t i = 0; i < ARRAY_LENGTH(forms); i++) {
        const grammar_place rest =
            forms[i].length == 1 ? PLACE_RETURN
                                 : grammar_range(builder, forms[i].second_low, forms[i].second_high,
                                                 tails[forms[i].length - 2]);
        any =
            grammar_either(builder, any, grammar_range(builder, forms[i].low, forms[i].high, rest));
    }
    return any;
}

json_syntax syntax_begin(grammar_builder *builder)
{
    const grammar_place gap = gap_rule(builder);
    return (json_syntax){.builder = builder, .gap = gap, .character = character_rule(builder)};
}

grammar_place syntax_gap(const json_syntax *self, grammar_place next)
{
    return grammar_call(self->builder, self->gap, next);
}

grammar_place syntax_before_item(const json_syntax *self, const char *mark, grammar_place next)
{
    return grammar_text(self->builder, mark, syntax_gap(self, next));
}

grammar_place syntax_colon(const json_syntax *self, grammar_place next)
{
    grammar_builder *builder = self->builder;
    return grammar_text(builder, ":",
                        grammar_either(builder, next, grammar_text(builder, " ", next)));
}

/* A digit from `first` to 9, and any more. */
static grammar_place digits(grammar_builder *builder, uint8_t first, grammar_place next)
{
    const grammar_place more = grammar_fork(builder, next);
    grammar_link(builder, more, grammar_range(builder, '0', '9', more));
    return grammar_range(builder, first, '9', more);
}

grammar_place syntax_number(const json_syntax *self, bool is_integer, grammar_place next)
{
    grammar_builder *builder = self->builder;
    if (!is_integer) {
        const grammar_place power = digits(builder, '0', next);
        const grammar_place signed_power =
            grammar_either(builder, power, grammar_any_of(builder, "+-", power));
        next = grammar_either(builder, next, grammar_any_of(builder, "eE", signed_power));
        next =
            grammar_either(builder, next, grammar_text(builder, ".", digits(builder, '0', next)));
    }
    next = grammar_either(builder, grammar_text(builder, "0", next), digits(builder, '1', next));
    return grammar_either(builder, next, grammar_text(builder, "-", next));
}

static grammar_place add_character(const json_syntax *self, bool is_open, grammar_place next)
{
    const grammar_place place = grammar_call(self->builder, self->character, next);
    if (self->builder->status == TENON_OK)
        self->builder->grammar->nodes[place].is_open = is_open;
    return place;
}

grammar_place syntax_string(const json_syntax *self, uint32_t least, uint32_t most,
                            grammar_place next)
{
    grammar_builder *builder = self->builder;
    if (least > most)
        return PLACE_NOWHERE;
    const grammar_place end = grammar_text(builder, "\"", next);
    grammar_place rest = end; /* of the string, after `count` characters */
    uint32_t count = most;
    if (most == SYNTAX_UNBOUNDED) {
        rest = grammar_fork(builder, end);
        grammar_link(builder, rest, add_character(self, true, rest));
        count = least;
    }
    while (count-- > 0 && builder->status == TENON_OK) {
        rest = add_character(self, most - count >= GRAMMAR_OPEN_RUN, rest);
        rest = count >= least ? grammar_either(builder, end, rest) : rest;
    }
    return grammar_text(builder, "\"", rest);
}

grammar_place syntax_constant(const json_syntax *self, json_object *value, grammar_place next)
{
    const char *text = json_object_to_json_string_ext(value, JSON_C_TO_STRING_NOSLASHESCAPE);
    if (!text)
        return grammar_fail(self->builder, "one of its constants is too large: shorten it");
    return grammar_text(self->builder, text, next);
}
