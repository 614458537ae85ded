#include "checkpoint/hub.h"

#include "../base/testing.h"

#define COMMIT "0123456789abcdef0123456789abcdef01234567"

static hub_model named(const char *name, const char *revision)
{
    return (hub_model){.name = name, .revision = revision};
}

static void use_only(const char *variable, const char *value)
{
    static const char *const variables[] = {"HF_HUB_CACHE", "HUGGINGFACE_HUB_CACHE", "HF_HOME",
                                            "XDG_CACHE_HOME", "HOME"};
    for (size_t i = 0; i < ARRAY_LENGTH(variables); i++)
        unsetenv(variables[i]);
    setenv(variable, value, 1);
}

static void each_variable_beats_those_before_it(void **state)
{
    (void)state;
    static const char *const steps[][3] = {
        {"HOME", "/user", "/user/.cache/huggingface/hub/models--a--b"},
        {"XDG_CACHE_HOME", "/xdg", "/xdg/huggingface/hub/models--a--b"},
        {"HF_HOME", "~/hf", "/user/hf/hub/models--a--b"},
        {"HF_HUB_CACHE", "", "/user/hf/hub/models--a--b"},
        {"HUGGINGFACE_HUB_CACHE", "/old", "/old/models--a--b"},
        {"HF_HUB_CACHE", "/new", "/new/models--a--b"},
    };
    char folder[PATH_MAX];
    use_only("HOME", "");
    ASSERT_FAILS(hub_repository_folder(named("a/b", NULL), folder, &error), TENON_ERROR_INVALID,
                 "set HF_HOME");
    for (size_t i = 0; i < ARRAY_LENGTH(steps); i++) {
        setenv(steps[i][0], steps[i][1], 1);
        ASSERT_OK(hub_repository_folder(named("a/b", NULL), folder, &error));
        assert_string_equal(folder, steps[i][2]);
    }
}

static void finds_a_snapshot_by_branch_or_commit(void **state)
{
    use_only("HF_HUB_CACHE", *state);
    write_file(*state, "models--org--name/snapshots/" COMMIT "/config.json", "{}");
    write_file(*state, "models--org--name/refs/main", COMMIT);
    write_file(*state, "models--org--name/refs/refs/pr/1", COMMIT "\n");
    static const char *const revisions[] = {NULL, "", "main", "refs/pr/1", COMMIT};
    for (size_t i = 0; i < ARRAY_LENGTH(revisions); i++) {
        char folder[PATH_MAX];
        ASSERT_OK(hub_resolve(named("org/name", revisions[i]), folder, &error));
        assert_string_equal(folder, path_in(*state, "models--org--name/snapshots/" COMMIT).text);
    }
}

static void says_how_to_get_what_is_missing(void **state)
{
    char folder[PATH_MAX];
    use_only("HF_HUB_CACHE", *state);
    write_file(*state, "models--org--name/refs/v2", COMMIT);
    write_file(*state, "models--org--name/refs/cut", "0123");
    ASSERT_FAILS(hub_resolve(named("org/name", NULL), folder, &error), TENON_ERROR_IO,
                 "`tenon pull org/name`");
    ASSERT_FAILS(hub_resolve(named("org/name", "v2"), folder, &error), TENON_ERROR_IO,
                 "`tenon pull org/name --revision v2`");
    ASSERT_FAILS(hub_resolve(named("org/name", "cut"), folder, &error), TENON_ERROR_IO,
                 "tenon pull");
    ASSERT_FAILS(hub_resolve(named("org/name", "../v2"), folder, &error), TENON_ERROR_INVALID,
                 "not a revision");
    static const char *const not_names[] = {"", "/no/such", "a/b/c", "./absent", "a--b/c", "a/"};
    for (size_t i = 0; i < ARRAY_LENGTH(not_names); i++)
        ASSERT_FAILS(hub_resolve(named(not_names[i], NULL), folder, &error), TENON_ERROR_IO,
                     "there is no folder");
}

static void a_folder_stands_for_itself(void **state)
{
    char folder[PATH_MAX];
    ASSERT_OK(hub_resolve(named(*state, NULL), folder, &error));
    assert_string_equal(folder, *state);
    ASSERT_FAILS(hub_resolve(named(*state, "v2"), folder, &error), TENON_ERROR_INVALID,
                 "no revisions");
    ASSERT_FAILS(
        hub_resolve(named(write_file(*state, "config.json", "{}").text, NULL), folder, &error),
        TENON_ERROR_INVALID, "give the folder");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_variable_beats_those_before_it),
        TEST_IN_FOLDER(finds_a_snapshot_by_branch_or_commit),
        TEST_IN_FOLDER(says_how_to_get_what_is_missing),
        TEST_IN_FOLDER(a_folder_stands_for_itself),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
