#include "engine/forecast.h"

#include <string.h>
#include <sys/param.h>

/* A sequence spends up to a tick filling its last block, and returns it in the tick after. */
enum {
    TICKS_UNTIL_RETURN = 2
};

void forecast_reset(forecast *self, uint32_t tick_count)
{
    self->tick_count = MIN(tick_count, FORECAST_MAX_TICKS);
    self->sequence_count = 0;
    memset(self->full_grown, 0, (self->tick_count + 1) * sizeof self->full_grown[0]);
}

void forecast_add(forecast *self, uint32_t held, uint32_t growth)
{
    const uint32_t tick = MIN(growth, self->tick_count);
    self->sequence_count++;
    self->full_grown[tick].sequences++;
    self->full_grown[tick].blocks += held + tick;
}

uint32_t forecast_peak(const forecast *self)
{
    uint32_t growing = self->sequence_count;
    int64_t need = 0;
    int64_t peak = 0;
    for (uint32_t tick = 1; tick <= self->tick_count && growing > 0; tick++) {
        growing -= self->full_grown[tick - 1].sequences;
        need += growing;
        if (tick >= TICKS_UNTIL_RETURN)
            need -= self->full_grown[tick - TICKS_UNTIL_RETURN].blocks;
        peak = MAX(peak, need);
    }
    return (uint32_t)peak;
}
