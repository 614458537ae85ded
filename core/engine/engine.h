/* The engine behind tenon.h. open.c builds it, engine.c drives it, and tokenize.c reads it. */
#ifndef TENON_ENGINE_ENGINE_H
#define TENON_ENGINE_ENGINE_H

#include "base/random.h"
#include "engine/request.h"
#include "engine/runner.h"
#include "engine/saturation.h"

struct tenon_engine {
    /* Fixed once open. */
    tenon_engine_info info;
    model_description description;
    backend_device *backend;
    tenon_shape shape;
    model *model;
    tenon_cache *cache;

    scheduler scheduler;
    runner runner;
    saturation_watch saturation;
    schedule in_flight, next;

    TAILQ_HEAD(, live_request) requests, aborts;
    void *requests_by_id; /* a tree of tsearch, which owns them */
    uint64_t last_request_id;
    random_stream seeds; /* for requests that bring none */
    uint64_t generated_count;

    tenon_status failure; /* final */
    tenon_error failure_cause;
};

static inline uint32_t engine_timeout_ms(const tenon_engine *self)
{
    return self->backend->settings.step_timeout * 1000;
}

#endif
