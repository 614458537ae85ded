/* Settings from INI files: which sections there are, and which keys belong in them. */
#include "config/record.h"

#include "base/path.h"
#include "config/ini_reader.h"
#include "config/spelling.h"
#include "config/text.h"

#include <errno.h>
#include <string.h>

static const char option_section[] = "plugin";

typedef struct file_context {
    tenon_settings *settings;
    uint32_t file;
} file_context;

static setting_section find_section(const char *name)
{
    const setting_table table = settings_table();
    for (size_t i = 0; i < table.count; i++)
        if (spelling_equal(name, settings_section_name(table.rows[i].section)))
            return table.rows[i].section;
    return SECTION_NONE;
}

static tenon_status refuse_section(const ini_line *line, const char *kind, tenon_error *error)
{
    const setting_table table = settings_table();
    spelling search = {.typed = kind};
    spelling_offer(&search, option_section);
    char known[ROW_TEXT_SIZE] = "";
    for (size_t i = 0; i < table.count; i++) {
        const char *name = settings_section_name(table.rows[i].section);
        spelling_offer(&search, name);
        if (i == 0 || table.rows[i].section != table.rows[i - 1].section)
            text_append(known, sizeof known, "[%s], ", name);
    }
    tenon_error_format(error, "%s: %s is under [%s], but the sections are %s%s", line->origin,
                       line->key, line->section, known, "[engine:PLUGIN] and [plugin:PLUGIN]");
    if (search.distance > 0)
        spelling_suggest(&search, error);
    return TENON_ERROR_SETTING;
}

static tenon_status refuse_key(const ini_line *line, setting_section section, tenon_error *error)
{
    tenon_error_format(error, "%s: there is no setting %s", line->origin, line->key);
    if (spelling_suggest(&(spelling){.nearest = settings_nearest_name(line->key)}, error))
        return TENON_ERROR_SETTING;

    const setting_table table = settings_table();
    const char *separator = "; this section takes ";
    for (size_t i = 0; i < table.count; i++) {
        if (table.rows[i].section == section) {
            text_append(error->message, sizeof error->message, "%s%s", separator,
                        table.rows[i].name);
            separator = ", ";
        }
    }
    return TENON_ERROR_SETTING;
}

static tenon_status take_line(void *context, const ini_line *line, tenon_error *error)
{
    const file_context *target = context;
    char heading[ROW_TEXT_SIZE];
    snprintf(heading, sizeof heading, "%s", line->section);
    char *rest = heading;
    const char *kind = text_trim(strsep(&rest, ":"));
    const char *plugin = rest ? text_trim(rest) : NULL;

    setting_entry entry = {.plugin = plugin,
                           .name = line->key,
                           .value = line->value,
                           .origin = line->origin,
                           .file = target->file};
    if (spelling_equal(kind, option_section) && plugin && *plugin)
        return record_add(target->settings, &entry, error);

    const setting_section section = find_section(kind);
    if (*line->section &&
        (section == SECTION_NONE || (plugin && (section != SECTION_ENGINE || !*plugin))))
        return refuse_section(line, kind, error);

    entry.row = table_find(settings_table(), line->key);
    if (!entry.row) {
        const setting_row *meaningless = table_find(settings_meaningless_table(), line->key);
        return meaningless ? settings_excuse(meaningless, entry.value, line->origin, error)
                           : refuse_key(line, section, error);
    }
    if (entry.row->section != section)
        return TENON_FAIL(error, TENON_ERROR_SETTING, "%s: %s belongs under [%s]; move it there",
                          line->origin, line->key, settings_section_name(entry.row->section));
    if (plugin && entry.row->is_shared)
        return TENON_FAIL(error, TENON_ERROR_SETTING,
                          "%s: %s is the same for every plugin; move it to [engine]", line->origin,
                          line->key);
    return record_add(target->settings, &entry, error);
}

tenon_status settings_read_file(tenon_settings *settings, const char *path, tenon_error *error)
{
    file_context context = {settings, record_next_file(settings)};
    return ini_read(path, take_line, &context, error);
}

static bool is_ini_file(const char *name)
{
    return text_ends_with(name, ".ini");
}

static tenon_status read_drop_in(void *settings, const char *path, tenon_error *error)
{
    return settings_read_file(settings, path, error);
}

tenon_status settings_read_folder(tenon_settings *settings, const char *folder, tenon_error *error)
{
    char path[PATH_MAX];
    TENON_TRY(path_join(path, folder, "tenon.ini", error));
    if (path_is_present(path))
        TENON_TRY(settings_read_file(settings, path, error));

    TENON_TRY(path_join(path, folder, "conf.d", error));
    folder_walk walk = {.wants = is_ini_file, .visit = read_drop_in, .context = settings};
    TENON_TRY(folder_visit(path, &walk, error));
    if (walk.cause != 0 && walk.cause != ENOENT)
        return TENON_FAIL(error, TENON_ERROR_SETTING, "cannot read the settings in %s: %s", path,
                          strerror(walk.cause));
    return TENON_OK;
}
