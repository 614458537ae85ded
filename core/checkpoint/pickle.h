/* Python's pickle format, read as a description and never executed: a call stays a node that names
 * its callee. Has the operations that torch.save uses. */
#ifndef TENON_CHECKPOINT_PICKLE_H
#define TENON_CHECKPOINT_PICKLE_H

#include "base/error.h"

typedef enum pickle_kind {
    PICKLE_OTHER, /* None, a float, a huge integer */
    PICKLE_INTEGER,
    PICKLE_TEXT,
    PICKLE_GLOBAL,     /* `text` is its name, without the module */
    PICKLE_ITEMS,      /* a tuple or a list; or a dictionary's keys and values in turn */
    PICKLE_CALL,       /* callee(arguments), and then whatever was added to the result */
    PICKLE_PERSISTENT, /* `arguments` identify something stored outside the pickle */
} pickle_kind;

/* Values may share others, and even contain themselves. */
typedef struct pickle_value {
    pickle_kind kind;
    int64_t integer;
    char *text;
    struct pickle_value *callee, *arguments;
    struct pickle_value **items;
    size_t count, capacity;
    struct pickle_value *older; /* the list that owns them all */
} pickle_value;

/* Reads pickles that follow one another. Start with `next` and `end` set, and the rest zero. */
typedef struct pickle_reader {
    const uint8_t *next, *end;
    pickle_value *newest;
} pickle_reader;

/* The value lasts until pickle_reader_destroy. */
tenon_status pickle_read(pickle_reader *reader, const pickle_value **value, tenon_error *error);
void pickle_reader_destroy(pickle_reader *reader);

/* Item `index` if there is one of this kind; otherwise NULL. Accepts NULL. */
const pickle_value *pickle_item(const pickle_value *value, size_t index, pickle_kind kind);

#endif
