/* Reading the components of tokenizer.json: objects with a "type", alone or in a Sequence. */
#ifndef TENON_TEXT_COMPONENT_H
#define TENON_TEXT_COMPONENT_H

#include "text/json_text.h"

typedef struct component_type {
    const char *name;
    /* NULL for a component that changes no id and no text. */
    tenon_status (*read)(void *target, const json_object *component, tenon_error *error);
} component_type;

typedef struct component_role {
    const char *key;          /* in tokenizer.json: "normalizer" */
    const char *sequence_key; /* in its Sequence: "normalizers" */
    const component_type *types;
    size_t type_count;
} component_role;

/* Reads the role's components in order, and refuses any other type by name. */
tenon_status components_read(const json_object *root, const component_role *role, void *target,
                             tenon_error *error);

/* Says that `what` is not supported, and what is. */
tenon_status component_refuse(const char *what, const char *supported, tenon_error *error);

#endif
