/* Passes a stream of text on, holding back whatever may yet become a stop string. */
#ifndef TENON_ENGINE_STOP_TEXT_H
#define TENON_ENGINE_STOP_TEXT_H

#include "base/error.h"

#include <tenon/tenon.h>

typedef struct stop_text {
    const tenon_text *stops; /* borrowed; none is empty */
    uint32_t stop_count;
    bool includes_stop;
    char *buffer;
    size_t length, released; /* bytes in the buffer, and those at its start that were passed on */
} stop_text;

/* No piece will be longer than `piece_bytes`. */
tenon_status stop_text_init(stop_text *self, const tenon_request *request, size_t piece_bytes,
                            tenon_error *error);
void stop_text_destroy(stop_text *self);

/* Where to write the next piece. Ends the life of the text last returned. */
char *stop_text_next_piece(stop_text *self);
/* Takes the piece, and gives the text that is now certain. True if a stop string ends in the
 * piece; what follows it is dropped. */
bool stop_text_accept(stop_text *self, size_t piece_length, bool may_stop, tenon_text *certain);
/* Takes a last piece, and gives it together with all that was held back. */
tenon_text stop_text_finish(stop_text *self, size_t piece_length);

#endif
