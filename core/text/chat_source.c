#include "text/chat_source.h"

#include "base/text_file.h"
#include "text/json_text.h"

#include <stdlib.h>
#include <string.h>

static const struct {
    const char *name, *file;
} purposes[CHAT_PURPOSE_COUNT] = {
    [CHAT_DEFAULT] = {"default", "chat_template.jinja"},
    [CHAT_TOOL_USE] = {"tool_use", CHAT_TOOL_TEMPLATE_FILE},
};

static tenon_status keep(chat_source *self, text_span text, const char *origin, tenon_error *error)
{
    (void)snprintf(self->origin, sizeof self->origin, "%s", origin);
    self->text.length = 0;
    return buffer_append(&self->text, text, error);
}

static tenon_status read_file(chat_source *self, const char *path, tenon_error *error)
{
    text_file file;
    TENON_TRY(text_file_read(path, &file, error));
    const tenon_status status = keep(self, (text_span){file.bytes, file.length}, path, error);
    free(file.bytes);
    return status;
}

tenon_status chat_source_from_setting(chat_source *self, const char *setting, tenon_error *error)
{
    if (!path_is_file(setting) && (strstr(setting, "{{") || strstr(setting, "{%")))
        return keep(self, span_of(setting), "chat_template", error);
    if (path_is_present(setting))
        return read_file(self, setting, error);
    return TENON_FAIL(error, TENON_ERROR_SETTING,
                      "there is no file %s: set chat_template to a file, or to Jinja text",
                      setting);
}

/* "chat_template" holds one template, or a list of {"name": ..., "template": ...}. */
static tenon_status read_member(chat_source sources[CHAT_PURPOSE_COUNT], const json_object *root,
                                const char *path, tenon_error *error)
{
    const json_object *member = json_member(root, "chat_template");
    if (json_object_is_type(member, json_type_string))
        return keep(&sources[CHAT_DEFAULT], json_span(member), path, error);

    bool is_valid = !member || json_object_is_type(member, json_type_array);
    for (size_t i = 0; is_valid && i < json_length(member); i++) {
        const json_object *entry = json_object_array_get_idx(member, i);
        const json_object *template = json_member(entry, "template");
        is_valid = json_object_is_type(template, json_type_string);
        for (size_t purpose = 0; purpose < CHAT_PURPOSE_COUNT; purpose++)
            if (strcmp(json_span(json_member(entry, "name")).bytes, purposes[purpose].name) == 0)
                TENON_TRY(keep(&sources[purpose], json_span(template), path, error));
    }
    if (is_valid)
        return TENON_OK;
    return TENON_FAIL(error, TENON_ERROR_INVALID,
                      "%s: \"chat_template\" must be a string, or a list of objects with \"name\" "
                      "and \"template\"",
                      path);
}

static bool has_any(const chat_source sources[CHAT_PURPOSE_COUNT])
{
    return sources[CHAT_DEFAULT].origin[0] || sources[CHAT_TOOL_USE].origin[0];
}

/* The first place that has a template hides the others. */
tenon_status chat_sources_from_folder(chat_source sources[CHAT_PURPOSE_COUNT], const char *folder,
                                      const json_object *config, tenon_error *error)
{
    char path[PATH_MAX];
    for (size_t purpose = 0; purpose < CHAT_PURPOSE_COUNT; purpose++) {
        TENON_TRY(path_join(path, folder, purposes[purpose].file, error));
        if (path_is_present(path))
            TENON_TRY(read_file(&sources[purpose], path, error));
    }
    if (has_any(sources))
        return TENON_OK;

    TENON_TRY(path_join(path, folder, "tokenizer_config.json", error));
    TENON_TRY(read_member(sources, config, path, error));
    TENON_TRY(path_join(path, folder, "chat_template.json", error));
    if (has_any(sources) || !path_is_present(path))
        return TENON_OK;

    json_object *root;
    TENON_TRY(json_load(path, &root, error));
    const tenon_status status = read_member(sources, root, path, error);
    json_object_put(root);
    return status;
}
