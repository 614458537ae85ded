/* Python's ==, < and `in`. */
#ifndef TENON_JINJA_COMPARE_H
#define TENON_JINJA_COMPARE_H

#include "text/jinja/value.h"

typedef enum jinja_relation {
    JINJA_EQUAL,
    JINJA_NOT_EQUAL,
    JINJA_LESS,
    JINJA_LESS_OR_EQUAL,
    JINJA_GREATER,
    JINJA_GREATER_OR_EQUAL,
    JINJA_IN,
    JINJA_NOT_IN,
} jinja_relation;

bool jinja_equal(jinja_run *run, jinja_value left, jinja_value right);
bool jinja_holds(jinja_run *run, jinja_value left, jinja_relation relation, jinja_value right);

/* The items in the order of their keys, of which there is one for each. Stable. */
jinja_list jinja_sort(jinja_run *run, jinja_list items, jinja_list keys, bool descending);

#endif
