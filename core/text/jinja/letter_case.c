#include "text/jinja/letter_case.h"

#include <string.h>
#include <utf8proc.h>

enum {
    DOTTED_CAPITAL_I = 0x130,
    COMBINING_DOT = 0x307,
    CAPITAL_SIGMA = 0x3A3,
    FINAL_SIGMA = 0x3C2,
    LONGEST_FOLDING = 3,
};

static bool has_case(int32_t code)
{
    const utf8proc_category_t category = utf8proc_category(code);
    return category >= UTF8PROC_CATEGORY_LU && category <= UTF8PROC_CATEGORY_LT;
}

static void append_lower(jinja_run *run, jinja_text *out, int32_t code, bool ends_word, bool quoted)
{
    const bool is_final_sigma = code == CAPITAL_SIGMA && ends_word;
    jinja_append_code(run, out, is_final_sigma ? FINAL_SIGMA : utf8proc_tolower(code), quoted);
    if (code == DOTTED_CAPITAL_I)
        jinja_append_code(run, out, COMBINING_DOT, quoted);
}

/* utf8proc maps one letter to one, but a letter's folding shows the several that it stands for. */
static void append_capital(jinja_run *run, jinja_text *out, int32_t code, bool as_title,
                           bool quoted)
{
    int32_t parts[LONGEST_FOLDING];
    utf8proc_ssize_t count =
        utf8proc_decompose_char(code, parts, LONGEST_FOLDING, UTF8PROC_CASEFOLD, NULL);
    if (count < 2 || count > LONGEST_FOLDING || utf8proc_category(code) == UTF8PROC_CATEGORY_LU) {
        parts[0] = code;
        count = 1;
    }
    jinja_append_code(run, out, (as_title ? utf8proc_totitle : utf8proc_toupper)(parts[0]), quoted);
    for (utf8proc_ssize_t i = 1; i < count; i++)
        jinja_append_code(run, out, as_title ? parts[i] : utf8proc_toupper(parts[i]), quoted);
}

/* `before` is the character before, or negative at the start. */
static bool wants_capital(letter_case wanted, int32_t before)
{
    switch (wanted) {
    case CASE_CAPITALIZED:
        return before < 0;
    case CASE_PYTHON_TITLE:
        return !has_case(before);
    case CASE_JINJA_TITLE:
        return before < 0 || jinja_is_space(before) ||
               (before > 0 && before < 0x80 && strchr("-({[<", before));
    default:
        return wanted == CASE_UPPER;
    }
}

jinja_text jinja_change_case(jinja_run *run, jinja_text text, letter_case wanted)
{
    jinja_text out = {0};
    int32_t before = -1;
    for (size_t at = 0; at < text.length && jinja_spend(run, 1);) {
        const character here = jinja_character_at(text, at);
        const bool quoted = jinja_is_quoted_at(text, at);
        at += here.length;
        const bool ends_word =
            has_case(before) && (at == text.length || !has_case(jinja_character_at(text, at).code));
        if (wants_capital(wanted, before))
            append_capital(run, &out, here.code,
                           wanted == CASE_CAPITALIZED || wanted == CASE_PYTHON_TITLE, quoted);
        else
            append_lower(run, &out, here.code, ends_word, quoted);
        before = here.code;
    }
    return out;
}
