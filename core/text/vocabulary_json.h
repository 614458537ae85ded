/* Vocabularies written as a JSON object that maps spellings to ids. */
#ifndef TENON_TEXT_VOCABULARY_JSON_H
#define TENON_TEXT_VOCABULARY_JSON_H

#include "base/json.h"
#include "text/vocabulary.h"

/* Like json_parse, but keys that hold NUL, which json-c would cut, survive for vocabulary_read. */
tenon_status vocabulary_parse_json(text_span text, json_object **root, tenon_error *error);
tenon_status vocabulary_read(vocabulary *self, json_object *object, tenon_error *error);
/* Both in one, for a file that holds nothing else. */
tenon_status vocabulary_load(vocabulary *self, const char *path, tenon_error *error);

#endif
