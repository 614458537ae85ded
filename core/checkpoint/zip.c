#include "checkpoint/zip.h"

#include <stdlib.h>
#include <string.h>

/* Each kind of record has a signature and a fixed part. */
enum {
    LOCAL_SIGNATURE = 0x04034B50,
    LOCAL_BYTES = 30,
    ENTRY_SIGNATURE = 0x02014B50,
    ENTRY_BYTES = 46,
    END_SIGNATURE = 0x06054B50,
    END_BYTES = 22,
    LOCATOR_SIGNATURE = 0x07064B50,
    LOCATOR_BYTES = 20,
    END64_SIGNATURE = 0x06064B50,
    END64_BYTES = 56,
    EXTRA_ZIP64 = 1,
};

/* 0 for a field outside the file, which then fails the check of a signature or a size. */
static uint64_t field(const mapped_file *file, uint64_t offset, size_t width)
{
    uint64_t value = 0;
    if (offset <= file->size && width <= file->size - offset)
        memcpy(&value, file->bytes + offset, width);
    return value;
}

static bool contains(const mapped_file *file, uint64_t offset, uint64_t bytes)
{
    return offset <= file->size && bytes <= file->size - offset;
}

static bool has_record(const mapped_file *file, uint64_t offset, uint32_t signature, size_t bytes)
{
    return contains(file, offset, bytes) && field(file, offset, 4) == signature;
}

bool zip_is_archive(const mapped_file *file)
{
    return has_record(file, 0, LOCAL_SIGNATURE, LOCAL_BYTES);
}

static tenon_status damaged(tenon_error *error)
{
    return TENON_FAIL(error, TENON_ERROR_INVALID, "its zip directory is damaged or cut off");
}

static tenon_status find_directory(const mapped_file *file, uint64_t *offset, uint64_t *count,
                                   tenon_error *error)
{
    /* Only a comment can follow the last record. */
    uint64_t end = file->size - END_BYTES;
    for (; !has_record(file, end, END_SIGNATURE, END_BYTES); end--)
        if (end == 0 || file->size - end > END_BYTES + UINT16_MAX)
            return damaged(error);
    *count = field(file, end + 10, 2);
    *offset = field(file, end + 16, 4);
    if (has_record(file, end - LOCATOR_BYTES, LOCATOR_SIGNATURE, LOCATOR_BYTES)) {
        end = field(file, end - LOCATOR_BYTES + 8, 8);
        if (!has_record(file, end, END64_SIGNATURE, END64_BYTES))
            return damaged(error);
        *count = field(file, end + 32, 8);
        *offset = field(file, end + 48, 8);
    }
    return *count > file->size / ENTRY_BYTES ? damaged(error) : TENON_OK;
}

/* Those of the three that overflow 32 bits follow one another in an extra field. */
static void widen_sizes(const mapped_file *file, uint64_t extra, uint64_t end, uint64_t sizes[3])
{
    while (extra < end && field(file, extra, 2) != EXTRA_ZIP64)
        extra += 4 + field(file, extra + 2, 2);
    for (size_t i = 0, used = 0; extra < end && i < 3; i++)
        if (sizes[i] == UINT32_MAX)
            sizes[i] = field(file, extra + 4 + 8 * used++, 8);
}

/* Moves *offset to the next entry. */
static tenon_status read_entry(const mapped_file *file, uint64_t *offset, zip_member *member,
                               tenon_error *error)
{
    const uint64_t entry = *offset, name_length = field(file, entry + 28, 2);
    if (!has_record(file, entry, ENTRY_SIGNATURE, ENTRY_BYTES + name_length))
        return damaged(error);
    if (field(file, entry + 10, 2) != 0)
        return TENON_FAIL(error, TENON_ERROR_INVALID,
                          "it is compressed, which torch.save never does");
    const uint64_t extra = entry + ENTRY_BYTES + name_length;
    const uint64_t comment = extra + field(file, entry + 30, 2);
    *offset = comment + field(file, entry + 32, 2);

    enum {
        PLAIN,
        COMPRESSED,
        LOCAL_OFFSET
    };
    uint64_t sizes[] = {field(file, entry + 24, 4), field(file, entry + 20, 4),
                        field(file, entry + 42, 4)};
    widen_sizes(file, extra, comment, sizes);
    const uint64_t local = sizes[LOCAL_OFFSET];
    const uint64_t data =
        local + LOCAL_BYTES + field(file, local + 26, 2) + field(file, local + 28, 2);
    if (!has_record(file, local, LOCAL_SIGNATURE, LOCAL_BYTES) ||
        sizes[PLAIN] != sizes[COMPRESSED] || !contains(file, data, sizes[PLAIN]))
        return damaged(error);
    *member = (zip_member){(const char *)file->bytes + entry + ENTRY_BYTES, name_length,
                           file->bytes + data, sizes[PLAIN]};
    return TENON_OK;
}

tenon_status zip_list(const mapped_file *file, zip_member **members, size_t *count,
                      tenon_error *error)
{
    uint64_t offset = 0, total = 0;
    *members = NULL;
    TENON_TRY(find_directory(file, &offset, &total, error));
    *members = calloc(total + 1, sizeof **members);
    if (!*members)
        return FAIL_NO_MEMORY(error, "a zip directory");
    for (*count = 0; *count < total; ++*count)
        TENON_TRY(read_entry(file, &offset, &(*members)[*count], error));
    return TENON_OK;
}
