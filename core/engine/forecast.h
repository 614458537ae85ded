/* How many more blocks a set of sequences will need at their worst moment.
 *
 * Time is counted in ticks of block_size steps. A decoding sequence takes one block a tick, and
 * returns all of its own when it ends, so the peak is well below the sum of the final sizes. */
#ifndef TENON_ENGINE_FORECAST_H
#define TENON_ENGINE_FORECAST_H

#include <stdint.h>

enum {
    FORECAST_MAX_TICKS = 8192
};

typedef struct forecast {
    uint32_t tick_count, sequence_count;
    struct {
        uint32_t sequences, blocks;
    } full_grown[FORECAST_MAX_TICKS + 1]; /* by the tick at which they take their last block */
} forecast;

/* Starts over, looking at most FORECAST_MAX_TICKS ahead. */
void forecast_reset(forecast *self, uint32_t tick_count);
/* A sequence that alone holds `held` blocks, and will take `growth` more. */
void forecast_add(forecast *self, uint32_t held, uint32_t growth);
uint32_t forecast_peak(const forecast *self);

#endif
