#include "text/component.h"

#include <string.h>

tenon_status component_refuse(const char *what, const char *supported, tenon_error *error)
{
    return TENON_FAIL(error, TENON_ERROR_UNSUPPORTED,
                      "%.200s is not supported (Tenon reads %s); pass token ids instead of text",
                      what, supported);
}

static tenon_status refuse_type(const char *name, const component_role *role, tenon_error *error)
{
    char names[256] = "";
    for (size_t i = 0; i < role->type_count; i++)
        snprintf(names + strlen(names), sizeof names - strlen(names), "%s%s", i ? ", " : "",
                 role->types[i].name);
    return component_refuse(name, names, error);
}

static tenon_status read_component(const json_object *component, const component_role *role,
                                   void *target, tenon_error *error)
{
    text_span name;
    TENON_TRY(json_require_text(component, "type", &name, error));
    if (strcmp(name.bytes, "Sequence") == 0) {
        const json_object *list = json_member(component, role->sequence_key);
        if (!json_object_is_type(list, json_type_array))
            return TENON_FAIL(error, TENON_ERROR_INVALID, "a Sequence needs the list \"%s\"",
                              role->sequence_key);
        for (size_t i = 0; i < json_length(list); i++)
            TENON_TRY(read_component(json_object_array_get_idx(list, i), role, target, error));
        return TENON_OK;
    }
    for (const component_type *type = role->types; type < role->types + role->type_count; type++)
        if (strcmp(name.bytes, type->name) == 0)
            return type->read ? type->read(target, component, error) : TENON_OK;
    return refuse_type(name.bytes, role, error);
}

tenon_status components_read(const json_object *root, const component_role *role, void *target,
                             tenon_error *error)
{
    const json_object *component = json_member(root, role->key);
    const tenon_status status =
        component ? read_component(component, role, target, error) : TENON_OK;
    if (status != TENON_OK)
        error_prefix(error, "%s", role->key);
    return status;
}
