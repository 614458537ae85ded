/* A cmocka fixture: an empty folder, whose path is the test's state. */
#ifndef TENON_TESTS_CHECKPOINT_FOLDER_H
#define TENON_TESTS_CHECKPOINT_FOLDER_H

#include "base/file.h"

#include <ftw.h>
#include <setjmp.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

#define FOLDER_TEST(test) cmocka_unit_test_setup_teardown(test, folder_create, folder_remove)

static inline int folder_create(void **state)
{
    const char *parent = getenv("TMPDIR");
    char *path = NULL;
    if (asprintf(&path, "%s/tenon-test-XXXXXX", parent ? parent : "/tmp") < 0)
        return -1;
    *state = path;
    return mkdtemp(path) ? 0 : -1;
}

static inline int folder_remove_entry(const char *path, const struct stat *status, int kind,
                                      struct FTW *place)
{
    (void)status, (void)kind, (void)place;
    return remove(path);
}

static inline int folder_remove(void **state)
{
    const int result = nftw(*state, folder_remove_entry, 4, FTW_DEPTH | FTW_PHYS);
    free(*state);
    return result;
}

static inline void folder_write(const char *folder, const char *name, const void *bytes,
                                size_t size)
{
    char path[PATH_MAX];
    tenon_error error;
    assert_int_equal(path_join(path, folder, name, &error), TENON_OK);
    FILE *file = fopen(path, "wb");
    assert_non_null(file);
    assert_int_equal(fwrite(bytes, 1, size, file), size);
    assert_int_equal(fclose(file), 0);
}

/* Turns ' into ", which keeps JSON readable inside C strings. */
static inline size_t requote(char *text)
{
    for (char *quote = text; (quote = strchr(quote, '\''));)
        *quote = '"';
    return strlen(text);
}

static inline void assert_mentions(const tenon_error *error, const char *phrase)
{
    if (!strstr(error->message, phrase))
        fail_msg("expected \"%s\" in: %s", phrase, error->message);
}

#endif
