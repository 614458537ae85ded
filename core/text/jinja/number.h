/* Numbers to text and back as Python spells them, whatever the process's locale. */
#ifndef TENON_JINJA_NUMBER_H
#define TENON_JINJA_NUMBER_H

#include "text/jinja/value.h"

/* Takes an integer or a float. */
void jinja_append_number(jinja_run *run, jinja_text *text, jinja_value number);

/* The length of the unsigned decimal number that the text begins with, or 0. */
size_t jinja_number_length(text_span text, bool integers_only);
/* An integer or a float, maybe signed. Undefined if the text as a whole is neither. */
jinja_value jinja_read_number(jinja_run *run, text_span text);

#endif
