#include "checkpoint/safetensors.h"

#include <inttypes.h>
#include <json_object_iterator.h>
#include <stdlib.h>
#include <string.h>

enum {
    MAX_HEADER_BYTES = 100 * 1000 * 1000, /* the format's own limit */
};

/* Whether `list` holds at most `capacity` whole numbers, none of them negative. */
static bool read_numbers(const json_object *list, uint64_t *numbers, uint32_t capacity,
                         uint32_t *count)
{
    if (!json_object_is_type(list, json_type_array) || json_object_array_length(list) > capacity)
        return false;
    *count = (uint32_t)json_object_array_length(list);
    for (uint32_t i = 0; i < *count; i++) {
        const json_object *entry = json_object_array_get_idx(list, i);
        if (!json_object_is_type(entry, json_type_int) || json_object_get_int64(entry) < 0)
            return false;
        numbers[i] = (uint64_t)json_object_get_int64(entry);
    }
    return true;
}

static tenon_status read_type_and_shape(const json_object *entry, tensor *self, tenon_error *error)
{
    self->type_name = "";
    TENON_TRY(json_read_string(entry, "dtype", &self->type_name, error));
    const tensor_type *type = tensor_type_find(self->type_name);
    if (!type)
        return TENON_FAIL(error, TENON_ERROR_INVALID, "its dtype \"%.20s\" is unknown",
                          self->type_name);
    if (!read_numbers(json_member(entry, "shape"), self->shape, TENSOR_MAX_RANK, &self->rank))
        return TENON_FAIL(error, TENON_ERROR_INVALID, "its shape is not a list of up to %d sizes",
                          TENSOR_MAX_RANK);
    return tensor_take_type(self, type, error);
}

static tenon_status read_tensor(const json_object *entry, const uint8_t *data, uint64_t data_bytes,
                                tensor *self, tenon_error *error)
{
    uint64_t offsets[2];
    uint32_t count = 0;
    TENON_TRY(read_type_and_shape(entry, self, error));
    if (!read_numbers(json_member(entry, "data_offsets"), offsets, 2, &count) || count != 2 ||
        offsets[0] > offsets[1])
        return TENON_FAIL(error, TENON_ERROR_INVALID,
                          "its data_offsets are not a start and an end");
    if (offsets[1] - offsets[0] != self->bytes)
        return TENON_FAIL(error, TENON_ERROR_INVALID,
                          "its shape needs %" PRIu64 " bytes, but its data_offsets span %" PRIu64,
                          self->bytes, offsets[1] - offsets[0]);
    if (offsets[1] > data_bytes)
        return TENON_FAIL(error, TENON_ERROR_INVALID,
                          "it ends %" PRIu64 " bytes past the end of the file, which is cut off",
                          offsets[1] - data_bytes);
    self->data = data + offsets[0];
    return TENON_OK;
}

static int compare_places(const void *left, const void *right)
{
    const tensor *a = left, *b = right;
    if (a->data != b->data)
        return a->data < b->data ? -1 : 1;
    return (a->bytes > b->bytes) - (a->bytes < b->bytes);
}

/* The format has each byte belong to exactly one tensor. */
static tenon_status check_coverage(safetensors_file *file, const uint8_t *data, tenon_error *error)
{
    qsort(file->tensors, file->tensor_count, sizeof(tensor), compare_places);
    for (size_t i = 0; i < file->tensor_count; i++) {
        const tensor *next = &file->tensors[i];
        if (next->data != data)
            return TENON_FAIL(error, TENON_ERROR_INVALID, "tensor %.200s %s", next->name,
                              next->data < data ? "overlaps another" : "follows a gap");
        data += next->bytes;
    }
    if (data != file->mapping.bytes + file->mapping.size)
        return TENON_FAIL(error, TENON_ERROR_INVALID, "there are bytes after the last tensor");
    return TENON_OK;
}

static tenon_status read_tensors(safetensors_file *file, size_t data_start, tenon_error *error)
{
    const uint8_t *data = file->mapping.bytes + data_start;
    file->tensors = calloc((size_t)json_object_object_length(file->header) + 1, sizeof(tensor));
    if (!file->tensors)
        return FAIL_NO_MEMORY(error, "the list of tensors");

    const struct json_object_iterator end = json_object_iter_end(file->header);
    for (struct json_object_iterator entry = json_object_iter_begin(file->header);
         !json_object_iter_equal(&entry, &end); json_object_iter_next(&entry)) {
        const char *name = json_object_iter_peek_name(&entry);
        if (strcmp(name, "__metadata__") == 0)
            continue;
        tensor *next = &file->tensors[file->tensor_count++];
        next->name = name;
        const tenon_status status = read_tensor(json_object_iter_peek_value(&entry), data,
                                                file->mapping.size - data_start, next, error);
        if (status != TENON_OK) {
            error_prefix(error, "tensor %.200s", name);
            return status;
        }
    }
    return check_coverage(file, data, error);
}

static tenon_status read_header(safetensors_file *file, tenon_error *error)
{
    uint64_t length;
    if (file->mapping.size <= sizeof length)
        return TENON_FAIL(error, TENON_ERROR_INVALID, "it has only %zu bytes", file->mapping.size);
    memcpy(&length, file->mapping.bytes, sizeof length);
    const char *text = (const char *)file->mapping.bytes + sizeof length;
    if (length > MAX_HEADER_BYTES || text[0] != '{')
        return TENON_FAIL(error, TENON_ERROR_INVALID, "it is not in the safetensors format");
    if (length > file->mapping.size - sizeof length)
        return TENON_FAIL(error, TENON_ERROR_INVALID, "it is cut off inside its header");

    const tenon_status status = json_parse(text, length, &file->header, error);
    if (status != TENON_OK) {
        error_prefix(error, "its header");
        return status;
    }
    return read_tensors(file, sizeof length + length, error);
}

tenon_status safetensors_open(const char *path, safetensors_file *file, tenon_error *error)
{
    *file = (safetensors_file){0};
    TENON_TRY(file_map(path, &file->mapping, error));
    tenon_error cause;
    const tenon_status status = read_header(file, &cause);
    if (status == TENON_OK)
        return TENON_OK;
    safetensors_close(file);
    return TENON_FAIL(error, status, "%s: %s%s", path, cause.message,
                      status == TENON_ERROR_INVALID ? "; download or export the file again" : "");
}

void safetensors_close(safetensors_file *file)
{
    free(file->tensors);
    json_object_put(file->header);
    file_unmap(&file->mapping);
    *file = (safetensors_file){0};
}
