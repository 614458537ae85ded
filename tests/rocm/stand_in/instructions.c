#include "instructions.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

float fnuz_values[2][256];

typedef float eight __attribute__((vector_size(8 * sizeof(float))));

/* Operands and results are apart: the first lanes bring their next before the last have taken. */
static struct {
    float a[16][32];
    eight b[32][2], c[16][2], d[16][2];
    uint32_t terms;
    int32_t offered[STAND_IN_LANES], taken[STAND_IN_LANES];
} wave;

/* Set by the test that hardware unlike its description is noticed. */
static bool reads_fn;

__attribute__((constructor)) static void list_fnuz_values(void)
{
    reads_fn = getenv("STAND_IN_READS_FP8_AS_FN") != NULL;
    for (int is_e5m2 = 0; is_e5m2 < 2; is_e5m2++) {
        const int unit = is_e5m2 ? 4 : 8, bias = (is_e5m2 ? 16 : 8) - reads_fn;
        for (int code = 0; code < 128; code++) {
            const int exponent = code / unit, mantissa = code % unit;
            const float size = ldexpf(
                (float)(exponent ? unit + mantissa : 2 * mantissa) / (float)unit, exponent - bias);
            fnuz_values[is_e5m2][code] = size;
            fnuz_values[is_e5m2][code + 128] = code ? -size : NAN;
        }
    }
}

/* To nearest even. What rounds beyond the largest value becomes NaN. */
uint8_t fnuz_encode(float value, bool is_e5m2)
{
    const int bits = is_e5m2 ? 2 : 3, least_exponent = is_e5m2 ? -15 : -7;
    if (!isfinite(value))
        return 0x80;
    const int exponent = fabsf(value) < ldexpf(1, least_exponent) ? least_exponent : ilogbf(value);
    const int code =
        ((exponent - least_exponent) << bits) + (int)rintf(ldexpf(fabsf(value), bits - exponent));
    return (uint8_t)(code > 127 ? 0x80 : code != 0 && value < 0 ? code | 0x80 : code);
}

/* In blocks that the host's compiler keeps in registers. */
static void multiply(void)
{
    for (int block = 0; block < 4; block++) {
        const int first_row = block / 2 * 8, half = block % 2;
        eight sums[8];
        for (int row = 0; row < 8; row++)
            sums[row] = wave.c[first_row + row][half];
        for (uint32_t term = 0; term < wave.terms; term++)
            for (int row = 0; row < 8; row++)
                sums[row] += wave.a[first_row + row][term] * wave.b[term][half];
        for (int row = 0; row < 8; row++)
            wave.d[first_row + row][half] = sums[row];
    }
}

void lane_mfma(const float *a, const float *b, uint32_t count, float sums[4])
{
    const uint32_t line = running.thread % 16, quarter = running.thread % STAND_IN_LANES / 16;
    wave.terms = 4 * count;
    for (uint32_t i = 0; i < count; i++) {
        wave.a[line][count * quarter + i] = a[i];
        wave.b[count * quarter + i][line / 8][line % 8] = b[i];
    }
    for (uint32_t i = 0; i < 4; i++)
        wave.c[4 * quarter + i][line / 8][line % 8] = sums[i];
    wave_meet(multiply);
    for (uint32_t i = 0; i < 4; i++)
        sums[i] = wave.d[4 * quarter + i][line / 8][line % 8];
}

static void exchange(void)
{
    memcpy(wave.taken, wave.offered, sizeof wave.taken);
}

int32_t lane_permute(uint32_t byte_address, int32_t value)
{
    wave.offered[running.thread % STAND_IN_LANES] = value;
    wave_meet(exchange);
    return wave.taken[byte_address / 4 % STAND_IN_LANES];
}
