#include "cli/help.h"

#include "cli/arguments.h"
#include "config/text.h"

#include <string.h>

enum {
    PAGE_WIDTH = 80,
    HELP_INDENT = 6,
    SUMMARY_INDENT = 21,
};

/* Continues a line that has reached `indent`. */
static void print_wrapped(FILE *stream, const char *text, int indent)
{
    int column = indent;
    while (*text) {
        const int length = (int)strcspn(text, " ");
        if (column > indent && column + 1 + length > PAGE_WIDTH)
            column = fprintf(stream, "\n%*s", indent, "") - 1;
        column += fprintf(stream, "%s%.*s", column > indent ? " " : "", length, text);
        text += length;
        text += strspn(text, " ");
    }
    fputc('\n', stream);
}

bool command_is_in_group(const cli_command *command, const char *group)
{
    const size_t length = strcspn(command->name, " ");
    return strlen(group) == length && strncmp(command->name, group, length) == 0;
}

void help_print_commands(FILE *stream, const cli_command *const *commands, const char *group)
{
    fputs("Usage: tenon COMMAND [FLAGS]\n\n", stream);
    for (; *commands; commands++) {
        if (group && !command_is_in_group(*commands, group))
            continue;
        fprintf(stream, "  %-*s", SUMMARY_INDENT - 2, (*commands)->name);
        print_wrapped(stream, (*commands)->summary, SUMMARY_INDENT);
    }
    fputs("\n`tenon COMMAND --help` lists its flags, and `tenon --version` gives the version.\n",
          stream);
}

static const char *placeholder(const setting_row *row)
{
    if (row->placeholder)
        return row->placeholder;
    switch (row->type) {
    case SETTING_COUNT:
    case SETTING_INTEGER:
        return "N";
    case SETTING_BYTES:
        return "SIZE";
    case SETTING_NUMBER:
        return "X";
    case SETTING_CHOICE:
        return "NAME";
    default:
        return "TEXT";
    }
}

static void print_flag(const setting_row *row)
{
    char flag[FLAG_SIZE];
    flag_spell(row->name, flag);
    const bool is_switch = row->type == SETTING_BOOLEAN;
    const bool is_on = is_switch && row->default_value && strcmp(row->default_value, "true") == 0;
    if (is_on)
        printf("  %s, --no-%s\n", flag, flag + strlen("--"));
    else if (is_switch)
        printf("  %s\n", flag);
    else
        printf("  %s %s\n", flag, placeholder(row));

    char text[4 * ROW_TEXT_SIZE] = "";
    text_append(text, sizeof text, "%s", row->help);
    if (row->type == SETTING_CHOICE || row->maximum != 0 || row->pattern) {
        char allowed[ROW_TEXT_SIZE];
        row_describe(row, allowed);
        text_append(text, sizeof text, " Takes %s.", allowed);
    }
    if (row->default_value && (!is_switch || is_on))
        text_append(text, sizeof text, " Default: %s.", is_on ? "on" : row->default_value);
    printf("%*s", HELP_INDENT, "");
    print_wrapped(stdout, text, HELP_INDENT);
}

static void print_settings(const cli_command *command, setting_table table)
{
    for (size_t i = 0; i < table.count; i++)
        if (command_takes(command, &table.rows[i]))
            print_flag(&table.rows[i]);
}

void help_print_command(const cli_command *command)
{
    printf("Usage: tenon %s", command->name);
    if (command->operand) {
        const setting_row *own = table_find(command->flags, command->operand);
        printf(" [%s]", placeholder(own ? own : table_find(settings_table(), command->operand)));
    }
    fputs(" [FLAGS]\n\n", stdout);
    print_wrapped(stdout, command->summary, 0);

    if (command->flags.count > 0)
        puts("\nFlags:");
    for (size_t i = 0; i < command->flags.count; i++)
        print_flag(&command->flags.rows[i]);

    puts("\nSettings, which INI files and TENON_* variables can give too:");
    print_settings(command, settings_table());
    print_settings(command, source_flags());
}

void help_print_reference(void)
{
    puts("## Reference\n\n<!-- `make settings-reference` writes the rest of this page. -->");
    const setting_table table = settings_table();
    for (size_t i = 0; i < table.count; i++) {
        const setting_row *row = &table.rows[i];
        if (i == 0 || row->section != row[-1].section)
            printf("\n### [%s]\n\n| Key | Takes | Default | Meaning |\n|---|---|---|---|\n",
                   settings_section_name(row->section));
        char allowed[ROW_TEXT_SIZE];
        row_describe(row, allowed);
        printf("| `%s` | %s | %s | %s%s |\n", row->name, allowed,
               row->default_value ? row->default_value : "unset", row->help,
               row->is_shared ? " Not in `[engine:PLUGIN]`." : "");
    }

    puts("\n### vLLM's flags that have no effect\n\n| Flag | Why |\n|---|---|");
    const setting_table meaningless = settings_meaningless_table();
    for (size_t i = 0; i < meaningless.count; i++) {
        char flag[FLAG_SIZE];
        flag_spell(meaningless.rows[i].name, flag);
        printf("| `%s`", flag);
        if (meaningless.rows[i].default_value)
            printf(", only as `%s`", meaningless.rows[i].default_value);
        printf(" | %s |\n", meaningless.rows[i].help);
    }
}
