#include "cli/generate/flags.h"

#include <ctype.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#define FLAG(field) .name = #field, .offset = offsetof(generate_flags, field)

const setting_row generate_rows[] = {
    {FLAG(prompt), .type = SETTING_LIST, .placeholder = "TEXT",
     .help = "A text to continue. Repeat it to run several as one batch."},
    {FLAG(prompt_file), .type = SETTING_LIST, .placeholder = "FILE",
     .help = "A prompt from a file or a pipe, without its last line end. Their results follow "
             "those of --prompt."},
    {FLAG(prompt_ids), .type = SETTING_LIST, .placeholder = "ID,ID,...",
     .help = "A prompt as token ids, used as they are. Their results come last."},
    {FLAG(chat), .type = SETTING_BOOLEAN,
     .help = "Take each prompt as a user's message, and answer it through the chat template."},
    {FLAG(system), .type = SETTING_TEXT, .placeholder = "TEXT",
     .help = "With --chat, the system message that comes first."},
    {FLAG(max_tokens), .type = SETTING_INTEGER, .maximum = 1 << 24,
     .help = "The most tokens to generate. Unset means 256, or as many as fit."},
    {FLAG(min_tokens), .type = SETTING_COUNT, .help = "Tokens to generate before any stop counts."},
    {FLAG(n), .type = SETTING_COUNT, .minimum = 1, .maximum = TENON_MAX_COMPLETIONS,
     .default_value = "1", .help = "Completions for each prompt."},
    {FLAG(temperature), .type = SETTING_NUMBER, .maximum = 100,
     .help = "0 always picks the likeliest token. Unset, it and the next four follow "
             "generation_config."},
    {FLAG(top_k), .type = SETTING_INTEGER, .minimum = -1, .maximum = INT32_MAX,
     .help = "Sample among this many likeliest tokens; 0 or -1 keeps all."},
    {FLAG(top_p), .type = SETTING_NUMBER, .maximum = 1,
     .help = "Sample among the likeliest tokens that reach this probability."},
    {FLAG(min_p), .type = SETTING_NUMBER, .maximum = 1,
     .help = "Drop tokens that are less than this share as likely as the best."},
    {FLAG(repetition_penalty), .type = SETTING_NUMBER, .maximum = 100,
     .help = "Above 1, discourages tokens that are in the prompt or the output."},
    {FLAG(frequency_penalty), .type = SETTING_NUMBER, .minimum = -2, .maximum = 2,
     .default_value = "0", .help = "Taken from a logit for each time its token was generated."},
    {FLAG(presence_penalty), .type = SETTING_NUMBER, .minimum = -2, .maximum = 2,
     .default_value = "0", .help = "Taken from a logit once its token has been generated."},
    {FLAG(logit_bias), .type = SETTING_LIST, .placeholder = "ID=BIAS",
     .help = "Added to a token's logit: from -100 to 100, or -inf. May be repeated."},
    {FLAG(stop), .type = SETTING_LIST, .placeholder = "TEXT",
     .help = "End before this text. May be repeated."},
    {FLAG(stop_token_ids), .type = SETTING_TEXT, .placeholder = "ID,ID,...",
     .help = "End at any of these tokens."},
    {FLAG(ignore_eos), .type = SETTING_BOOLEAN, .help = "Go on past the model's end tokens."},
    {FLAG(json_schema), .type = SETTING_TEXT, .placeholder = "JSON",
     .help = "Answer only with JSON that satisfies this schema. {\"type\":\"object\"} takes any "
             "object."},
    {FLAG(json), .type = SETTING_BOOLEAN, .help = "Print one JSON object for each completion."},
    {FLAG(logprobs), .type = SETTING_COUNT, .maximum = TENON_MAX_TOP_LOGPROBS,
     .help = "With --json, also list this many likeliest tokens at each place."},
    {FLAG(prompt_logprobs), .type = SETTING_BOOLEAN,
     .help = "With --json, also give the log-probability of each prompt token."},
    {FLAG(stats), .type = SETTING_BOOLEAN,
     .help = "Print the engine's statistics as one JSON line on standard error."},
};

/* Moves *text past an id and any spaces around it. */
static bool read_id(const char **text, int32_t *id)
{
    const char *digits = *text + strspn(*text, " ");
    char *end = NULL;
    const long long value = strtoll(digits, &end, 10);
    if (!isdigit((unsigned char)*digits) || value > INT32_MAX)
        return false;
    *id = (int32_t)value;
    *text = end + strspn(end, " ");
    return true;
}

tenon_status id_list_parse(const char *flag, const char *text, id_list *list, tenon_error *error)
{
    *list = (id_list){.ids = calloc(strlen(text) / 2 + 1, sizeof(int32_t))};
    if (!list->ids)
        return FAIL_NO_MEMORY(error, flag);

    while (read_id(&text, &list->ids[list->count])) {
        list->count++;
        if (*text == '\0')
            return TENON_OK;
        if (*text != ',')
            break;
        text++;
    }
    return TENON_FAIL(error, TENON_ERROR_SETTING,
                      "%s takes token ids between commas, such as 1,2,3, but has \"%.20s\" where "
                      "item %zu should be",
                      flag, text, list->count + 1);
}

static tenon_status parse_bias(const char *text, int32_t *token, float *value, tenon_error *error)
{
    const char *rest = text;
    if (read_id(&rest, token) && *rest++ == '=') {
        char *end = NULL;
        *value = strtof(rest, &end);
        if (end != rest && *end == '\0')
            return TENON_OK;
    }
    return TENON_FAIL(error, TENON_ERROR_SETTING,
                      "--logit-bias takes ID=BIAS, such as 42=-2.5, not \"%s\"", text);
}

tenon_status generate_flags_read(const generate_flags *flags, request_lists *lists,
                                 tenon_error *error)
{
    if (flags->prompt.count + flags->prompt_file.count + flags->prompt_ids.count == 0)
        return TENON_FAIL(error, TENON_ERROR_SETTING,
                          "give --prompt TEXT, --prompt-file FILE or --prompt-ids 1,2,3");
    if (flags->chat && flags->prompt_ids.count > 0)
        return TENON_FAIL(error, TENON_ERROR_SETTING,
                          "--chat needs text: give --prompt instead of --prompt-ids");
    if (flags->system && !flags->chat)
        return TENON_FAIL(error, TENON_ERROR_SETTING, "--system belongs to a chat: add --chat");
    if (!flags->json && (flags->logprobs > 0 || flags->prompt_logprobs))
        return TENON_FAIL(error, TENON_ERROR_SETTING,
                          "log-probabilities are printed only as JSON: add --json");
    if (flags->stop.count > TENON_MAX_STOP_STRINGS ||
        flags->logit_bias.count > TENON_MAX_LOGIT_BIASES)
        return TENON_FAIL(error, TENON_ERROR_SETTING,
                          "give --stop at most %d times, and --logit-bias at most %d times",
                          TENON_MAX_STOP_STRINGS, TENON_MAX_LOGIT_BIASES);

    for (size_t i = 0; i < flags->stop.count; i++)
        lists->stop_strings[i] = (tenon_text){flags->stop.items[i], strlen(flags->stop.items[i])};
    for (size_t i = 0; i < flags->logit_bias.count; i++)
        TENON_TRY(parse_bias(flags->logit_bias.items[i], &lists->bias_tokens[i],
                             &lists->bias_values[i], error));
    if (!flags->stop_token_ids)
        return TENON_OK;
    return id_list_parse("--stop-token-ids", flags->stop_token_ids, &lists->stop_tokens, error);
}

static void override(float *value, double flag)
{
    if (!isnan(flag))
        *value = (float)flag;
}

void generate_flags_apply(const generate_flags *flags, const request_lists *lists,
                          tenon_request *request)
{
    request->n = flags->n;
    request->score_prompt = flags->prompt_logprobs;
    request->top_logprobs = flags->logprobs;
    if (flags->max_tokens != SETTING_NO_INTEGER)
        request->max_tokens = (uint32_t)flags->max_tokens;
    request->min_tokens = flags->min_tokens;
    request->ignore_eos = flags->ignore_eos;
    request->stop_tokens = lists->stop_tokens.ids;
    request->stop_token_count = (uint32_t)lists->stop_tokens.count;
    request->stop_strings = lists->stop_strings;
    request->stop_string_count = (uint32_t)flags->stop.count;

    if (flags->json_schema)
        request->json_schema = (tenon_text){flags->json_schema, strlen(flags->json_schema)};

    request->bias_tokens = lists->bias_tokens;
    request->bias_values = lists->bias_values;
    request->bias_count = (uint32_t)flags->logit_bias.count;
    override(&request->repetition_penalty, flags->repetition_penalty);
    override(&request->frequency_penalty, flags->frequency_penalty);
    override(&request->presence_penalty, flags->presence_penalty);
    override(&request->temperature, flags->temperature);
    override(&request->min_p, flags->min_p);
    override(&request->top_p, flags->top_p);
    if (flags->top_k != SETTING_NO_INTEGER)
        request->top_k = flags->top_k < 0 ? 0 : (uint32_t)flags->top_k;
}
