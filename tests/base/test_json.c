#include "base/json.h"

#include "testing.h"

static json_object *parse(const char *text)
{
    json_object *root;
    ASSERT_OK(json_parse(text, strlen(text), &root, &error));
    return root;
}

static void reads_members_and_keeps_defaults(void **state)
{
    (void)state;
    json_object *root = parse("{\"flag\": true, \"count\": 4096.0, \"rate\": 1e-5, \"name\": "
                              "\"\\u00e9\", \"none\": null}");
    bool flag = false;
    uint32_t count = 0;
    double rate = 0;
    const char *name = "";
    ASSERT_OK(json_read_bool(root, "flag", &flag, &error));
    ASSERT_OK(json_read_uint32(root, "count", &count, &error));
    ASSERT_OK(json_read_number(root, "rate", &rate, &error));
    ASSERT_OK(json_read_string(root, "name", &name, &error));
    ASSERT_OK(json_read_uint32(root, "none", &count, &error));
    ASSERT_OK(json_read_number(root, "absent", &rate, &error));
    assert_true(flag && count == 4096 && rate == 1e-5);
    assert_string_equal(name, "é");
    assert_null(json_member(json_member(root, "flag"), "inner"));
    assert_null(json_member(NULL, "inner"));
    json_object_put(root);
}

/* Real model files hold the last three, in members that nobody reads. */
static void refuses_a_wrong_value_only_when_it_is_read(void **state)
{
    (void)state;
    json_object *root =
        parse("{\"a\": -1, \"b\": 1.5, \"c\": 4294967296, \"d\": \"7\", \"e\": true,"
              "\"f\": 1000000000000000019884624838656, \"g\": NaN, \"h\": Infinity}");
    uint32_t count = 3;
    for (char key[] = "a"; key[0] <= 'h'; key[0]++)
        ASSERT_FAILS(json_read_uint32(root, key, &count, &error), TENON_ERROR_INVALID,
                     "must be a whole number");
    assert_int_equal(count, 3);
    bool flag;
    double number;
    const char *text;
    ASSERT_FAILS(json_read_bool(root, "d", &flag, &error), TENON_ERROR_INVALID,
                 "\"d\" must be true or false, not \"7\"");
    ASSERT_FAILS(json_read_number(root, "g", &number, &error), TENON_ERROR_INVALID, "finite");
    ASSERT_FAILS(json_read_string(root, "a", &text, &error), TENON_ERROR_INVALID, "a string");
    json_object_put(root);
}

static void an_integer_beyond_64_bits_keeps_its_size_and_digits(void **state)
{
    (void)state;
    static const struct {
        const char *text;
        json_type type;
    } numbers[] = {
        {"18446744073709551615", json_type_int},
        {"18446744073709551616", json_type_double},
        {"-9223372036854775808", json_type_int},
        {"-9223372036854775809", json_type_double},
        {"1000000000000000019884624838656", json_type_double},
        {"1000000000000000019884624838656e-5", json_type_double},
        {"0.1000000000000000019884624838656", json_type_double},
    };
    for (size_t i = 0; i < ARRAY_LENGTH(numbers); i++) {
        char text[256];
        const char *number = numbers[i].text;
        (void)snprintf(text, sizeof text,
                       "{\"a\":%s,\"b\":\"\\\" %s \\ud876\\udc00\\\\\",\"c\":[true,%s]}", number,
                       number, number);
        json_object *root = parse(text);
        json_object *const found[] = {json_member(root, "a"),
                                      json_object_array_get_idx(json_member(root, "c"), 1)};
        for (size_t j = 0; j < ARRAY_LENGTH(found); j++) {
            assert_int_equal(json_object_get_type(found[j]), numbers[i].type);
            assert_true(json_object_get_double(found[j]) == strtod(number, NULL));
            assert_string_equal(json_object_to_json_string(found[j]), number);
        }
        (void)snprintf(text, sizeof text, "\" %s \U0002D800\\", number);
        assert_string_equal(json_object_get_string(json_member(root, "b")), text);
        json_object_put(root);
    }
}

static void names_the_file_and_line_of_a_fault(void **state)
{
    char deep[201] = "";
    memset(deep, '[', sizeof deep - 1);
    const char *const cases[][2] = {
        {"", "a.json: the JSON is empty"}, {"{\n\"a\": 1,\n\"b\" 2}", "a.json: line 3"},
        {"{\"a\": [1, ", "cut off"},       {"{} {}", "line 1"},
        {"[1]", "must be an object"},      {deep, "too deep"},
    };
    for (size_t i = 0; i < ARRAY_LENGTH(cases); i++) {
        json_object *root;
        ASSERT_FAILS(json_load(write_file(*state, "a.json", cases[i][0]).text, &root, &error),
                     TENON_ERROR_INVALID, cases[i][1]);
        assert_null(root);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(reads_members_and_keeps_defaults),
        cmocka_unit_test(refuses_a_wrong_value_only_when_it_is_read),
        cmocka_unit_test(an_integer_beyond_64_bits_keeps_its_size_and_digits),
        TEST_IN_FOLDER(names_the_file_and_line_of_a_fault),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
