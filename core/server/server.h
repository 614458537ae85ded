/* The OpenAI-compatible server, from binding its port to its last reply.
 *
 * The calling thread does all HTTP. Workers read requests and write whole replies, and one more
 * thread drives the engine. routes.c is the way in, and job.c follows a request from there. */
#ifndef TENON_SERVER_SERVER_H
#define TENON_SERVER_SERVER_H

#include "config/settings.h"

/* Returns TENON_OK after SIGTERM or SIGINT, and otherwise why it could not go on. Sets *is_stuck if
 * the engine's thread would not end; then the caller must exit without freeing the settings. */
tenon_status server_run(const tenon_settings *settings, bool *is_stuck, tenon_error *error);

#endif
