/* The methods of Python's str that filters are built on. Each takes its subject as str() shows it.
 */
#ifndef TENON_JINJA_STRING_METHODS_H
#define TENON_JINJA_STRING_METHODS_H

#include "text/jinja/builtin.h"

jinja_value jinja_method_strip(const jinja_call *call); /* the variant is a jinja_sides */
jinja_value jinja_method_case(const jinja_call *call);  /* the variant is a letter_case */
jinja_value jinja_method_replace(const jinja_call *call);

jinja_list jinja_split_lines(jinja_run *run, jinja_text text);

#endif
