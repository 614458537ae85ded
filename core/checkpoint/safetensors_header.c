#include "checkpoint/safetensors_header.h"

#include <json_tokener.h>
#include <sys/param.h>

enum {
    DATA_ALIGNMENT = 8,
};

tenon_status safetensors_header_create(safetensors_header *self, tenon_error *error)
{
    /* transformers 4 refuses a file that does not name its framework. */
    *self = (safetensors_header){
        .entries = json_tokener_parse("{\"__metadata__\": {\"format\": \"pt\"}}"),
    };
    return self->entries ? TENON_OK : FAIL_NO_MEMORY(error, "the list of tensors");
}

void safetensors_header_destroy(safetensors_header *self)
{
    json_object_put(self->entries);
    *self = (safetensors_header){0};
}

static json_object *list_of(const uint64_t *numbers, uint32_t count)
{
    json_object *list = json_object_new_array();
    for (uint32_t i = 0; list && i < count; i++)
        json_object_array_add(list, json_object_new_uint64(numbers[i]));
    return list;
}

tenon_status safetensors_header_add(safetensors_header *self, const tensor *added,
                                    tenon_error *error)
{
    json_object *entry = json_object_new_object();
    if (!entry || json_object_object_add(self->entries, added->name, entry) != 0) {
        json_object_put(entry);
        return FAIL_NO_MEMORY(error, "the list of tensors");
    }
    const uint64_t offsets[] = {self->data_bytes, self->data_bytes + added->bytes};
    json_object_object_add(entry, "dtype", json_object_new_string(added->type_name));
    json_object_object_add(entry, "shape", list_of(added->shape, added->rank));
    json_object_object_add(entry, "data_offsets", list_of(offsets, ARRAY_LENGTH(offsets)));
    self->data_bytes += added->bytes;
    return TENON_OK;
}

tenon_status safetensors_header_write(const safetensors_header *self, FILE *stream,
                                      tenon_error *error)
{
    size_t length = 0;
    const char *text =
        json_object_to_json_string_length(self->entries, JSON_C_TO_STRING_PLAIN, &length);
    if (!text)
        return FAIL_NO_MEMORY(error, "the list of tensors");
    const uint64_t padded = roundup(length, (size_t)DATA_ALIGNMENT);
    fwrite(&padded, sizeof padded, 1, stream);
    fprintf(stream, "%-*s", (int)padded, text);
    return TENON_OK;
}
