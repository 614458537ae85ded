#include "server/served_model.h"

#include "engine/engine.h"

#include <time.h>

tenon_status served_model_name(served_model *self, const tenon_settings *settings,
                               tenon_error *error)
{
    if (!settings->model)
        return TENON_FAIL(error, TENON_ERROR_SETTING,
                          "no model is set: run `tenon serve MODEL`, or set model in tenon.ini");
    self->settings = settings;
    self->created = time(NULL);
    TENON_TRY(
        name_list_read(&self->names, "served_model_name", settings->served_model_name, error));
    return self->names.count > 0 ? TENON_OK : name_list_add(&self->names, settings->model, error);
}

void served_model_attach(served_model *self, const tenon_engine *engine)
{
    self->settings = &engine->backend->settings;
    self->engine = engine;
    self->info = tenon_engine_describe(engine);
    self->tokenizer = engine->description.tokenizer;
    self->chat = engine->description.chat;
}

void served_model_free(served_model *self)
{
    name_list_free(&self->names);
}

void served_model_emit(json_writer *out, const served_model *self, const char *name)
{
    emit_object(out, NULL);
    emit_string(out, "id", name);
    emit_string(out, "object", "model");
    emit_integer(out, "created", self->created);
    emit_string(out, "owned_by", "tenon");
    emit_string(out, "root", self->settings->model);
    emit_null(out, "parent");
    emit_integer(out, "max_model_len", self->info->max_model_len);
    emit_object_end(out);
}
