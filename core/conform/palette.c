#include "conform/palette.h"

#include "base/dtype.h"
#include "conform/reference.h"

#include <string.h>

palette *palette_create(trial *t, tenon_dtype dtype, double mean, double deviation)
{
    palette *colours = trial_alloc(t, 1, sizeof *colours);
    colours->code_bytes = dtype_bytes(dtype);
    for (size_t i = 0; i < PALETTE_SIZE; i += 2) {
        /* In opposite pairs, or long sums would drift with the palette's own mean. */
        const double offset = deviation * trial_normal(t);
        colours->codes[i] = dtype_encode(dtype, reference_store(dtype, mean + offset));
        colours->codes[i + 1] = dtype_encode(dtype, reference_store(dtype, mean - offset));
    }
    return colours;
}

void palette_fill(trial *t, const palette *colours, void *array, size_t count)
{
    uint8_t *bytes = array;
    uint64_t bits = 0;
    for (size_t i = 0; i < count; i++, bits /= PALETTE_SIZE) {
        if (i % 6 == 0)
            bits = random_next(&t->random);
        const uint32_t *code = &colours->codes[bits % PALETTE_SIZE];
        if (colours->code_bytes == 1)
            bytes[i] = (uint8_t)*code;
        else if (colours->code_bytes == 2)
            memcpy(bytes + 2 * i, code, 2);
        else
            memcpy(bytes + 4 * i, code, 4);
    }
}
