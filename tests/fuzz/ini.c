/* Settings: the part "tenon.ini", and the part "variable" as one NAME=VALUE of the environment. */
#include "folder.h"

#include "config/settings.h"

#include <stdlib.h>
#include <string.h>

/* A value in force, as `tenon config` prints it, reads back as itself. */
static void check_values(const tenon_settings *settings)
{
    const setting_table table = settings_table();
    for (const setting_row *row = table.rows; row < table.rows + table.count; row++) {
        char first[ROW_TEXT_SIZE], second[ROW_TEXT_SIZE];
        const char *value = row_format(row, settings, first);
        if (!value || !settings_origin(settings, row->name))
            continue;
        tenon_settings copy = *settings;
        tenon_error error;
        PROMISE(row_parse(row, value, &copy, &error) == TENON_OK);
        PROMISE(strcmp(row_format(row, &copy, second), value) == 0);
    }
}

bool fuzz_ini(fuzz_input input)
{
    const fuzz_input file = fuzz_part(input, "tenon.ini"), pair = fuzz_part(input, "variable");
    char *variables[] = {pair.bytes ? strndup((const char *)pair.bytes, pair.size) : NULL, NULL};
    tenon_settings *settings = NULL;
    tenon_error error = {""};
    PROMISE(settings_create(&settings, &error) == TENON_OK);
    tenon_status status =
        file.bytes ? settings_read_file(settings, fuzz_file("tenon.ini", file), &error) : TENON_OK;
    if (status == TENON_OK)
        status = settings_read_environment(settings, variables, &error);
    if (fuzz_succeeded(status, &error)) {
        const tenon_settings for_cpu = settings_for_plugin(settings, "cpu");
        check_values(&for_cpu);
    }
    settings_destroy(settings);
    free(variables[0]);
    return status == TENON_OK;
}
