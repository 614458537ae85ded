/* Python's changes of case, with the letters that become several, such as ß. */
#ifndef TENON_JINJA_LETTER_CASE_H
#define TENON_JINJA_LETTER_CASE_H

#include "text/jinja/text.h"

typedef enum letter_case {
    CASE_LOWER,
    CASE_UPPER,
    CASE_CAPITALIZED,
    CASE_PYTHON_TITLE, /* a word begins after anything but a letter */
    CASE_JINJA_TITLE,  /* a word begins after white space, a hyphen or an opening bracket */
} letter_case;

jinja_text jinja_change_case(jinja_run *run, jinja_text text, letter_case wanted);

#endif
