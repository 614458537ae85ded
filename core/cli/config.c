/* tenon config: every value and its origin, as an INI file. */
#include "backend/plugin_set.h"
#include "cli/command.h"
#include "cli/help.h"
#include "config/text.h"

#include <ctype.h>
#include <string.h>

enum {
    COMMENT_COLUMN = 40,
};

typedef struct config_flags {
    bool reference;
} config_flags;

static const setting_row flag_rows[] = {
    {.name = "reference",
     .type = SETTING_BOOLEAN,
     .offset = offsetof(config_flags, reference),
     .help = "Print the reference of all settings instead, in Markdown."},
};

/* Returns the width. A control character would otherwise start a line of its own. */
static int print_escaped(const char *text)
{
    int width = 0;
    for (const unsigned char *byte = (const unsigned char *)text; *byte; byte++)
        width += iscntrl(*byte) ? printf("\\x%02x", *byte) : printf("%c", *byte);
    return width;
}

static bool needs_quotes(const char *value)
{
    return strspn(value, " \"';#") > 0 || strstr(value, " ;") || strstr(value, " #") ||
           text_ends_with(value, " ");
}

static void print_value(const char *name, const char *value, const char *origin)
{
    int width = printf("%s%s =", value ? "" : "; ", name);
    if (value) {
        const char *quote = strchr(value, '"') ? "'" : "\"";
        if (!needs_quotes(value))
            quote = "";
        width += printf(" %s", quote);
        width += print_escaped(value);
        width += printf("%s", quote);
    }
    printf("%*s ; ", width < COMMENT_COLUMN ? COMMENT_COLUMN - width : 0, "");
    print_escaped(origin ? origin : "default");
    putchar('\n');
}

static void print_setting(const tenon_settings *settings, const setting_row *row)
{
    char buffer[ROW_TEXT_SIZE];
    const char *value = row_format(row, settings, buffer);
    const char *origin = settings_origin(settings, row->name);
    /* As a comment, so that the output, read back, does not make a key of the stand-in. */
    if (value && row->is_secret)
        printf("; ");
    print_value(row->name, value && row->is_secret ? "(hidden)" : value, origin);
}

static void print_sections(const tenon_settings *settings)
{
    const setting_table table = settings_table();
    for (size_t i = 0; i < table.count; i++) {
        const setting_row *row = &table.rows[i];
        if (i == 0 || row->section != row[-1].section)
            printf("%s[%s]\n", i ? "\n" : "", settings_section_name(row->section));
        print_setting(settings, row);
    }
}

/* Only the overrides that no later source has beaten. */
static void print_overrides(const tenon_settings *settings, const char *plugin)
{
    const tenon_settings view = settings_for_plugin(settings, plugin);
    const setting_table table = settings_table();
    bool has_heading = false;
    for (size_t i = 0; i < table.count; i++) {
        const setting_entry *entry = record_find(&view, table.rows[i].name);
        if (!entry || !entry->plugin)
            continue;
        if (!has_heading)
            printf("\n[engine:%s]\n", plugin);
        has_heading = true;
        print_setting(&view, entry->row);
    }
}

static void print_options(const loaded_plugin *plugin)
{
    if (plugin->option_count > 0)
        printf("\n[plugin:%s]\n", plugin->name);
    for (size_t i = 0; i < plugin->option_count; i++) {
        const plugin_option *option = &plugin->options[i];
        if (option->declared->help)
            printf("; %s\n", option->declared->help);
        print_value(option->declared->name, option->value, option->origin);
    }
}

static tenon_status run(const tenon_settings *settings, const void *values, tenon_error *error)
{
    const config_flags *flags = values;
    if (flags->reference) {
        help_print_reference();
        return TENON_OK;
    }

    plugin_set *plugins = NULL;
    TENON_TRY(plugin_set_load(settings, PLUGINS_TO_LIST, &plugins, error));
    print_sections(settings);
    for (const loaded_plugin *plugin = plugins->first; plugin; plugin = plugin->next) {
        print_overrides(settings, plugin->name);
        print_options(plugin);
    }
    plugin_set_free(plugins);
    return TENON_OK;
}

const cli_command config_command = {
    .name = "config",
    .summary = "Check the settings, and print each value with where it came from.",
    .operand = "model",
    .sections = ~0U,
    .flags = {flag_rows, ARRAY_LENGTH(flag_rows)},
    .flags_size = sizeof(config_flags),
    .run = run,
};
