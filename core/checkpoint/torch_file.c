/* A pickle describes each tensor as a strided view of a storage, which lies outside the pickle. */
#include "checkpoint/torch_file.h"

#include "checkpoint/zip.h"

#include <stdlib.h>
#include <string.h>

/* The arguments of _rebuild_tensor, and the items that identify a storage. */
enum {
    VIEW_STORAGE,
    VIEW_OFFSET,
    VIEW_SHAPE,
    VIEW_STRIDES,
    VIEW_DTYPE = 6
};
enum {
    STORAGE_CLASS = 1,
    STORAGE_KEY,
    STORAGE_VIEW = 5
};

static const uint8_t legacy_magic[] = {0x8A, 0x0A, 0x6C, 0xFC, 0x9C, 0x46,
                                       0xF9, 0x20, 0x6A, 0xA8, 0x50, 0x19};

/* Storage classes, and the dtypes that have none. */
static const char *const type_names[][2] = {
    {"FloatStorage", "F32"},  {"HalfStorage", "F16"},       {"BFloat16Storage", "BF16"},
    {"DoubleStorage", "F64"}, {"LongStorage", "I64"},       {"IntStorage", "I32"},
    {"ShortStorage", "I16"},  {"CharStorage", "I8"},        {"ByteStorage", "U8"},
    {"BoolStorage", "BOOL"},  {"float8_e4m3fn", "F8_E4M3"}, {"float8_e5m2", "F8_E5M2"},
};

/* In elements, apart from the storage's own size. */
typedef struct view {
    const char *storage_key;
    const tensor_type *type;
    uint64_t offset, strides[TENSOR_MAX_RANK];
    const uint8_t *storage;
    uint64_t storage_bytes;
} view;

static const char *text_at(const pickle_value *items, size_t index, pickle_kind kind)
{
    const pickle_value *item = pickle_item(items, index, kind);
    return item ? item->text : NULL;
}

static const char *callee_name(const pickle_value *value)
{
    return value && value->kind == PICKLE_CALL && value->callee->kind == PICKLE_GLOBAL
               ? value->callee->text
               : "";
}

/* Later versions of a function have a suffix, and more arguments after the same first ones. */
static bool is_call_of(const pickle_value *value, const char *name)
{
    return strncmp(callee_name(value), name, strlen(name)) == 0;
}

static bool read_count(const pickle_value *items, size_t index, uint64_t *count)
{
    const pickle_value *item = pickle_item(items, index, PICKLE_INTEGER);
    *count = item ? (uint64_t)item->integer : 0;
    return item && item->integer >= 0;
}

static bool read_layout(const pickle_value *arguments, tensor *self, view *place)
{
    const pickle_value *shape = pickle_item(arguments, VIEW_SHAPE, PICKLE_ITEMS);
    const pickle_value *strides = pickle_item(arguments, VIEW_STRIDES, PICKLE_ITEMS);
    bool is_valid = shape && shape->count <= TENSOR_MAX_RANK &&
                    read_count(arguments, VIEW_OFFSET, &place->offset);
    self->rank = is_valid ? (uint32_t)shape->count : 0;
    for (uint32_t axis = 0; axis < self->rank; axis++)
        is_valid &= read_count(shape, axis, &self->shape[axis]) &&
                    read_count(strides, axis, &place->strides[axis]);
    return is_valid;
}

static tenon_status describe(const pickle_value *value, tensor *self, view *place,
                             tenon_error *error)
{
    if (is_call_of(value, "_rebuild_parameter"))
        value = pickle_item(value->arguments, 0, PICKLE_CALL);
    if (!is_call_of(value, "_rebuild_tensor"))
        return TENON_FAIL(error, TENON_ERROR_INVALID, "it is no plain tensor%s%.60s",
                          *callee_name(value) ? ", but a call of " : "", callee_name(value));

    const pickle_value *storage = pickle_item(value->arguments, VIEW_STORAGE, PICKLE_PERSISTENT);
    const pickle_value *identity = storage ? storage->arguments : NULL;
    const char *type = text_at(value->arguments, VIEW_DTYPE, PICKLE_GLOBAL);
    type = type ? type : text_at(identity, STORAGE_CLASS, PICKLE_GLOBAL);
    place->storage_key = text_at(identity, STORAGE_KEY, PICKLE_TEXT);
    if (!type || !place->storage_key || pickle_item(identity, STORAGE_VIEW, PICKLE_ITEMS) ||
        !read_layout(value->arguments, self, place))
        return TENON_FAIL(error, TENON_ERROR_INVALID, "its description is damaged");
    for (size_t i = 0; i < ARRAY_LENGTH(type_names); i++)
        if (strcmp(type, type_names[i][0]) == 0)
            place->type = tensor_type_find(type_names[i][1]);
    if (!place->type)
        return TENON_FAIL(error, TENON_ERROR_INVALID, "its type %.40s is unknown", type);
    return tensor_take_type(self, place->type, error);
}

static tenon_status describe_all(torch_file *file, const pickle_value *root, view **views,
                                 tenon_error *error)
{
    if (root->kind != PICKLE_ITEMS && !is_call_of(root, "OrderedDict"))
        return TENON_FAIL(error, TENON_ERROR_INVALID, "it holds no dictionary of tensors");
    /* Python 2 passed an OrderedDict its items, as pairs. */
    const pickle_value *pairs = pickle_item(root->arguments, 0, PICKLE_ITEMS);
    const size_t count = pairs ? pairs->count : root->count / 2;
    file->tensors = calloc(count + 1, sizeof(tensor));
    *views = calloc(count + 1, sizeof(view));
    if (!file->tensors || !*views)
        return FAIL_NO_MEMORY(error, "the list of tensors");
    for (size_t i = 0; i < count; i++) {
        const pickle_value *items = pairs ? pairs->items[i] : root;
        const size_t first = pairs ? 0 : 2 * i;
        tensor *next = &file->tensors[i];
        next->name = text_at(items, first, PICKLE_TEXT);
        if (!next->name)
            return TENON_FAIL(error, TENON_ERROR_INVALID, "it holds no dictionary of tensors");
        const tenon_status status =
            describe(pickle_item(items, first + 1, PICKLE_CALL), next, &(*views)[i], error);
        if (status != TENON_OK) {
            error_prefix(error, "entry %.200s", next->name);
            return status;
        }
        file->tensor_count++;
    }
    return TENON_OK;
}

/* Everything lies in one folder, whose name varies. */
static const zip_member *find_member(const zip_member *members, size_t count, const char *folder,
                                     const char *name)
{
    char wanted[NAME_MAX + 1];
    const size_t length = (size_t)snprintf(wanted, sizeof wanted, "/%s%.200s", folder, name);
    for (const zip_member *member = members; member < members + count; member++) {
        const char *path = memchr(member->name, '/', member->name_length);
        if (path && path + length == member->name + member->name_length &&
            memcmp(path, wanted, length) == 0)
            return member;
    }
    return NULL;
}

static tenon_status read_members(torch_file *file, const zip_member *members, size_t count,
                                 view **views, tenon_error *error)
{
    const zip_member *order = find_member(members, count, "", "byteorder");
    if (order && order->bytes > 0 && order->data[0] != 'l')
        return TENON_FAIL(error, TENON_ERROR_INVALID, "it is big-endian");
    const zip_member *pickle = find_member(members, count, "", "data.pkl");
    if (!pickle)
        return TENON_FAIL(error, TENON_ERROR_INVALID, "it has no data.pkl");

    const pickle_value *root = NULL;
    file->pickles = (pickle_reader){.next = pickle->data, .end = pickle->data + pickle->bytes};
    TENON_TRY(pickle_read(&file->pickles, &root, error));
    TENON_TRY(describe_all(file, root, views, error));
    for (view *place = *views; place < *views + file->tensor_count; place++) {
        const zip_member *member = find_member(members, count, "data/", place->storage_key);
        place->storage = member ? member->data : NULL;
        place->storage_bytes = member ? member->bytes : 0;
    }
    return TENON_OK;
}

static tenon_status read_archive(torch_file *file, view **views, tenon_error *error)
{
    zip_member *members = NULL;
    size_t count = 0;
    tenon_status status = zip_list(&file->mapping, &members, &count, error);
    if (status == TENON_OK)
        status = read_members(file, members, count, views, error);
    free(members);
    return status;
}

/* Its number of elements, and then the elements. Only its views tell their size. */
static tenon_status read_legacy_storage(torch_file *file, const char *key, view *views,
                                        tenon_error *error)
{
    pickle_reader *rest = &file->pickles;
    uint64_t count = 0, bytes = UINT64_MAX;
    const size_t left = (size_t)(rest->end - rest->next);
    if (key && left >= sizeof count) {
        memcpy(&count, rest->next, sizeof count);
        for (view *place = views; place < views + file->tensor_count; place++) {
            if (strcmp(place->storage_key, key) != 0 ||
                count > (left - sizeof count) / place->type->bytes)
                continue;
            place->storage = rest->next + sizeof count;
            place->storage_bytes = bytes = count * place->type->bytes;
        }
    }
    if (bytes == UINT64_MAX)
        return TENON_FAIL(error, TENON_ERROR_INVALID, "its storages are damaged or cut off");
    rest->next += sizeof count + bytes;
    return TENON_OK;
}

static tenon_status read_legacy(torch_file *file, view **views, tenon_error *error)
{
    enum {
        MAGIC,
        VERSION,
        SYSTEM,
        ROOT,
        STORAGE_KEYS,
        PICKLE_COUNT,
        HEAD_BYTES = 32
    };
    const mapped_file *mapping = &file->mapping;
    if (mapping->size < HEAD_BYTES ||
        !memmem(mapping->bytes, HEAD_BYTES, legacy_magic, sizeof legacy_magic))
        return TENON_FAIL(error, TENON_ERROR_INVALID, "it was not written by torch.save");

    const pickle_value *pickles[PICKLE_COUNT];
    file->pickles = (pickle_reader){.next = mapping->bytes, .end = mapping->bytes + mapping->size};
    for (size_t i = 0; i < PICKLE_COUNT; i++)
        TENON_TRY(pickle_read(&file->pickles, &pickles[i], error));
    TENON_TRY(describe_all(file, pickles[ROOT], views, error));
    const pickle_value *keys = pickles[STORAGE_KEYS];
    for (size_t i = 0; i < keys->count; i++)
        TENON_TRY(read_legacy_storage(file, text_at(keys, i, PICKLE_TEXT), *views, error));
    return TENON_OK;
}

/* Also refuses a view that repeats elements to become larger than its storage. */
static bool fits_storage(const tensor *self, const view *place)
{
    uint64_t last = place->offset, reach = 0;
    for (uint32_t axis = 0; axis < self->rank; axis++)
        if (__builtin_mul_overflow(self->shape[axis] - 1, place->strides[axis], &reach) ||
            __builtin_add_overflow(last, reach, &last))
            return false;
    return last < place->storage_bytes / place->type->bytes && self->bytes <= place->storage_bytes;
}

static bool is_contiguous(const tensor *self, const view *place)
{
    uint64_t stride = 1;
    for (uint32_t axis = self->rank; axis-- > 0; stride *= self->shape[axis])
        if (self->shape[axis] > 1 && place->strides[axis] != stride)
            return false;
    return true;
}

static void gather(const tensor *self, const view *place, uint8_t *target)
{
    const size_t width = place->type->bytes;
    uint64_t position[TENSOR_MAX_RANK] = {0}, element = place->offset;
    for (uint64_t done = 0; done < self->bytes; done += width) {
        memcpy(target + done, place->storage + element * width, width);
        for (uint32_t axis = self->rank; axis-- > 0;) {
            element += place->strides[axis];
            if (++position[axis] < self->shape[axis])
                break;
            element -= place->strides[axis] * self->shape[axis];
            position[axis] = 0;
        }
    }
}

static tenon_status attach_data(tensor *self, const view *place, tenon_error *error)
{
    if (!place->storage || (self->bytes > 0 && !fits_storage(self, place)))
        return TENON_FAIL(error, TENON_ERROR_INVALID, "tensor %.200s lies outside its storage",
                          self->name);
    if (self->bytes == 0 || is_contiguous(self, place)) {
        self->data = place->storage + (self->bytes ? place->offset * place->type->bytes : 0);
        return TENON_OK;
    }
    uint8_t *copy = malloc(self->bytes);
    if (!copy)
        return FAIL_NO_MEMORY(error, "a tensor");
    gather(self, place, copy);
    self->data = copy;
    self->is_copy = true;
    return TENON_OK;
}

tenon_status torch_file_open(const char *path, torch_file *file, tenon_error *error)
{
    *file = (torch_file){0};
    TENON_TRY(file_map(path, &file->mapping, error));
    view *views = NULL;
    tenon_error cause;
    tenon_status status = zip_is_archive(&file->mapping) ? read_archive(file, &views, &cause)
                                                         : read_legacy(file, &views, &cause);
    for (size_t i = 0; status == TENON_OK && i < file->tensor_count; i++)
        status = attach_data(&file->tensors[i], &views[i], &cause);
    free(views);
    if (status == TENON_OK)
        return TENON_OK;
    torch_file_close(file);
    return TENON_FAIL(error, status, "%s: %s%s", path, cause.message,
                      status == TENON_ERROR_INVALID
                          ? "; download the file again, or export the model as safetensors"
                          : "");
}

void torch_file_close(torch_file *file)
{
    for (size_t i = 0; i < file->tensor_count; i++)
        if (file->tensors[i].is_copy)
            free((void *)file->tensors[i].data);
    free(file->tensors);
    pickle_reader_destroy(&file->pickles);
    file_unmap(&file->mapping);
    *file = (torch_file){0};
}
