/* One file of the cache. It gets its final name only after its checksum has been verified. */
#include "base/clock.h"
#include "base/log.h"
#include "cli/pull.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <openssl/evp.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    PROGRESS_SECONDS = 5,
};

typedef struct partial_blob {
    const remote_file *file;
    char path[PATH_MAX + sizeof ".incomplete"];
    int descriptor;
    double reported_at;
} partial_blob;

bool cache_has_file(const char *path, uint64_t size)
{
    struct stat status;
    return stat(path, &status) == 0 && S_ISREG(status.st_mode) && (uint64_t)status.st_size == size;
}

tenon_status cache_cannot_write(const char *path, tenon_error *error)
{
    return TENON_FAIL(error, TENON_ERROR_IO,
                      "cannot write %s: %s; make room or grant access there, or set HF_HUB_CACHE",
                      path, strerror(errno));
}

static void report_progress(partial_blob *self, uint64_t offset)
{
    const uint64_t size = self->file->size;
    const bool is_large = size >= 1000000;
    char share[32] = "";
    if (offset && offset < size)
        snprintf(share, sizeof share, ": %" PRIu64 "%%", 100 * offset / size);
    log_write(TENON_LOG_INFO, "downloading %s (%.1f %s)%s", self->file->name,
              (double)size / (is_large ? 1e6 : 1e3), is_large ? "MB" : "kB", share);
    self->reported_at = clock_seconds();
}

static tenon_status store(void *context, uint64_t offset, text_span bytes, tenon_error *error)
{
    partial_blob *self = context;
    if (offset + bytes.length > self->file->size)
        return TENON_FAIL(error, TENON_ERROR_IO,
                          "the hub sent more than the %" PRIu64 " bytes that it listed; pull again",
                          self->file->size);
    while (bytes.length) {
        const ssize_t written = write(self->descriptor, bytes.bytes, bytes.length);
        if (written < 0)
            return cache_cannot_write(self->path, error);
        bytes = span_slice(bytes, (size_t)written, bytes.length);
    }
    if (clock_seconds() - self->reported_at >= PROGRESS_SECONDS)
        report_progress(self, offset);
    return TENON_OK;
}

static bool digest_content(const partial_blob *self, EVP_MD_CTX *digest)
{
    if (!EVP_DigestInit(digest, self->file->is_lfs ? EVP_sha256() : EVP_sha1()))
        return false;
    char chunk[1 << 16];
    if (!self->file->is_lfs) { /* Git hashes a header too, with its NUL */
        const int length = snprintf(chunk, sizeof chunk, "blob %" PRIu64, self->file->size);
        EVP_DigestUpdate(digest, chunk, (size_t)length + 1);
    }
    ssize_t count;
    for (off_t at = 0; (count = pread(self->descriptor, chunk, sizeof chunk, at)) > 0; at += count)
        EVP_DigestUpdate(digest, chunk, (size_t)count);
    return count == 0;
}

static bool has_right_checksum(const partial_blob *self)
{
    unsigned char sum[EVP_MAX_MD_SIZE];
    unsigned length = 0;
    EVP_MD_CTX *digest = EVP_MD_CTX_new();
    if (digest && digest_content(self, digest))
        EVP_DigestFinal(digest, sum, &length);
    EVP_MD_CTX_free(digest);

    char digits[2 * EVP_MAX_MD_SIZE + 1] = "";
    for (size_t i = 0; i < length; i++)
        snprintf(digits + 2 * i, 3, "%02x", sum[i]);
    return strcmp(digits, self->file->hash) == 0;
}

static tenon_status complete(partial_blob *self, hub_client *client, const char *url,
                             tenon_error *error)
{
    const uint64_t kept = (uint64_t)lseek(self->descriptor, 0, SEEK_END);
    download job = {.url = url, .offset = kept, .take = store, .context = self};
    report_progress(self, kept);
    if (kept < self->file->size)
        TENON_TRY(download_run(client, &job, error));
    if (has_right_checksum(self))
        return fsync(self->descriptor) == 0 ? TENON_OK : cache_cannot_write(self->path, error);

    if (ftruncate(self->descriptor, 0) != 0)
        return cache_cannot_write(self->path, error);
    if (kept == 0)
        return TENON_FAIL(error, TENON_ERROR_IO,
                          "what arrived does not have the listed checksum, and was discarded; pull "
                          "again, or check HF_ENDPOINT and any proxy");
    log_write(TENON_LOG_NOTICE, "%s: the part kept from before was damaged", self->file->name);
    return complete(self, client, url, error);
}

static tenon_status fetch_locked(hub_client *client, const char *url, const remote_file *file,
                                 const char *blob_path, tenon_error *error)
{
    if (cache_has_file(blob_path, file->size))
        return TENON_OK;
    partial_blob self = {.file = file};
    snprintf(self.path, sizeof self.path, "%s.incomplete", blob_path);
    self.descriptor = open(self.path, O_RDWR | O_CREAT | O_APPEND | O_CLOEXEC, 0666);
    if (self.descriptor < 0)
        return cache_cannot_write(self.path, error);
    tenon_status status = complete(&self, client, url, error);
    close(self.descriptor);
    if (status == TENON_OK && rename(self.path, blob_path) != 0)
        status = cache_cannot_write(blob_path, error);
    return status;
}

tenon_status blob_fetch(hub_client *client, const char *url, const remote_file *file,
                        const char *blob_path, const char *lock_path, tenon_error *error)
{
    /* huggingface_hub takes the same lock. */
    const int lock = open(lock_path, O_RDWR | O_CREAT | O_CLOEXEC, 0666);
    if (lock < 0)
        return cache_cannot_write(lock_path, error);
    int refused = flock(lock, LOCK_EX | LOCK_NB);
    if (refused && errno == EWOULDBLOCK) {
        log_write(TENON_LOG_INFO, "%s: waiting for another download of it", file->name);
        refused = flock(lock, LOCK_EX);
    }
    if (refused)
        log_write(TENON_LOG_WARNING, "cannot lock %s: %s; run one download at a time", lock_path,
                  strerror(errno));
    const tenon_status status = fetch_locked(client, url, file, blob_path, error);
    close(lock);
    return status;
}
