/* The JSON that the commands which run an engine have in common. */
#ifndef TENON_CLI_ENGINE_REPORT_H
#define TENON_CLI_ENGINE_REPORT_H

#include "base/json.h"

#include <tenon/tenon.h>

/* With the nine digits that tell any two floats apart; null if it is not finite. */
json_object *report_number(double value);
void report_add_count(json_object *object, const char *key, uint64_t count);
void report_add_backend(json_object *object, const tenon_engine *engine);
/* Adds the backend, the sizes and the statistics. */
void report_add_statistics(json_object *object, tenon_engine *engine);

/* Writes one line, and frees the object. */
void report_print(json_object *object, FILE *stream);

#endif
