/* What the engine thread has to tell, copied flat so that it can cross to the HTTP thread. */
#ifndef TENON_SERVER_JOURNAL_H
#define TENON_SERVER_JOURNAL_H

#include "text/buffer.h"

#include <tenon/tenon.h>

typedef enum notice_kind {
    NOTICE_EVENT,
    NOTICE_ABORT_TAKEN, /* the engine thread has let go of an order to abort */
    NOTICE_STEP,
} notice_kind;

typedef struct notice {
    notice_kind kind;
    double time;        /* by clock_seconds */
    void *owner;        /* the order's, except in a step */
    uint32_t prompt;    /* in an event: which of the request's prompts */
    uint32_t row_count; /* in a step */
    tenon_event event;
} notice;

/* Also copies what the event points to. */
tenon_status journal_write(text_buffer *journal, const notice *entry, tenon_error *error);
/* Reads the notice at *offset, and moves past it; false at the end. It borrows from the journal. */
bool journal_read(const text_buffer *journal, size_t *offset, notice *entry);

#endif
