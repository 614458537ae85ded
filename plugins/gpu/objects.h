/* The ABI's objects that are alike on every GPU, and the life of a device. */
#ifndef TENON_GPU_OBJECTS_H
#define TENON_GPU_OBJECTS_H

#include "counts.h"
#include "params.h"

struct tenon_activation {
    void *data; /* [rows][stride]; the columns from `width` on are zero */
    uint32_t rows, width, stride;
    tenon_dtype dtype;
};

struct tenon_cache {
    uint8_t *pool; /* [layer_count][block_count][block_bytes] */
    uint64_t block_bytes;
    uint32_t layer_count, block_count;
    /* [layer_count][K, V][kv_heads] */
    float *scales;
    uint32_t *maxima;
    unsigned long long *saturations;
    float *key_offsets; /* [layer_count][kv_heads][head_size]; or NULL */
};

static inline uint32_t padded_width(uint32_t width)
{
    return round_up(width, VECTOR_HALVES);
}

/* Launches what a call of this step has put off, in case the next could do it better. */
typedef tenon_status deferred_work(tenon_device *device, tenon_error *error);

/* What calls check first: that there is a shape, or a planned step. Both enter the GPU, and the
 * second launches the device's deferred work. */
tenon_status device_require_shape(const tenon_device *device, tenon_error *error);
tenon_status device_require_step(tenon_device *device, tenon_error *error);

/* The rest is the vendor's to define. */
tenon_status device_probe(const tenon_host *host, tenon_device_found *found, void *context,
                          tenon_error *error);
tenon_status device_supports(const tenon_host *host, const tenon_device_info *device,
                             const tenon_requirements *requirements, tenon_verdict *verdict,
                             tenon_error *error);

/* Lacks only the last members of `params`, which are the vendor's to use or not. */
tenon_status device_write_cache(tenon_device *device, const write_params *params,
                                tenon_error *error);

/* Fills a zeroed device. After a failure too, device_tear_down frees what there is. */
tenon_status device_set_up(tenon_device *device, const tenon_host *host,
                           const tenon_device_info *info, tenon_error *error);
void device_tear_down(tenon_device *device);

#endif
