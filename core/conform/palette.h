/* Normal random numbers, encoded in advance: drawing one costs far less than encoding one. */
#ifndef TENON_CONFORM_PALETTE_H
#define TENON_CONFORM_PALETTE_H

#include "conform/trial.h"

#define PALETTE_SIZE 1024

typedef struct palette {
    size_t code_bytes;
    uint32_t codes[PALETTE_SIZE];
} palette;

palette *palette_create(trial *t, tenon_dtype dtype, double mean, double deviation);
/* Fills `count` elements of an array of any alignment. */
void palette_fill(trial *t, const palette *colours, void *array, size_t count);

#endif
