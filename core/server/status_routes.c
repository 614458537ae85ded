#include "server/status_routes.h"

#include "server/metrics.h"
#include "server/tokenizer_routes.h"

#include <stdlib.h>
#include <string.h>

void get_readiness(service *owner, exchange *client)
{
    (void)owner;
    exchange_reply(client, STATUS_OK, NULL, span_of(""));
}

void get_liveness(service *owner, exchange *client)
{
    if (owner->has_failed)
        exchange_refuse(client, STATUS_UNAVAILABLE, "the engine has failed: see the server's log");
    else
        exchange_reply(client, STATUS_OK, NULL, span_of(""));
}

void get_version(service *owner, exchange *client)
{
    (void)owner;
    json_writer out = {0};
    emit_object(&out, NULL);
    emit_string(&out, "version", tenon_version());
    emit_object_end(&out);
    exchange_reply_json(client, &out);
}

void get_metrics(service *owner, exchange *client)
{
    text_buffer text = {0};
    FILE *page = open_memstream(&text.bytes, &text.length);
    if (page)
        metrics_write(page, owner);
    if (page && fclose(page) == 0)
        exchange_reply(client, STATUS_OK, "text/plain; version=0.0.4; charset=utf-8",
                       buffer_span(&text));
    else
        exchange_refuse(client, STATUS_UNAVAILABLE, "the server is out of memory");
    free(text.bytes);
}

void get_models(service *owner, exchange *client)
{
    json_writer out = {0};
    emit_object(&out, NULL);
    emit_string(&out, "object", "list");
    emit_array(&out, "data");
    for (size_t i = 0; i < owner->model.names.count; i++)
        served_model_emit(&out, &owner->model, owner->model.names.names[i]);
    emit_array_end(&out);
    emit_object_end(&out);
    exchange_reply_json(client, &out);
}

void get_model(service *owner, exchange *client)
{
    size_t length = 0;
    char *name = evhttp_uridecode(exchange_path(client) + strlen(MODEL_PATH), false, &length);
    if (name && name_list_has(&owner->model.names, (text_span){name, length})) {
        json_writer out = {0};
        served_model_emit(&out, &owner->model, name);
        exchange_reply_json(client, &out);
    } else {
        exchange_refuse(client, STATUS_NOT_FOUND, "that model does not exist: see /v1/models");
    }
    free(name);
}

void get_tokenizer_info(service *owner, exchange *client)
{
    if (!owner->model.tokenizer) {
        exchange_refuse(client, STATUS_NOT_FOUND, "the model has no tokenizer");
        return;
    }
    json_writer out = {0};
    answer_tokenizer_info(&out, &owner->model);
    exchange_reply_json(client, &out);
}
