#include "text/pattern.h"

#include "text/component.h"

#include <stdlib.h>
#include <string.h>

/* Unicode's White_Space. PCRE2's own \s also takes U+180E. */
#define SPACES "\\t-\\r\\x{85}\\p{Z}"

/* Whether the two dialects read the start of `rest` differently. */
static bool is_ambiguous(text_span rest, bool in_class)
{
    if (rest.length > 1 && rest.bytes[0] == '\\')
        return strchr(in_class ? "hHwWS" : "hHwWbB", rest.bytes[1]) != NULL;
    if (in_class)
        return rest.bytes[0] == '[' || span_starts_with(rest, span_of("&&"));
    return false;
}

static tenon_status translate(text_span source, text_buffer *result, tenon_error *error)
{
    bool in_class = false;
    for (size_t at = 0; at < source.length;) {
        const text_span rest = span_slice(source, at, source.length);
        text_span item = span_slice(rest, 0, rest.bytes[0] == '\\' && rest.length > 1 ? 2 : 1);
        at += item.length;
        if (is_ambiguous(rest, in_class)) {
            char what[64];
            snprintf(what, sizeof what, "the pattern's \"%.*s\"", (int)item.length, item.bytes);
            return component_refuse(what, "what Oniguruma and PCRE2 agree on", error);
        }
        if (span_starts_with(item, span_of("\\s")))
            item = span_of(in_class ? SPACES : "[" SPACES "]");
        else if (span_starts_with(item, span_of("\\S")))
            item = span_of("[^" SPACES "]");
        else if (item.bytes[0] == '[' || item.bytes[0] == ']')
            in_class = item.bytes[0] == '[';
        TENON_TRY(buffer_append(result, item, error));
    }
    return TENON_OK;
}

static tenon_status compile(pattern *self, text_span source, uint32_t options, tenon_error *error)
{
    int cause;
    size_t offset;
    self->code = pcre2_compile((PCRE2_SPTR)source.bytes, source.length, PCRE2_UTF | options, &cause,
                               &offset, NULL);
    if (!self->code) {
        PCRE2_UCHAR reason[128];
        pcre2_get_error_message(cause, reason, sizeof reason);
        return TENON_FAIL(error, TENON_ERROR_INVALID, "the pattern does not compile: %s", reason);
    }
    /* Where executable memory is forbidden this fails, and the interpreter gives the same result.
     */
    pcre2_jit_compile(self->code, PCRE2_JIT_COMPLETE);

    /* The default limit would fail on one run of ten million spaces. */
    self->limits = pcre2_match_context_create(NULL);
    if (!self->limits)
        return FAIL_NO_MEMORY(error, "a pattern");
    pcre2_set_match_limit(self->limits, UINT32_MAX);
    return TENON_OK;
}

tenon_status pattern_compile(pattern *self, text_span source, bool is_literal, tenon_error *error)
{
    if (is_literal)
        return compile(self, source, PCRE2_LITERAL, error);
    text_buffer translated = {0};
    tenon_status status = translate(source, &translated, error);
    if (status == TENON_OK)
        status = compile(self, buffer_span(&translated),
                         PCRE2_UCP | PCRE2_MULTILINE | PCRE2_NEVER_BACKSLASH_C, error);
    free(translated.bytes);
    return status;
}

void pattern_free(pattern *self)
{
    pcre2_code_free(self->code);
    pcre2_match_context_free(self->limits);
}

tenon_status pattern_find(const pattern *self, text_span text, size_t from,
                          pcre2_match_data *scratch, pattern_match *match, tenon_error *error)
{
    /* Checking the rest of the text at every word would take quadratic time. */
    const int result = pcre2_match(self->code, (PCRE2_SPTR)text.bytes, text.length, from,
                                   PCRE2_NO_UTF_CHECK | PCRE2_NOTEMPTY, scratch, self->limits);
    if (result < 0 && result != PCRE2_ERROR_NOMATCH) {
        PCRE2_UCHAR reason[128];
        pcre2_get_error_message(result, reason, sizeof reason);
        return TENON_FAIL(error, TENON_ERROR_INVALID,
                          "the tokenizer's pattern gave up on this text (%s): send it in parts",
                          reason);
    }
    const size_t *bounds = pcre2_get_ovector_pointer(scratch);
    *match = result < 0 ? (pattern_match){text.length, text.length}
                        : (pattern_match){bounds[0], bounds[1]};
    return TENON_OK;
}
