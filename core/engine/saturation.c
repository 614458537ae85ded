#include "engine/saturation.h"

#include "base/clock.h"
#include "base/dtype.h"
#include "base/log.h"

#include <inttypes.h>
#include <stdlib.h>

#define BUSY_INTERVAL_SECONDS 10.0

enum {
    REPORT_GROWTH = 10, /* the log speaks again when the total is this many times as large */
};

tenon_status saturation_init(saturation_watch *self, const forward_pass *pass,
                             const model_config *config, tenon_error *error)
{
    const size_t count = (size_t)2 * config->layer_count * config->kv_heads;
    *self = (saturation_watch){
        .pass = *pass,
        .layer_count = config->layer_count,
        .kv_heads = config->kv_heads,
        .maxima = calloc(count, sizeof(float)),
        .counts = calloc(count, sizeof(uint64_t)),
        .read_at = clock_seconds(),
    };
    return self->maxima && self->counts ? TENON_OK : FAIL_NO_MEMORY(error, "cache statistics");
}

void saturation_destroy(saturation_watch *self)
{
    free(self->maxima);
    free(self->counts);
    *self = (saturation_watch){0};
}

static void report(saturation_watch *self, uint32_t worst)
{
    const uint32_t head_count = self->layer_count * self->kv_heads;
    const bool is_key = worst < head_count;
    const uint32_t head = is_key ? worst : worst - head_count;
    log_write(TENON_LOG_WARNING,
              "%" PRIu64 " values were too large for the %s cache and were clipped, most often "
              "the %s of layer %u, head %u, which reach %g: use KV scales that cover them, or a "
              "wider kv_cache_dtype",
              self->total, dtype_name(self->pass.backend->requirements.cache_dtype),
              is_key ? "keys" : "values", head / self->kv_heads, head % self->kv_heads,
              (double)self->maxima[worst]);
    self->reported_total = self->total;
}

bool saturation_is_due(const saturation_watch *self, bool is_idle)
{
    return is_idle || clock_seconds() - self->read_at >= BUSY_INTERVAL_SECONDS;
}

tenon_status saturation_read(saturation_watch *self, tenon_error *error)
{
    self->read_at = clock_seconds();
    const uint32_t head_count = self->layer_count * self->kv_heads;
    const tenon_cache_statistics statistics = {
        .size = sizeof statistics,
        .key_maxima = self->maxima,
        .value_maxima = self->maxima + head_count,
        .key_saturations = self->counts,
        .value_saturations = self->counts + head_count,
    };
    const backend_device *backend = self->pass.backend;
    TENON_TRY(
        backend->ops->cache->statistics(backend->device, self->pass.cache, &statistics, error));

    uint32_t worst = 0;
    self->total = 0;
    for (uint32_t i = 0; i < 2 * head_count; i++) {
        self->total += self->counts[i];
        if (self->counts[i] > self->counts[worst])
            worst = i;
    }
    if (self->total > self->reported_total * REPORT_GROWTH)
        report(self, worst);
    return TENON_OK;
}
