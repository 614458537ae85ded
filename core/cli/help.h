/* --help and the reference page, written from the tables. */
#ifndef TENON_CLI_HELP_H
#define TENON_CLI_HELP_H

#include "cli/command.h"

/* The commands whose first word is `group`, or all for NULL. The list ends with NULL. */
void help_print_commands(FILE *stream, const cli_command *const *commands, const char *group);
void help_print_command(const cli_command *command);
/* The Markdown that ends docs/settings.md. */
void help_print_reference(void);

/* Whether the command's name is `group`, or starts with it as a word. */
bool command_is_in_group(const cli_command *command, const char *group);

#endif
