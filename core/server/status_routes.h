/* The GET routes: health, version, metrics, and what is served. Each answers at once. */
#ifndef TENON_SERVER_STATUS_ROUTES_H
#define TENON_SERVER_STATUS_ROUTES_H

#include "server/service.h"

#define MODEL_PATH "/v1/models/"

typedef void status_route(service *owner, exchange *client);

status_route get_readiness, get_liveness, get_version, get_metrics;
status_route get_models, get_model, get_tokenizer_info;

#endif
