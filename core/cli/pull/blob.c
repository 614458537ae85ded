/* One file of the cache. It gets its final name only after its checksum has been verified. */
#include "base/clock.h"
#include "base/log.h"
#include "cli/pull/cache.h"

#include <fcntl.h>
#include <inttypes.h>
#include <openssl/evp.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

/* Between lines of progress. It doubles, so that a long download does not flood a log. */
#define FIRST_PAUSE_SECONDS 1.0
#define LONGEST_PAUSE_SECONDS 10.0

typedef struct partial_blob {
    const remote_file *file;
    char path[PATH_MAX + sizeof ".incomplete"];
    int descriptor;
    double reported_at, pause; /* seconds */
    uint64_t reported_offset;
} partial_blob;

static void report_progress(partial_blob *self, uint64_t offset)
{
    const uint64_t size = self->file->size;
    const bool is_large = size >= 1000000;
    const double now = clock_seconds();
    char share[32] = "", speed[32] = "";
    if (offset && offset <= size)
        snprintf(share, sizeof share, ": %" PRIu64 "%%", 100 * offset / size);
    if (self->pause > 0)
        snprintf(speed, sizeof speed, ", at %.1f MB/s",
                 (double)(offset - self->reported_offset) / 1e6 / (now - self->reported_at));
    log_write(TENON_LOG_INFO, "downloading %s (%.1f %s)%s%s", self->file->name,
              (double)size / (is_large ? 1e6 : 1e3), is_large ? "MB" : "kB", share, speed);
    self->reported_at = now;
    self->reported_offset = offset;
    self->pause = MIN(MAX(2 * self->pause, FIRST_PAUSE_SECONDS), LONGEST_PAUSE_SECONDS);
}

static tenon_status store(void *context, uint64_t offset, text_span bytes, tenon_error *error)
{
    partial_blob *self = context;
    const uint64_t end = offset + bytes.length;
    if (end > self->file->size)
        return TENON_FAIL(error, TENON_ERROR_IO,
                          "the hub sent more than the %" PRIu64 " bytes that it listed; pull again",
                          self->file->size);
    while (bytes.length) {
        const ssize_t written = write(self->descriptor, bytes.bytes, bytes.length);
        if (written < 0)
            return cache_cannot_write(self->path, error);
        bytes = span_slice(bytes, (size_t)written, bytes.length);
    }
    if (clock_seconds() - self->reported_at >= self->pause)
        report_progress(self, end);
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
    self->pause = 0;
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

tenon_status cache_fetch_blob(const char *repository, hub_client *client, const char *url,
                              const remote_file *file, char path[PATH_MAX], tenon_error *error)
{
    int lock = -1;
    TENON_TRY(cache_prepare_path(path, error, "%s/blobs/%s", repository, file->hash));
    TENON_TRY(cache_lock(repository, file->hash, &lock, error));
    const tenon_status status = fetch_locked(client, url, file, path, error);
    close(lock);
    return status;
}
