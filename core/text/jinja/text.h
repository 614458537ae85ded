/* Immutable UTF-8 that knows, byte by byte, whether it is quoted from the request or the template's
 * own. Only the template's own bytes may later spell a special token. */
#ifndef TENON_JINJA_TEXT_H
#define TENON_JINJA_TEXT_H

#include "text/jinja/run.h"
#include "text/unicode.h"

/* A window on a store that many texts share. {0} is the empty text. */
typedef struct jinja_text {
    struct text_store *store;
    uint32_t start, length;
} jinja_text;

/* The two arguments of a "%.*s" that shows a text, or its beginning, in an error. */
#define JINJA_SHOW(text) (int)((text).length < 400 ? (text).length : 400), jinja_span(text).bytes

/* The bytes are not copied, and must outlive the run. Other runs may share the result. */
jinja_text jinja_borrow(jinja_run *run, text_span bytes, bool quoted);

text_span jinja_span(jinja_text text);
/* [text.length], or NULL if none is quoted. */
const bool *jinja_quoted(jinja_text text);
bool jinja_is_quoted_at(jinja_text text, size_t at);
bool jinja_text_is(jinja_text text, const char *word);

/* Positions count bytes. */
jinja_text jinja_cut(jinja_text text, size_t start, size_t end);
character jinja_character_at(jinja_text text, size_t at);
/* Both return SIZE_MAX if there is none. */
size_t jinja_find(jinja_run *run, jinja_text text, size_t from, text_span wanted);
size_t jinja_find_last(jinja_run *run, jinja_text text, text_span wanted);

/* These change *text alone, in amortized time proportional to what they add. */
void jinja_append(jinja_run *run, jinja_text *text, jinja_text more);
void jinja_append_span(jinja_run *run, jinja_text *text, text_span more, bool quoted);
void jinja_append_own(jinja_run *run, jinja_text *text, const char *more);
void jinja_append_code(jinja_run *run, jinja_text *text, int32_t code, bool quoted);

size_t jinja_character_count(jinja_run *run, jinja_text text);
/* Where the character with this index begins, or text.length. */
size_t jinja_character_offset(jinja_run *run, jinja_text text, size_t index);

/* As Python's str.isspace. */
bool jinja_is_space(int32_t code);

typedef enum jinja_sides {
    JINJA_LEFT = 1,
    JINJA_RIGHT = 2,
    JINJA_BOTH_SIDES = 3,
} jinja_sides;

/* Drops any of `characters` there, or white space if that is NULL. */
jinja_text jinja_strip(jinja_run *run, jinja_text text, jinja_sides sides,
                       const jinja_text *characters);

#endif
