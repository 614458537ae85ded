#include "server/dialect.h"

#include <ctype.h>

bool dialect_mentions(const served_model *model, bool has_tools, const char *text)
{
    const text_span source = chat_template_source(model->chat, has_tools);
    return span_find(source, 0, span_of(text)) < source.length;
}

static bool shows(const served_model *model, const char *text)
{
    return dialect_mentions(model, true, text);
}

/* Qwen3-Coder and its like put XML behind Hermes' marker. */
static call_format detect_calls(const served_model *model)
{
    if (shows(model, HERMES_CALL_START) && shows(model, "\"arguments\"") &&
        !shows(model, "<function="))
        return CALLS_HERMES;
    if (shows(model, MISTRAL_CALL_START))
        return CALLS_MISTRAL;
    return shows(model, "ipython") && shows(model, "\"parameters\": ") ? CALLS_LLAMA : CALLS_NONE;
}

call_format dialect_calls(const served_model *model)
{
    static const call_format formats[] = {
        [TOOL_PARSER_HERMES] = CALLS_HERMES,
        [TOOL_PARSER_LLAMA3_JSON] = CALLS_LLAMA,
        [TOOL_PARSER_MISTRAL] = CALLS_MISTRAL,
    };
    const tool_call_parser chosen = model->settings->tool_call_parser;
    return chosen == TOOL_PARSER_AUTO ? detect_calls(model) : formats[chosen];
}

thinking_mode dialect_thinking(const served_model *model, bool has_tools, text_span prompt)
{
    const reasoning_parser chosen = model->settings->reasoning_parser;
    if (chosen == REASONING_NONE ||
        (chosen == REASONING_AUTO && !dialect_mentions(model, has_tools, THINKING_START) &&
         !dialect_mentions(model, has_tools, THINKING_END)))
        return THINKING_NONE;

    const text_span start = span_of(THINKING_START);
    size_t end = prompt.length;
    while (end > 0 && isspace((unsigned char)prompt.bytes[end - 1]))
        end--;
    const bool has_begun =
        end >= start.length && span_starts_with(span_slice(prompt, end - start.length, end), start);
    return has_begun ? THINKING_BEGUN : THINKING_POSSIBLE;
}

static bool is_special(const served_model *model, const char *spelling)
{
    const uint32_t token = tokenizer_find(model->tokenizer, spelling);
    return token != TOKEN_NONE && tokenizer_is_special(model->tokenizer, token);
}

bool dialect_needs_special_tokens(const served_model *model, message_syntax syntax)
{
    return (syntax.calls == CALLS_HERMES && is_special(model, HERMES_CALL_START)) ||
           (syntax.calls == CALLS_MISTRAL && is_special(model, MISTRAL_CALL_START)) ||
           (syntax.thinking != THINKING_NONE && is_special(model, THINKING_END));
}
