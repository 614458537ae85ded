/* Variables. Each turn of a loop, call of a macro and captured block has a scope of its own. */
#ifndef TENON_JINJA_SCOPE_H
#define TENON_JINJA_SCOPE_H

#include "text/jinja/value.h"

typedef struct jinja_scope {
    jinja_run *run;
    struct jinja_scope *parent; /* where a name is sought next, or NULL */
    struct jinja_scope *child;  /* one that has been closed, to be used again */
    jinja_dict variables;
    bool is_kept; /* a macro was defined in it, and may outlive it */
} jinja_scope;

/* NULL only once the run has failed. */
jinja_scope *jinja_scope_open(jinja_scope *parent);
void jinja_scope_close(jinja_scope *self);
/* Lets the scope and those around it last as long as the run. */
void jinja_scope_keep(jinja_scope *self);

/* The innermost variable with that name, or else a global function, or else undefined. */
jinja_value jinja_scope_read(const jinja_scope *self, jinja_text name);
void jinja_scope_write(jinja_scope *self, jinja_text name, jinja_value value);

#endif
