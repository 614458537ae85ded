#include "base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

tenon_status path_join(char path[PATH_MAX], const char *folder, const char *name,
                       tenon_error *error)
{
    if (snprintf(path, PATH_MAX, "%s/%s", folder, name) >= PATH_MAX)
        return TENON_FAIL(error, TENON_ERROR_INVALID,
                          "the path of %s is longer than %d bytes; move its folder higher up", name,
                          PATH_MAX);
    return TENON_OK;
}

bool path_is_file(const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 && S_ISREG(status.st_mode);
}

bool path_is_folder(const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 && S_ISDIR(status.st_mode);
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

static bool is_lfs_pointer(const mapped_file *file)
{
    static const char start[] = "version https://git-lfs";
    return file->size >= sizeof start && memcmp(file->bytes, start, sizeof start - 1) == 0;
}

tenon_status file_map(const char *path, mapped_file *file, tenon_error *error)
{
    *file = (mapped_file){0};
    /* O_NONBLOCK, so that a named pipe is refused rather than waited for. */
    const int descriptor = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (descriptor < 0)
        return TENON_FAIL(error, TENON_ERROR_IO, "cannot open %s: %s", path, strerror(errno));
    const tenon_status status = map_descriptor(descriptor, path, file, error);
    close(descriptor);

    if (status == TENON_OK && is_lfs_pointer(file)) {
        file_unmap(file);
        return TENON_FAIL(error, TENON_ERROR_INVALID,
                          "%s is a Git LFS pointer, not the file itself; run `git lfs pull` there",
                          path);
    }
    return status;
}

void file_unmap(mapped_file *file)
{
    if (file->bytes)
        munmap((void *)file->bytes, file->size);
    *file = (mapped_file){0};
}
