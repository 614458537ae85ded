#include "checkpoint/float_rows.h"

#include <string.h>

/* Loops run over whole batches without branches, which compilers vectorise at -O2. */
enum {
    BATCH = 64,
};

static inline uint32_t bits_of(float value)
{
    uint32_t bits;
    memcpy(&bits, &value, sizeof bits);
    return bits;
}

static inline float float_of(uint32_t bits)
{
    float value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

static inline uint32_t choose(bool condition, uint32_t if_true, uint32_t if_false)
{
    const uint32_t mask = -(uint32_t)condition;
    return (if_true & mask) | (if_false & ~mask);
}

/* The last batch is filled up with zeros. */
static inline void load_batch(void *batch, const void *array, size_t width, size_t first,
                              size_t count)
{
    const char *start = (const char *)array + first * width;
    if (count - first >= BATCH) {
        memcpy(batch, start, BATCH * width);
    } else {
        memset(batch, 0, BATCH * width);
        memcpy(batch, start, (count - first) * width);
    }
}

static inline void store_batch(const void *batch, void *array, size_t width, size_t first,
                               size_t count)
{
    char *start = (char *)array + first * width;
    if (count - first >= BATCH)
        memcpy(start, batch, BATCH * width);
    else
        memcpy(start, batch, (count - first) * width);
}

static inline uint32_t widen_half(uint32_t code)
{
    const int32_t magnitude = (int32_t)(code & 0x7FFF);
    const uint32_t normal = ((uint32_t)magnitude << 13) + ((127 - 15) << 23);
    const uint32_t subnormal = bits_of((float)magnitude * 0x1p-24F);
    const uint32_t finite = choose(magnitude < 0x400, subnormal, normal);
    return (code & 0x8000) << 16 | finite | choose(magnitude >= 0x7C00, 0x7F800000, 0);
}

void floats_widen(tenon_dtype dtype, const void *stored, size_t count, float *values)
{
    if (dtype == TENON_DTYPE_FLOAT32) {
        memcpy(values, stored, count * sizeof *values);
        return;
    }
    for (size_t first = 0; first < count; first += BATCH) {
        uint16_t codes[BATCH];
        uint32_t wide[BATCH];
        load_batch(codes, stored, sizeof *codes, first, count);
        if (dtype == TENON_DTYPE_BFLOAT16)
            for (size_t i = 0; i < BATCH; i++)
                wide[i] = (uint32_t)codes[i] << 16;
        else
            for (size_t i = 0; i < BATCH; i++)
                wide[i] = widen_half(codes[i]);
        store_batch(wide, values, sizeof *wide, first, count);
    }
}

float floats_largest(const float *values, size_t count)
{
    /* As integers, magnitudes keep their order, and NaN comes last. */
    int32_t largest = 0;
    for (size_t first = 0; first < count; first += BATCH) {
        int32_t bits[BATCH];
        load_batch(bits, values, sizeof *bits, first, count);
        for (size_t i = 0; i < BATCH; i++) {
            const int32_t magnitude = bits[i] & INT32_MAX;
            largest = magnitude > largest ? magnitude : largest;
        }
    }
    return float_of((uint32_t)largest);
}

static inline uint32_t encode_fp8(float value)
{
    const uint32_t magnitude = bits_of(value) & INT32_MAX;
    const uint32_t rounded = (magnitude + 0x7FFFF + (magnitude >> 20 & 1)) >> 20;
    const uint32_t normal = rounded - ((127 - 7) << 3);
    /* At 2^14 a float32 steps by 2^-9, as E4M3's subnormals do, so the addition rounds. */
    const uint32_t subnormal = bits_of(float_of(magnitude) + 0x1p14F) - bits_of(0x1p14F);
    const uint32_t code = choose(float_of(magnitude) < 0x1p-6F, subnormal, normal);
    return (bits_of(value) >> 24 & 0x80) | choose(float_of(magnitude) > 448, 0x7E, code);
}

void floats_to_fp8(const float *values, size_t count, float scale, uint8_t *codes)
{
    for (size_t first = 0; first < count; first += BATCH) {
        float wide[BATCH];
        uint32_t words[BATCH];
        uint8_t narrow[BATCH];
        load_batch(wide, values, sizeof *wide, first, count);
        for (size_t i = 0; i < BATCH; i++)
            words[i] = encode_fp8(wide[i] / scale);
        for (size_t i = 0; i < BATCH; i++)
            narrow[i] = (uint8_t)words[i];
        store_batch(narrow, codes, 1, first, count);
    }
}

bool fp8_has_nan(const uint8_t *codes, size_t count)
{
    uint8_t largest = 0;
    for (size_t first = 0; first < count; first += BATCH) {
        uint8_t batch[BATCH];
        load_batch(batch, codes, 1, first, count);
        for (size_t i = 0; i < BATCH; i++) {
            const uint8_t magnitude = batch[i] & 0x7F;
            largest = magnitude > largest ? magnitude : largest;
        }
    }
    return largest == 0x7F;
}
