/* The `for` statement and its `loop` variable. */
#ifndef TENON_JINJA_LOOP_H
#define TENON_JINJA_LOOP_H

#include "text/jinja/evaluate.h"

typedef struct jinja_loop jinja_loop;

jinja_flow jinja_execute_loop(jinja_scope *scope, const jinja_node *statement, jinja_text *out);
jinja_value jinja_loop_attribute(jinja_loop *loop, jinja_text name);

#endif
