/* Python's binary operators, on numbers, strings and lists. */
#ifndef TENON_JINJA_ARITHMETIC_H
#define TENON_JINJA_ARITHMETIC_H

#include "text/jinja/value.h"

typedef enum jinja_operator {
    JINJA_ADD,
    JINJA_SUBTRACT,
    JINJA_MULTIPLY,
    JINJA_DIVIDE,
    JINJA_FLOOR_DIVIDE,
    JINJA_MODULO,
    JINJA_POWER,
    JINJA_CONCATENATE,
} jinja_operator;

const char *jinja_operator_symbol(jinja_operator operation);
jinja_value jinja_calculate(jinja_run *run, jinja_value left, jinja_operator operation,
                            jinja_value right);

#endif
