/* Values as text: Python's str and repr, and Jinja's escaping. */
#ifndef TENON_JINJA_PRINT_H
#define TENON_JINJA_PRINT_H

#include "text/jinja/value.h"

jinja_text jinja_str(jinja_run *run, jinja_value value);
/* For HTML. The result is markup, and markup is left as it is. */
jinja_value jinja_escape(jinja_run *run, jinja_value value);

enum {
    JINJA_ESCAPE_BYTES = 16
};

/* Returns how to write a character, maybe in `scratch`, or NULL to keep it. */
typedef const char *jinja_escaper(int32_t code, char scratch[JINJA_ESCAPE_BYTES]);
/* An escape is quoted if its character was. */
void jinja_append_escaped(jinja_run *run, jinja_text *out, jinja_text text, jinja_escaper *escape);

#endif
