/* JSON files that people edit, such as config.json, in which an absent key has a default. */
#ifndef TENON_BASE_JSON_SETTINGS_H
#define TENON_BASE_JSON_SETTINGS_H

#include "base/json.h"

typedef tenon_status json_settings_reader(void *context, const json_object *root,
                                          tenon_error *error);

/* Hands the file to `read` with its keys in lower case and with underscores for hyphens, so that
 * no other spelling is passed over. An error gets the path, and the line of the first key that it
 * quotes if the file has that key once. */
tenon_status json_settings_read(const char *path, json_settings_reader *read, void *context,
                                tenon_error *error);

#endif
