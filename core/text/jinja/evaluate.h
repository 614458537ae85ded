/* Walking the tree: evaluate.c has the expressions, execute.c the statements, and loop.c `for`. */
#ifndef TENON_JINJA_EVALUATE_H
#define TENON_JINJA_EVALUATE_H

#include "text/jinja/scope.h"
#include "text/jinja/syntax.h"

typedef enum jinja_flow {
    FLOW_ONWARD,
    FLOW_BREAK,
    FLOW_CONTINUE,
} jinja_flow;

jinja_value jinja_evaluate(jinja_scope *scope, const jinja_node *expression);
/* Appends what the statements print to `out`. */
jinja_flow jinja_execute(jinja_scope *scope, const jinja_node *statements, jinja_text *out);
/* The same, in a new scope inside `parent`. */
jinja_flow jinja_execute_apart(jinja_scope *parent, const jinja_node *statements, jinja_text *out);
/* The target is a variable, a namespace's attribute, or a tuple of targets. */
void jinja_assign(jinja_scope *scope, const jinja_node *target, jinja_value value);

#endif
