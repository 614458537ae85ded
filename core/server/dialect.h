/* How a model marks its calls and its thinking: as the settings say, or else as its template shows.
 */
#ifndef TENON_SERVER_DIALECT_H
#define TENON_SERVER_DIALECT_H

#include "server/served_model.h"
#include "text/message_parser.h"

/* Whether the template for a chat with or without tools has this text. */
bool dialect_mentions(const served_model *model, bool has_tools, const char *text);
/* CALLS_NONE if the format is not known. */
call_format dialect_calls(const served_model *model);
thinking_mode dialect_thinking(const served_model *model, bool has_tools, text_span prompt);
/* Whether skipping special tokens would hide a marker from the parser. */
bool dialect_needs_special_tokens(const served_model *model, message_syntax syntax);

#endif
