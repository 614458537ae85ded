#include "config/row.h"

#include "config/spelling.h"
#include "config/text.h"
#include "config/value.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

static void *field_of(const setting_row *row, void *values)
{
    return (char *)values + row->offset;
}

const setting_row *table_find(setting_table table, const char *name)
{
    for (size_t i = 0; i < table.count; i++)
        if (spelling_equal(table.rows[i].name, name))
            return &table.rows[i];
    return NULL;
}

tenon_status table_set_defaults(setting_table table, void *values, tenon_error *error)
{
    for (size_t i = 0; i < table.count; i++) {
        const setting_row *row = &table.rows[i];
        if (row->default_value)
            TENON_TRY(row_parse(row, row->default_value, values, error));
        else if (row->type == SETTING_INTEGER)
            *(int64_t *)field_of(row, values) = SETTING_NO_INTEGER;
        else if (row->type == SETTING_NUMBER)
            *(double *)field_of(row, values) = NAN;
    }
    return TENON_OK;
}

void table_free_lists(setting_table table, void *values)
{
    for (size_t i = 0; i < table.count; i++) {
        if (table.rows[i].type == SETTING_LIST) {
            text_list *list = field_of(&table.rows[i], values);
            free(list->items);
            *list = (text_list){0};
        }
    }
}

/* ---- Parsing ---- */

static double row_maximum(const setting_row *row)
{
    if (row->maximum != 0)
        return row->maximum;
    return row->type == SETTING_COUNT ? (double)UINT32_MAX : (double)INFINITY;
}

static bool in_range(const setting_row *row, double value)
{
    return value >= row->minimum && value <= row_maximum(row);
}

static bool parse_quantity(const setting_row *row, const char *text, void *field)
{
    uint64_t value = 0;
    /* vLLM writes auto as -1. */
    const bool is_auto = row->has_auto && (spelling_equal(text, "auto") || strcmp(text, "0") == 0 ||
                                           strcmp(text, "-1") == 0);
    if (!is_auto && !(value_read_quantity(text, row->type == SETTING_BYTES, &value) &&
                      in_range(row, (double)value)))
        return false;

    if (row->type == SETTING_BYTES)
        *(uint64_t *)field = value;
    else
        *(uint32_t *)field = (uint32_t)value;
    return true;
}

static bool parse_integer(const setting_row *row, const char *text, int64_t *field)
{
    int64_t value = 0;
    if (!value_read_integer(text, &value) || value == SETTING_NO_INTEGER ||
        !in_range(row, (double)value))
        return false;
    *field = value;
    return true;
}

static bool parse_number(const setting_row *row, const char *text, double *field)
{
    double value = 0;
    if (!value_read_number(text, &value) || !in_range(row, value))
        return false;
    *field = value;
    return true;
}

static bool parse_choice(const setting_row *row, const char *text, int *field)
{
    for (const setting_choice *choice = row->choices; choice->name; choice++) {
        if (spelling_equal(choice->name, text)) {
            *field = choice->value;
            return true;
        }
    }
    return false;
}

static bool parse_field(const setting_row *row, const char *text, void *field)
{
    switch (row->type) {
    case SETTING_BOOLEAN:
        return value_read_boolean(text, field);
    case SETTING_COUNT:
    case SETTING_BYTES:
        return parse_quantity(row, text, field);
    case SETTING_INTEGER:
        return parse_integer(row, text, field);
    case SETTING_NUMBER:
        return parse_number(row, text, field);
    case SETTING_CHOICE:
        return parse_choice(row, text, field);
    case SETTING_TEXT:
    case SETTING_LIST:
        break;
    }
    if (row->type == SETTING_TEXT)
        *(const char **)field = text;
    return true;
}

static tenon_status list_append(text_list *list, const char *item, tenon_error *error)
{
    const char **items = reallocarray(list->items, list->count + 1, sizeof *items);
    if (!items)
        return FAIL_NO_MEMORY(error, "a list of flags");
    items[list->count++] = item;
    list->items = items;
    return TENON_OK;
}

tenon_status row_parse(const setting_row *row, const char *text, void *values, tenon_error *error)
{
    void *field = field_of(row, values);
    bool has_form = true;
    if (row->pattern)
        TENON_TRY(text_match(text, row->pattern, &has_form, error));
    if (has_form && parse_field(row, text, field))
        return row->type == SETTING_LIST ? list_append(field, text, error) : TENON_OK;

    char allowed[ROW_TEXT_SIZE];
    row_describe(row, allowed);
    tenon_error_format(error, "%s takes %s, not \"%.200s\"", row->name, allowed, text);
    spelling search = {.typed = text};
    for (const setting_choice *choice = row->choices; choice && choice->name; choice++)
        spelling_offer(&search, choice->name);
    spelling_suggest(&search, error);
    return TENON_ERROR_SETTING;
}

/* ---- Printing ---- */

static const char *choice_name(const setting_row *row, int value)
{
    for (const setting_choice *choice = row->choices; choice->name; choice++)
        if (choice->value == value)
            return choice->name;
    return NULL;
}

static void describe_range(const setting_row *row, const char *kind, char text[ROW_TEXT_SIZE])
{
    char lowest[VALUE_NUMBER_BYTES], highest[VALUE_NUMBER_BYTES];
    value_write_number(row->minimum, lowest);
    value_write_number(row->maximum, highest);
    text_append(text, ROW_TEXT_SIZE, "%s", kind);
    if (row->maximum != 0)
        text_append(text, ROW_TEXT_SIZE, " from %s to %s", lowest, highest);
    else if (row->type != SETTING_BYTES && row->minimum > (double)INT64_MIN)
        text_append(text, ROW_TEXT_SIZE, " from %s up", lowest);
    if (row->has_auto)
        text_append(text, ROW_TEXT_SIZE, ", or auto");
}

void row_describe(const setting_row *row, char text[ROW_TEXT_SIZE])
{
    text[0] = '\0';
    switch (row->type) {
    case SETTING_BOOLEAN:
        text_append(text, ROW_TEXT_SIZE, "true or false");
        break;
    case SETTING_COUNT:
    case SETTING_INTEGER:
        describe_range(row, "a whole number", text);
        break;
    case SETTING_BYTES:
        describe_range(row, "a size such as 512MiB or 4GiB", text);
        break;
    case SETTING_NUMBER:
        describe_range(row, "a number", text);
        break;
    case SETTING_CHOICE:
        for (const setting_choice *choice = row->choices; choice->name; choice++)
            text_append_item(text, ROW_TEXT_SIZE, choice->name, !choice[1].name);
        break;
    case SETTING_TEXT:
    case SETTING_LIST:
        text_append(text, ROW_TEXT_SIZE, "%s", row->form ? row->form : "text");
        break;
    }
}

static const char *format_quantity(const setting_row *row, uint64_t value,
                                   char buffer[ROW_TEXT_SIZE])
{
    snprintf(buffer, ROW_TEXT_SIZE, "%" PRIu64, value);
    return row->has_auto && value == 0 ? "auto" : buffer;
}

const char *row_format(const setting_row *row, const void *values, char buffer[ROW_TEXT_SIZE])
{
    const void *field = (const char *)values + row->offset;
    switch (row->type) {
    case SETTING_BOOLEAN:
        return *(const bool *)field ? "true" : "false";
    case SETTING_COUNT:
        return format_quantity(row, *(const uint32_t *)field, buffer);
    case SETTING_BYTES:
        return format_quantity(row, *(const uint64_t *)field, buffer);
    case SETTING_INTEGER:
        snprintf(buffer, ROW_TEXT_SIZE, "%" PRId64, *(const int64_t *)field);
        return *(const int64_t *)field == SETTING_NO_INTEGER ? NULL : buffer;
    case SETTING_NUMBER:
        value_write_number(*(const double *)field, buffer);
        return isnan(*(const double *)field) ? NULL : buffer;
    case SETTING_CHOICE:
        return choice_name(row, *(const int *)field);
    case SETTING_TEXT:
        return *(const char *const *)field;
    case SETTING_LIST:
        break;
    }
    return NULL;
}
