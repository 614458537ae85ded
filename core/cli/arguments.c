#include "cli/arguments.h"

#include "config/spelling.h"
#include "config/text.h"

#include <string.h>

typedef struct source_values {
    text_list files, plugin_options;
} source_values;

static const setting_row source_rows[] = {
    {.name = "plugin_option",
     .section = SECTION_BACKEND,
     .type = SETTING_LIST,
     .offset = offsetof(source_values, plugin_options),
     .placeholder = "PLUGIN.NAME=VALUE",
     .help = "Set an option of a plugin, as [plugin:PLUGIN] does. `tenon config` lists them. May "
             "be repeated."},
    {.name = "config",
     .section = SECTION_LOG,
     .type = SETTING_LIST,
     .offset = offsetof(source_values, files),
     .placeholder = "FILE",
     .help = "Read settings from an INI file. May be repeated."},
};

typedef enum flag_owner {
    OWNER_COMMAND,
    OWNER_SOURCES,
    OWNER_SETTINGS,
    OWNER_VLLM,
    OWNER_COUNT,
} flag_owner;

typedef struct cli_argument {
    const setting_row *row;
    flag_owner owner;
    const char *value;
    char flag[FLAG_SIZE];
    char joined[PATH_MAX]; /* the value, if it came as several words */
} cli_argument;

typedef struct word_cursor {
    const cli_command *command;
    char *const *next;
    const char *operand; /* the bare argument, once it has been seen */
    bool is_past_flags, has_operand_flag;
} word_cursor;

void flag_spell(const char *name, char flag[FLAG_SIZE])
{
    snprintf(flag, FLAG_SIZE, "--%s", name);
    for (char *underscore = strchr(flag, '_'); underscore; underscore = strchr(underscore, '_'))
        *underscore = '-';
}

setting_table source_flags(void)
{
    return (setting_table){source_rows, ARRAY_LENGTH(source_rows)};
}

bool command_takes(const cli_command *command, const setting_row *row)
{
    if (table_find(command->flags, row->name))
        return false;
    for (const char *const *name = command->settings; name && *name; name++)
        if (strcmp(*name, row->name) == 0)
            return true;
    return (command->sections | SECTION_LOG) & row->section;
}

static setting_table owner_table(const cli_command *command, flag_owner owner)
{
    switch (owner) {
    case OWNER_COMMAND:
        return command->flags;
    case OWNER_SOURCES:
        return source_flags();
    case OWNER_SETTINGS:
        return settings_table();
    default:
        return settings_meaningless_table();
    }
}

static bool is_offered(const cli_command *command, flag_owner owner, const setting_row *row)
{
    if (owner == OWNER_VLLM)
        return command->sections & SECTION_ENGINE;
    return owner == OWNER_COMMAND || command_takes(command, row);
}

static bool find_flag(const cli_command *command, const char *name, cli_argument *argument)
{
    for (flag_owner owner = 0; owner < OWNER_COUNT; owner++) {
        const setting_row *row = table_find(owner_table(command, owner), name);
        if (row && is_offered(command, owner, row)) {
            *argument = (cli_argument){.row = row, .owner = owner};
            flag_spell(row->name, argument->flag);
            return true;
        }
    }
    return false;
}

static bool find_negated_flag(const cli_command *command, const char *name, cli_argument *argument)
{
    return (text_starts_with(name, "no-") || text_starts_with(name, "no_")) &&
           find_flag(command, name + strlen("no-"), argument) &&
           argument->row->type == SETTING_BOOLEAN;
}

static void explain_unknown_flag(const cli_command *command, const char *word, const char *name,
                                 tenon_error *error)
{
    spelling search = {.typed = name};
    for (flag_owner owner = 0; owner < OWNER_VLLM; owner++) {
        const setting_table table = owner_table(command, owner);
        for (size_t i = 0; i < table.count; i++)
            if (is_offered(command, owner, &table.rows[i]))
                spelling_offer(&search, table.rows[i].name);
    }
    char nearest[FLAG_SIZE];
    if (search.nearest) {
        flag_spell(search.nearest, nearest);
        search.nearest = nearest;
    }

    tenon_error_format(error, "tenon %s has no flag %.*s", command->name, (int)strcspn(word, "="),
                       word);
    if (!spelling_suggest(&search, error))
        text_append(error->message, sizeof error->message, "; see `tenon %s --help`",
                    command->name);
}

/* vLLM takes `--served-model-name a b`. Before the operand, b could as well be that. */
static void join_further_words(word_cursor *cursor, cli_argument *argument)
{
    if (!cursor->operand && !cursor->has_operand_flag)
        return;
    while (*cursor->next && **cursor->next != '-' &&
           strlen(argument->value) + 1 + strlen(*cursor->next) < sizeof argument->joined) {
        if (!argument->joined[0])
            text_append(argument->joined, sizeof argument->joined, "%s", argument->value);
        text_append(argument->joined, sizeof argument->joined, ",%s", *cursor->next++);
        argument->value = argument->joined;
    }
}

static tenon_status read_value(word_cursor *cursor, cli_argument *argument, tenon_error *error)
{
    const char *next = *cursor->next;
    if (argument->row->type == SETTING_BOOLEAN) {
        /* Scripts for older vLLM write `--enable-chunked-prefill False`. */
        const bool is_given =
            next && (spelling_equal(next, "true") || spelling_equal(next, "false"));
        argument->value = is_given ? *cursor->next++ : "true";
        return TENON_OK;
    }
    bool is_missing = !next;
    if (next)
        TENON_TRY(text_match(next, "^--[a-z][a-z_-]*(=|$)", &is_missing, error));
    if (is_missing)
        return TENON_FAIL(error, TENON_ERROR_SETTING,
                          "%s needs a value; write %s=VALUE if that looks like a flag",
                          argument->flag, argument->flag);
    argument->value = *cursor->next++;
    if (argument->row->takes_many)
        join_further_words(cursor, argument);
    return TENON_OK;
}

/* vLLM's short flags; NULL for any other. */
static const char *expand_short_flag(const char *name)
{
    if (strcmp(name, "q") == 0)
        return "quantization";
    return strcmp(name, "tp") == 0 ? "tensor_parallel_size" : NULL;
}

static tenon_status read_flag(word_cursor *cursor, const char *word, cli_argument *argument,
                              tenon_error *error)
{
    const size_t dashes = strspn(word, "-");
    const char *equals = strchr(word, '=');
    char name[FLAG_SIZE];
    snprintf(name, sizeof name, "%.*s", (int)strcspn(word + dashes, "="), word + dashes);

    if (dashes == 2 && !equals && find_negated_flag(cursor->command, name, argument)) {
        argument->value = "false";
        return TENON_OK;
    }
    const char *long_name = dashes == 2 ? name : dashes == 1 ? expand_short_flag(name) : NULL;
    if (!long_name || !find_flag(cursor->command, long_name, argument)) {
        explain_unknown_flag(cursor->command, word, name, error);
        return TENON_ERROR_SETTING;
    }
    if (!equals)
        return read_value(cursor, argument, error);
    argument->value = equals + 1;
    return TENON_OK;
}

static tenon_status refuse_word(const cli_command *command, const char *word, tenon_error *error)
{
    return TENON_FAIL(error, TENON_ERROR_SETTING,
                      "tenon %s does not expect \"%.200s\"; put quotes around a value with spaces, "
                      "or see `tenon %s --help`",
                      command->name, word, command->name);
}

/* Leaves argument->row NULL at the end. */
static tenon_status read_argument(word_cursor *cursor, cli_argument *argument, tenon_error *error)
{
    *argument = (cli_argument){0};
    if (*cursor->next && !cursor->is_past_flags && strcmp(*cursor->next, "--") == 0) {
        cursor->is_past_flags = true;
        cursor->next++;
    }
    if (!*cursor->next)
        return TENON_OK;

    const cli_command *command = cursor->command;
    const char *word = *cursor->next++;
    if (!cursor->is_past_flags && word[0] == '-' && word[1]) {
        TENON_TRY(read_flag(cursor, word, argument, error));
        cursor->has_operand_flag |=
            command->operand && strcmp(argument->row->name, command->operand) == 0;
    } else if (command->operand && !cursor->operand &&
               find_flag(command, command->operand, argument)) {
        cursor->operand = argument->value = word;
    } else {
        return refuse_word(command, word, error);
    }
    /* Otherwise `--prompt two words --model M` would lose a word. */
    if (cursor->operand && cursor->has_operand_flag)
        return refuse_word(command, cursor->operand, error);
    return TENON_OK;
}

/* The first pass, since the files that --config names are read before any setting's flag. */
static tenon_status read_own_flags(word_cursor cursor, void *flags, source_values *sources,
                                   tenon_error *error)
{
    for (;;) {
        cli_argument argument;
        TENON_TRY(read_argument(&cursor, &argument, error));
        if (!argument.row)
            return TENON_OK;
        if (argument.owner != OWNER_COMMAND && argument.owner != OWNER_SOURCES)
            continue;
        void *values = argument.owner == OWNER_COMMAND ? flags : sources;
        const tenon_status status = row_parse(argument.row, argument.value, values, error);
        if (status != TENON_OK) {
            error_prefix(error, "%s", argument.flag);
            return status;
        }
    }
}

static tenon_status read_settings(word_cursor cursor, const source_values *sources,
                                  tenon_settings *settings, tenon_error *error)
{
    TENON_TRY(settings_read_all(settings, sources->files, error));
    for (size_t i = 0; i < sources->plugin_options.count; i++)
        TENON_TRY(settings_set_plugin_option(settings, sources->plugin_options.items[i],
                                             "--plugin-option", error));
    for (;;) {
        cli_argument argument;
        TENON_TRY(read_argument(&cursor, &argument, error));
        if (!argument.row)
            return TENON_OK;
        if (argument.owner == OWNER_SETTINGS || argument.owner == OWNER_VLLM)
            TENON_TRY(
                settings_set(settings, argument.row->name, argument.value, argument.flag, error));
    }
}

tenon_status arguments_read(const cli_command *command, char *const *words,
                            tenon_settings *settings, void *flags, tenon_error *error)
{
    TENON_TRY(table_set_defaults(command->flags, flags, error));
    const word_cursor start = {.command = command, .next = words};
    source_values sources = {0};
    tenon_status status = read_own_flags(start, flags, &sources, error);
    if (status == TENON_OK)
        status = read_settings(start, &sources, settings, error);
    table_free_lists(source_flags(), &sources);
    return status;
}
