/* The answers of /tokenize, /detokenize and /tokenizer_info. */
#ifndef TENON_SERVER_TOKENIZER_ROUTES_H
#define TENON_SERVER_TOKENIZER_ROUTES_H

#include "server/fields.h"
#include "server/served_model.h"

void answer_tokenize(json_writer *out, fields *body, const served_model *model);
void answer_detokenize(json_writer *out, fields *body, const served_model *model);
void answer_tokenizer_info(json_writer *out, const served_model *model);

#endif
