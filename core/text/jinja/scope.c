#include "text/jinja/scope.h"

#include "text/jinja/builtin.h"

jinja_scope *jinja_scope_open(jinja_scope *parent)
{
    jinja_scope *self = parent->child;
    parent->child = NULL;
    if (!self && (self = jinja_allocate(parent->run, sizeof *self)))
        *self = (jinja_scope){.run = parent->run, .parent = parent};
    return self;
}

void jinja_scope_close(jinja_scope *self)
{
    if (self->is_kept)
        return;
    jinja_recycle(&self->variables.keys);
    jinja_recycle(&self->variables.values);
    self->parent->child = self;
}

void jinja_scope_keep(jinja_scope *self)
{
    for (; self && !self->is_kept; self = self->parent)
        self->is_kept = true;
}

jinja_value jinja_scope_read(const jinja_scope *self, jinja_text name)
{
    jinja_run *run = self->run;
    for (; self && jinja_spend(run, 1); self = self->parent) {
        const jinja_value *found = jinja_lookup(run, &self->variables, jinja_string(name));
        if (found)
            return *found;
    }
    const jinja_builtin *global = jinja_find_builtin(run, jinja_globals, name);
    return global ? (jinja_value){.kind = JINJA_FUNCTION, .function = {.builtin = global}}
                  : (jinja_value){.kind = JINJA_UNDEFINED, .text = name};
}

void jinja_scope_write(jinja_scope *self, jinja_text name, jinja_value value)
{
    jinja_store(self->run, &self->variables, jinja_string(name), value);
}
