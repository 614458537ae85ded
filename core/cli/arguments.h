/* A command's flags: which there are, and reading them from the command line. */
#ifndef TENON_CLI_ARGUMENTS_H
#define TENON_CLI_ARGUMENTS_H

#include "cli/command.h"

#define FLAG_SIZE 72

/* "--max-model-len" for max_model_len. */
void flag_spell(const char *name, char flag[FLAG_SIZE]);

/* --config and --plugin-option. */
setting_table source_flags(void);
/* Whether the command takes this row of the settings table or of source_flags. */
bool command_takes(const cli_command *command, const setting_row *row);

/* Reads files, the environment and then `words`, which end with NULL. `flags` is zeroed memory for
 * the command's own, and borrows from the words. */
tenon_status arguments_read(const cli_command *command, char *const *words,
                            tenon_settings *settings, void *flags, tenon_error *error);

#endif
