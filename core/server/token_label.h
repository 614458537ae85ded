/* How a token and its log-probability are shown in a reply. */
#ifndef TENON_SERVER_TOKEN_LABEL_H
#define TENON_SERVER_TOKEN_LABEL_H

#include "server/answer.h"

typedef struct label_space {
    char bytes[256];
} label_space;

/* Empty without a tokenizer. Borrowed. */
text_span token_bytes(const answer *whole, int32_t token);
/* Its text; or "bytes:\xe2\x80" for part of a character; or "token_id:17" on request and for a
 * token that has no text. Borrowed from the tokenizer or from `space`. */
text_span token_label(const answer *whole, int32_t token, label_space *space);

/* JSON has no infinity, so the value has a floor. */
void emit_logprob(json_writer *out, const char *key, float logprob);

#endif
