#include "base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

tenon_status file_cannot_open(const char *path, tenon_error *error)
{
    const int cause = errno;
    char target[PATH_MAX] = "";
    if (cause == ENOENT && readlink(path, target, sizeof target - 1) > 0)
        return TENON_FAIL(error, TENON_ERROR_IO,
                          "%s is a link to %.200s, which is missing; restore that, or mount or "
                          "copy the folder that holds it too",
                          path, target);
    return TENON_FAIL(error, TENON_ERROR_IO, "cannot open %s: %s", path, strerror(cause));
}

tenon_status file_refuse_lfs_pointer(const char *path, const void *bytes, size_t size,
                                     tenon_error *error)
{
    static const char start[] = "version https://git-lfs";
    if (size < sizeof start || memcmp(bytes, start, sizeof start - 1) != 0)
        return TENON_OK;
    return TENON_FAIL(error, TENON_ERROR_INVALID,
                      "%s is a Git LFS pointer, not the file itself; run `git lfs pull` there",
                      path);
}

static tenon_status map_descriptor(int descriptor, const char *path, mapped_file *file,
                                   tenon_error *error)
{
    struct stat status;
    if (fstat(descriptor, &status) != 0 || !S_ISREG(status.st_mode))
        return TENON_FAIL(error, TENON_ERROR_IO, "%s is not a regular file", path);
    if (status.st_size == 0)
        return TENON_OK;

    const void *bytes = mmap(NULL, (size_t)status.st_size, PROT_READ, MAP_PRIVATE, descriptor, 0);
    if (bytes == MAP_FAILED)
        return TENON_FAIL(error, TENON_ERROR_IO, "cannot map %s: %s", path, strerror(errno));
    *file = (mapped_file){.bytes = bytes, .size = (size_t)status.st_size};
    return TENON_OK;
}

tenon_status file_map(const char *path, mapped_file *file, tenon_error *error)
{
    *file = (mapped_file){0};
    /* O_NONBLOCK, so that a named pipe is refused rather than waited for. */
    const int descriptor = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (descriptor < 0)
        return file_cannot_open(path, error);
    tenon_status status = map_descriptor(descriptor, path, file, error);
    close(descriptor);
    if (status == TENON_OK)
        status = file_refuse_lfs_pointer(path, file->bytes, file->size, error);
    if (status != TENON_OK)
        file_unmap(file);
    return status;
}

void file_unmap(mapped_file *file)
{
    if (file->bytes)
        munmap((void *)file->bytes, file->size);
    *file = (mapped_file){0};
}
