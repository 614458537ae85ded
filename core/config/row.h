/* One row of a table of settings or flags, and the reading of its values from text. */
#ifndef TENON_CONFIG_ROW_H
#define TENON_CONFIG_ROW_H

#include "base/error.h"

/* Each type names the C type of its field, and what the field holds if nothing sets it. */
typedef enum setting_type {
    SETTING_BOOLEAN, /* bool; false */
    SETTING_COUNT,   /* uint32_t; 0. Takes 8k (8,000) and 8K (8,192) */
    SETTING_BYTES,   /* uint64_t; 0. Takes 4g (powers of 1,000) and 4G or 4GiB (of 1,024) */
    SETTING_INTEGER, /* int64_t; SETTING_NO_INTEGER */
    SETTING_NUMBER,  /* double; NAN */
    SETTING_CHOICE,  /* an enum; 0 */
    SETTING_TEXT,    /* const char *; NULL */
    SETTING_LIST,    /* text_list, one item each time the flag is given; commands' flags only */
} setting_type;

#define SETTING_NO_INTEGER INT64_MIN

/* Bits, so that a command can name several. */
typedef enum setting_section {
    SECTION_NONE = 0, /* a command's own flag */
    SECTION_ENGINE = 1 << 0,
    SECTION_BACKEND = 1 << 1,
    SECTION_LOG = 1 << 2,
    SECTION_SERVER = 1 << 3,
} setting_section;

typedef struct text_list {
    const char **items;
    size_t count;
} text_list;

typedef struct setting_choice {
    const char *name;
    int value; /* a later name for the same value is an alias */
} setting_choice;

typedef struct setting_row {
    const char *name; /* with underscores; the flag has hyphens */
    setting_section section;
    setting_type type;
    size_t offset;                 /* of the field, in the table's struct */
    const char *default_value;     /* as a user would write it; or NULL */
    double minimum, maximum;       /* inclusive; a maximum of 0 means the type's own */
    bool has_auto;                 /* a count or bytes also takes "auto", stored as 0 */
    bool is_shared;                /* needed before a plugin is known, so not in [engine:PLUGIN] */
    bool is_secret;                /* never printed */
    bool takes_many;               /* text between commas, which a flag also takes as words */
    bool is_path;                  /* a setting's text may start with "~" */
    char path_separator;           /* and so may each item after this, unless it is 0 */
    const setting_choice *choices; /* ends with a NULL name */
    const char *pattern,
        *form;               /* text may have to match a POSIX regex, which `form` puts in words */
    const char *placeholder; /* for text in --help, such as "FILE" */
    const char *help;        /* whole sentences */
} setting_row;

typedef struct setting_table {
    const setting_row *rows;
    size_t count;
} setting_table;

#define ROW_TEXT_SIZE 512

/* NULL if there is no such row. Hyphens count as underscores, and case is ignored. */
const setting_row *table_find(setting_table table, const char *name);
tenon_status table_set_defaults(setting_table table, void *values, tenon_error *error);
/* Frees the arrays of the table's lists. */
void table_free_lists(setting_table table, void *values);

/* Stores `text` in the row's field of `values`, which borrows it. The error says what is allowed,
 * and leaves it to the caller to name the place. */
tenon_status row_parse(const setting_row *row, const char *text, void *values, tenon_error *error);
/* What the row allows, such as "a whole number from 1 to 256, or auto". */
void row_describe(const setting_row *row, char text[ROW_TEXT_SIZE]);
/* The value as row_parse would read it, in `buffer` or in place; NULL if it is unset. */
const char *row_format(const setting_row *row, const void *values, char buffer[ROW_TEXT_SIZE]);

#endif
