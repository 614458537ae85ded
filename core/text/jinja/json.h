/* JSON to values and back, as Python's json module does it. */
#ifndef TENON_JINJA_JSON_H
#define TENON_JINJA_JSON_H

#include "base/json.h"
#include "text/jinja/value.h"

/* Borrows the strings, and marks them all, keys too, as quoted. */
jinja_value jinja_from_json(jinja_run *run, const json_object *json);

typedef struct jinja_json_style {
    bool ascii_only, sorts_keys;
    bool breaks_lines;
    jinja_text indent; /* for each level, if it breaks lines */
    jinja_text after_item, after_key;
} jinja_json_style;

jinja_text jinja_to_json(jinja_run *run, jinja_value value, const jinja_json_style *style);

#endif
