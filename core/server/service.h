/* What the routes and their jobs share. It belongs to the HTTP thread. */
#ifndef TENON_SERVER_SERVICE_H
#define TENON_SERVER_SERVICE_H

#include "server/access.h"
#include "server/engine_thread.h"
#include "server/timings.h"
#include "server/waiting_room.h"
#include "server/workers.h"

typedef enum service_phase {
    PHASE_LOADING,
    PHASE_READY,
    PHASE_DRAINING, /* accepted requests go on, and new ones are refused */
    PHASE_CLOSING,  /* all have ended, and their last bytes are leaving */
} service_phase;

typedef struct service {
    const tenon_settings *settings;
    service_phase phase;
    bool has_failed;
    access_rules access;
    served_model model;
    engine_thread *engine;
    workers *workers;

    exchange_group exchanges;
    waiting_room queue;
    LIST_HEAD(, job) jobs;
    json_writer events; /* reused by every stream */

    tenon_statistics statistics;
    request_timings timings;
} service;

#endif
