/* What a completion asks of the sampler, and what the answers mean to its caller. */
#ifndef TENON_ENGINE_COMPLETION_H
#define TENON_ENGINE_COMPLETION_H

#include "engine/request.h"

bool completion_has_penalties(const completion *self);

/* How the token at `position` is found. Every token before it must have been accepted. */
tenon_sampling completion_sampling(completion *self, uint32_t position);

/* Takes the sample for `position`, and sends its event. Anything but TENON_FINISH_NONE means that
 * the end has been sent too. */
tenon_finish completion_accept(completion *self, uint32_t position, const tenon_sample *sample);
/* Sends the last event, with any text that was held back. */
void completion_end(completion *self, tenon_finish finish, const char *message);

#endif
