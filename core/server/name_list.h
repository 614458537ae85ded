/* A setting that holds several names. */
#ifndef TENON_SERVER_NAME_LIST_H
#define TENON_SERVER_NAME_LIST_H

#include "text/buffer.h"

/* Starts as {0}, and owns its names. */
typedef struct name_list {
    char **names;
    size_t count, capacity;
} name_list;

/* Names between commas or, as vLLM takes them, in a JSON array. `value` may be NULL. */
tenon_status name_list_read(name_list *self, const char *setting, const char *value,
                            tenon_error *error);
tenon_status name_list_add(name_list *self, const char *name, tenon_error *error);
bool name_list_has(const name_list *self, text_span name);
void name_list_free(name_list *self);

#endif
