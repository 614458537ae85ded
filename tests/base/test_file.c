#include "base/file.h"

#include "testing.h"

#include <unistd.h>

static void maps_a_file_through_a_link(void **state)
{
    const test_path link = path_in(*state, "link");
    assert_int_equal(symlink(write_file(*state, "blob", "content").text, link.text), 0);
    assert_true(path_is_file(link.text) && !path_is_folder(link.text));
    assert_true(path_is_folder(*state) && !path_is_file(*state));

    mapped_file file;
    ASSERT_OK(file_map(link.text, &file, &error));
    assert_int_equal(file.size, 7);
    assert_memory_equal(file.bytes, "content", 7);
    file_unmap(&file);
    assert_null(file.bytes);

    ASSERT_OK(file_map(write_file(*state, "empty", "").text, &file, &error));
    assert_int_equal(file.size, 0);
    file_unmap(&file);
}

static void names_what_it_cannot_map(void **state)
{
    mapped_file file;
    const test_path fifo = path_in(*state, "pipe");
    const test_path pointer =
        write_file(*state, "weights", "version https://git-lfs.github.com/spec/v1\n");
    assert_int_equal(mkfifo(fifo.text, 0600), 0);
    ASSERT_FAILS(file_map(path_in(*state, "absent").text, &file, &error), TENON_ERROR_IO,
                 "absent: No such file");
    ASSERT_FAILS(file_map(*state, &file, &error), TENON_ERROR_IO, "not a regular file");
    ASSERT_FAILS(file_map(fifo.text, &file, &error), TENON_ERROR_IO, "not a regular file");
    ASSERT_FAILS(file_map(pointer.text, &file, &error), TENON_ERROR_INVALID, "git lfs pull");
    assert_null(file.bytes);
}

static void a_path_is_never_cut_short(void **state)
{
    (void)state;
    char folder[PATH_MAX] = "", path[PATH_MAX];
    memset(folder, 'x', PATH_MAX - sizeof "/a");
    ASSERT_OK(path_join(path, folder, "a", &error));
    assert_int_equal(strlen(path), PATH_MAX - 1);
    ASSERT_FAILS(path_join(path, folder, "ab", &error), TENON_ERROR_INVALID, "ab is longer");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST_IN_FOLDER(maps_a_file_through_a_link),
        TEST_IN_FOLDER(names_what_it_cannot_map),
        cmocka_unit_test(a_path_is_never_cut_short),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
