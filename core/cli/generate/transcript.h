/* Prints a batch's completions in order. The first unfinished one streams; the rest wait. */
#ifndef TENON_CLI_GENERATE_TRANSCRIPT_H
#define TENON_CLI_GENERATE_TRANSCRIPT_H

#include "base/error.h"

#include <tenon/tenon.h>

typedef struct transcript transcript;

/* For the engine's first `request_count` requests, all like `common` apart from their prompts. */
tenon_status transcript_create(const tenon_engine *engine, const tenon_request *common,
                               size_t request_count, bool as_json, transcript **created,
                               tenon_error *error);
void transcript_destroy(transcript *self); /* accepts NULL */

/* Sends the events of request number `index`, whose prompt is set, to the transcript. */
void transcript_follow(transcript *self, size_t index, tenon_request *request);
/* Fails, with the first one's cause, if any completion failed. */
tenon_status transcript_outcome(const transcript *self, tenon_error *error);

#endif
