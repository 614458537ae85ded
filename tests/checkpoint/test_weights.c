/* The safetensors reader, and the weights that a checkpoint lends. */
#include "../base/testing.h"
#include "base/dtype.h"
#include "base/random.h"
#include "checkpoint/checkpoint.h"
#include "checkpoint/safetensors.h"

#include <math.h>
#include <unistd.h>

#define FILE_NAME "model.safetensors"
#define PAIR "'a':{'dtype':'F16','shape':[2],'data_offsets':[0,4]}"

static const char good_header[] =
    "{'__metadata__':{'format':'pt'},"
    "'scalar':{'dtype':'I64','shape':[],'data_offsets':[12,20]},"
    "'empty':{'dtype':'F32','shape':[0,5],'data_offsets':[12,12]},"
    "'matrix':{'dtype':'BF16','shape':[2,3],'data_offsets':[0,12]}}  ";

/* The caller frees it. Data byte i holds i. */
static uint8_t *make_file(const char *header, size_t data_bytes, size_t *size)
{
    const uint64_t length = strlen(header);
    *size = sizeof length + length + data_bytes;
    uint8_t *bytes = test_malloc(*size + 1);
    memcpy(bytes, &length, sizeof length);
    memcpy(bytes + sizeof length, header, length + 1);
    requote((char *)bytes + sizeof length);
    for (size_t i = 0; i < data_bytes; i++)
        bytes[sizeof length + length + i] = (uint8_t)i;
    return bytes;
}

static tenon_status open_bytes(const char *folder, const void *bytes, size_t size,
                               safetensors_file *file, tenon_error *error)
{
    char path[PATH_MAX];
    write_bytes(folder, FILE_NAME, bytes, size);
    assert_int_equal(path_join(path, folder, FILE_NAME, error), TENON_OK);
    return safetensors_open(path, file, error);
}

static void scalars_empty_tensors_and_padding_are_read(void **state)
{
    size_t size;
    safetensors_file file;
    tenon_error error;
    uint8_t *bytes = make_file(good_header, 20, &size);
    assert_int_equal(open_bytes(*state, bytes, size, &file, &error), TENON_OK);
    assert_int_equal(file.tensor_count, 3);

    const tensor *matrix = &file.tensors[0], *scalar = &file.tensors[2];
    assert_string_equal(matrix->name, "matrix");
    assert_int_equal(matrix->dtype, TENON_DTYPE_BFLOAT16);
    assert_true(matrix->rank == 2 && matrix->shape[0] == 2 && matrix->shape[1] == 3);
    assert_string_equal(scalar->type_name, "I64");
    assert_true(scalar->rank == 0 && scalar->bytes == 8 && scalar->data[0] == 12);
    safetensors_close(&file);
    test_free(bytes);
}

static void bad_headers_are_named(void **state)
{
    static const char *const cases[][2] = {
        {"<!DOCTYPE html>", "not in the safetensors format"},
        {"{'a':", "its header"},
        {"{'a':3}", "tensor a: its dtype"},
        {"{'a':{'dtype':'Q4','shape':[2],'data_offsets':[0,8]}}", "\"Q4\" is unknown"},
        {"{'a':{'dtype':'F32','shape':[-2],'data_offsets':[0,8]}}", "its shape is not"},
        {"{'a':{'dtype':'F32','shape':[1,1,1,1,1,1,1,1,2],'data_offsets':[0,8]}}", "up to 8"},
        {"{'a':{'dtype':'F32','shape':[4611686018427387906],'data_offsets':[0,8]}}", "impossibly"},
        {"{'a':{'dtype':'F32','shape':[2],'data_offsets':[8,0]}}", "not a start and an end"},
        {"{'a':{'dtype':'F32','shape':[2],'data_offsets':[0]}}", "not a start and an end"},
        {"{'a':{'dtype':'F32','shape':[3],'data_offsets':[0,8]}}", "needs 12 bytes"},
        {"{'a':{'dtype':'F32','shape':[3],'data_offsets':[0,12]}}", "4 bytes past the end"},
        {"{" PAIR ",'b':{'dtype':'F16','shape':[3],'data_offsets':[2,8]}}", "b overlaps"},
        {"{" PAIR ",'b':{'dtype':'F16','shape':[1],'data_offsets':[6,8]}}", "b follows a gap"},
        {"{" PAIR "}", "bytes after the last tensor"},
    };
    for (size_t i = 0; i < ARRAY_LENGTH(cases); i++) {
        size_t size;
        safetensors_file file;
        tenon_error error;
        uint8_t *bytes = make_file(cases[i][0], 8, &size);
        assert_int_equal(open_bytes(*state, bytes, size, &file, &error), TENON_ERROR_INVALID);
        ASSERT_MENTIONS(error.message, FILE_NAME);
        ASSERT_MENTIONS(error.message, cases[i][1]);
        ASSERT_MENTIONS(error.message, "download or export the file again");
        test_free(bytes);
    }
}

static void a_file_cut_anywhere_is_refused(void **state)
{
    size_t size;
    uint8_t *bytes = make_file(good_header, 20, &size);
    for (size_t kept = 0; kept < size; kept++) {
        safetensors_file file;
        tenon_error error;
        assert_int_equal(open_bytes(*state, bytes, kept, &file, &error), TENON_ERROR_INVALID);
    }
    test_free(bytes);
}

static void a_damaged_file_never_yields_data_outside_itself(void **state)
{
    static const char likely[] = "0123456789-,[]{}\"e. ";
    random_stream random = {.seed = 7};
    uint32_t accepted = 0;
    for (int round = 0; round < 1000; round++) {
        size_t size;
        safetensors_file file;
        tenon_error error;
        uint8_t *bytes = make_file(good_header, 20, &size);
        bytes[random_below(&random, (uint32_t)size)] =
            (uint8_t)likely[random_below(&random, sizeof likely)];
        accepted += open_bytes(*state, bytes, size, &file, &error) == TENON_OK;
        for (size_t i = 0; i < file.tensor_count; i++) {
            assert_true(file.tensors[i].data >= file.mapping.bytes + size - 20);
            assert_true(file.tensors[i].data + file.tensors[i].bytes <= file.mapping.bytes + size);
        }
        safetensors_close(&file);
        test_free(bytes);
    }
    assert_in_range(accepted, 1, 999);
}

static long resident_bytes(void)
{
    char line[128] = "";
    FILE *file = fopen("/proc/self/statm", "r");
    assert_non_null(fgets(line, sizeof line, file));
    fclose(file);
    return strtol(line + strcspn(line, " "), NULL, 10) * sysconf(_SC_PAGESIZE);
}

static void releasing_a_weight_gives_its_pages_back(void **state)
{
    const checkpoint_module module = {.name = "m", .rows = 4096, .columns = 4096};
    size_t size;
    uint8_t *bytes =
        make_file("{'m.weight':{'dtype':'F16','shape':[4096,4096],'data_offsets':[0,33554432]}}",
                  32 << 20, &size);
    write_bytes(*state, FILE_NAME, bytes, size);

    checkpoint *source = NULL;
    host_part part;
    tenon_error error;
    assert_int_equal(checkpoint_open(*state, LOAD_FORMAT_AUTO, &(model_config){0}, &source, &error),
                     TENON_OK);
    assert_int_equal(checkpoint_read(source, &module, &part, &error), TENON_OK);
    assert_int_equal(memcmp(part.part.data, bytes + size - (32 << 20), 32 << 20), 0);
    const long before = resident_bytes();
    host_part_release(&part);
    assert_true(before - resident_bytes() > 16 << 20);
    checkpoint_close(source);
    test_free(bytes);
}

static void dummy_weights_look_trained_and_differ(void **state)
{
    (void)state;
    const model_config config = {.vocab_size = 5000, .hidden_size = 512, .ffn_size = 64};
    const checkpoint_module matrix = {.rows = 5000, .columns = 512};
    const checkpoint_module norm = {.rows = 1, .columns = 512, .kind = MODULE_NORM};
    checkpoint *source = NULL;
    host_part first, second, ones;
    tenon_error error;
    assert_int_equal(checkpoint_open_dummy(&config, TENON_DTYPE_FLOAT16, &source, &error),
                     TENON_OK);
    assert_int_equal(checkpoint_read(source, &matrix, &first, &error), TENON_OK);
    assert_int_equal(checkpoint_read(source, &matrix, &second, &error), TENON_OK);
    assert_int_equal(checkpoint_read(source, &norm, &ones, &error), TENON_OK);

    const size_t count = (size_t)matrix.rows * matrix.columns;
    double sum = 0, squares = 0, products = 0;
    for (size_t i = 0; i < count; i++) {
        const double value = dtype_load(first.part.dtype, first.part.data, i);
        sum += value;
        squares += value * value;
        products += value * dtype_load(second.part.dtype, second.part.data, i);
    }
    assert_true(fabs(sum / (double)count) < 1e-4);
    assert_true(fabs(sqrt(squares / (double)count) - 0.02) < 1e-4);
    assert_true(fabs(products / squares) < 0.01);
    assert_true(dtype_load(ones.part.dtype, ones.part.data, norm.columns - 1) == 1);
    checkpoint_close(source);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST_IN_FOLDER(scalars_empty_tensors_and_padding_are_read),
        TEST_IN_FOLDER(bad_headers_are_named),
        TEST_IN_FOLDER(a_file_cut_anywhere_is_refused),
        TEST_IN_FOLDER(a_damaged_file_never_yields_data_outside_itself),
        TEST_IN_FOLDER(releasing_a_weight_gives_its_pages_back),
        cmocka_unit_test(dummy_weights_look_trained_and_differ),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
