/* A POST from its arrival to its last byte: a worker reads it, the engine runs it, and it is either
 * streamed or written by a worker. It ends once neither they nor its client hold it. */
#ifndef TENON_SERVER_JOB_H
#define TENON_SERVER_JOB_H

#include "server/endpoint.h"
#include "server/service.h"

/* Takes over the exchange. */
void job_start(service *owner, const endpoint *route, exchange *client);

/* Hands each of the engine's notices to its job, and sends what is new. */
void jobs_hear(service *owner, const text_buffer *journal);
void jobs_fail(service *owner, const api_error *error);
/* Once the connections are closed and the other threads have ended. */
void jobs_destroy(service *owner);

#endif
