/* KV scales as JSON: our own form, and vLLM's kv_cache_scales.json. docs/kv-cache.md has both. */
#ifndef TENON_CHECKPOINT_KV_SCALES_FILE_H
#define TENON_CHECKPOINT_KV_SCALES_FILE_H

#include "checkpoint/kv_scales.h"

/* Reads either form. The scales need kv_scales_destroy even if this fails. */
tenon_status kv_scales_read_file(const char *path, const model_config *config, kv_scales *scales,
                                 tenon_error *error);

/* Writes our own form. The caller checks the stream. */
void kv_scales_write_file(const kv_scales *self, const model_config *config, FILE *stream);

/* Whether the file is in our own form, for any model. */
bool kv_scales_is_own_file(const char *path);

/* False too for a file that cannot be read, which kv_scales_read_file explains. */
bool kv_scales_file_has_key_offsets(const char *path);

#endif
