/* What a text's keys are like, element by element, as read back from the cache. */
#ifndef TENON_CLI_SCALES_KEY_TALLY_H
#define TENON_CLI_SCALES_KEY_TALLY_H

#include <tenon/tenon.h>

typedef struct key_element {
    double sum;
    double lowest, highest;
    double reach; /* the largest magnitude that it could have had, at any position */
} key_element;

/* Starts all zero. */
typedef struct key_tally {
    uint64_t token_count;
    key_element *elements; /* [layer_count][kv_heads][head_size] */
} key_tally;

/* Adds the prompt of the engine's only request, which has run and still holds its blocks. */
tenon_status key_tally_add_prompt(key_tally *self, tenon_engine *engine, tenon_error *error);
void key_tally_destroy(key_tally *self);

#endif
