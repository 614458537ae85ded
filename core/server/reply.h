/* An answer as the client gets it: one document, or server-sent events. */
#ifndef TENON_SERVER_REPLY_H
#define TENON_SERVER_REPLY_H

#include "server/endpoint.h"

/* Once every choice has ended. */
void reply_whole(json_writer *out, const endpoint *format, const answer *whole);

/* One event for each token that is not yet written, until `out` holds `room` bytes. The rest stays
 * in the answer, where it takes far less memory. True once the stream's last event is written. */
bool reply_events(json_writer *out, const endpoint *format, const answer *whole, size_t room);
/* Ends a stream that failed. */
void reply_error_event(json_writer *out, const api_error *error);

#endif
