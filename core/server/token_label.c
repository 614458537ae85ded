#include "server/token_label.h"

#include "config/text.h"
#include "text/unicode.h"

#include <math.h>

#define LOWEST_LOGPROB (-9999.0F)

text_span token_bytes(const answer *whole, int32_t token)
{
    text_span bytes = {"", 0};
    if (whole->model->tokenizer)
        bytes.bytes =
            tokenizer_token_bytes(whole->model->tokenizer, (uint32_t)token, &bytes.length);
    return bytes;
}

text_span token_label(const answer *whole, int32_t token, label_space *space)
{
    const text_span bytes = token_bytes(whole, token);
    if (whole->request->spells_tokens_as_ids || bytes.length == 0) {
        snprintf(space->bytes, sizeof space->bytes, "token_id:%d", token);
        return span_of(space->bytes);
    }
    if (unicode_valid_length(bytes) == bytes.length)
        return bytes;

    snprintf(space->bytes, sizeof space->bytes, "bytes:");
    for (size_t i = 0; i < bytes.length; i++)
        text_append(space->bytes, sizeof space->bytes, "\\x%02x", (uint8_t)bytes.bytes[i]);
    return span_of(space->bytes);
}

void emit_logprob(json_writer *out, const char *key, float logprob)
{
    emit_float(out, key, fmaxf(logprob, LOWEST_LOGPROB));
}
