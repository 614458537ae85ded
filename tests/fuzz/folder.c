#include "folder.h"

#include "base/file.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static char scratch[PATH_MAX];

static void remove_scratch(void)
{
    DIR *listing = opendir(scratch);
    for (const struct dirent *entry; listing && (entry = readdir(listing));)
        unlinkat(dirfd(listing), entry->d_name, 0);
    if (listing)
        closedir(listing);
    rmdir(scratch);
}

const char *fuzz_scratch(void)
{
    if (!scratch[0]) {
        const char *parent = getenv("TMPDIR");
        snprintf(scratch, sizeof scratch, "%s/tenon-fuzz-XXXXXX", parent ? parent : "/tmp");
        PROMISE(mkdtemp(scratch) && atexit(remove_scratch) == 0);
    }
    return scratch;
}

fuzz_input fuzz_part(fuzz_input input, const char *name)
{
    static const char next_title[] = "\n==> ";
    char title[NAME_MAX];
    const size_t length = (size_t)snprintf(title, sizeof title, "==> %s <==\n", name);
    const uint8_t *found = input.size ? memmem(input.bytes, input.size, title, length) : NULL;
    if (!found)
        return (fuzz_input){0};
    const uint8_t *start = found + length, *end = input.bytes + input.size;
    const uint8_t *next = memmem(start, (size_t)(end - start), next_title, strlen(next_title));
    return (fuzz_input){start, (size_t)((next ? next : end) - start)};
}

const char *fuzz_file(const char *name, fuzz_input content)
{
    static char path[PATH_MAX];
    tenon_error error;
    PROMISE(path_join(path, fuzz_scratch(), name, &error) == TENON_OK);
    unlink(path);
    if (content.bytes) {
        const int file = open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
        PROMISE(file >= 0 && write(file, content.bytes, content.size) == (ssize_t)content.size);
        close(file);
    }
    return path;
}

const char *fuzz_folder(fuzz_input input, const char *const *names)
{
    for (; *names; names++)
        fuzz_file(*names, fuzz_part(input, *names));
    return fuzz_scratch();
}

void fuzz_safetensors_file(fuzz_input input)
{
    const fuzz_input header = fuzz_part(input, "header"), data = fuzz_part(input, "data");
    if (!header.bytes || !data.bytes) {
        fuzz_file("model.safetensors", fuzz_part(input, "model.safetensors"));
        return;
    }
    const uint64_t length = header.size;
    const size_t size = sizeof length + header.size + data.size;
    uint8_t *file = malloc(size);
    PROMISE(file);
    memcpy(file, &length, sizeof length);
    memcpy(file + sizeof length, header.bytes, header.size);
    memcpy(file + sizeof length + header.size, data.bytes, data.size);
    fuzz_file("model.safetensors", (fuzz_input){file, size});
    free(file);
}
