/* ASan sees neither a read past the end of a mapped file nor a mapping that leaks. So the linker's
 * --wrap gives the parsers copies on the heap. */
#include "target.h"

#include "base/file.h"
#include "checkpoint/tensor.h"

#include <stdlib.h>
#include <string.h>

tenon_status real_map(const char *path, mapped_file *file,
                      tenon_error *error) __asm__("__real_file_map");
void real_unmap(mapped_file *file) __asm__("__real_file_unmap");

tenon_status copy_file(const char *path, mapped_file *file,
                       tenon_error *error) __asm__("__wrap_file_map");
void free_file(mapped_file *file) __asm__("__wrap_file_unmap");
void keep_pages(const tensor *self) __asm__("__wrap_tensor_evict");

tenon_status copy_file(const char *path, mapped_file *file, tenon_error *error)
{
    TENON_TRY(real_map(path, file, error));
    if (!file->bytes)
        return TENON_OK;
    mapped_file mapping = *file;
    uint8_t *copy = malloc(mapping.size);
    PROMISE(copy);
    file->bytes = memcpy(copy, mapping.bytes, mapping.size);
    real_unmap(&mapping);
    return TENON_OK;
}

void free_file(mapped_file *file)
{
    free((void *)file->bytes);
    *file = (mapped_file){0};
}

/* Evicting pages of the heap would clear them. */
void keep_pages(const tensor *self)
{
    (void)self;
}
