/* One row for the sampler, with random logits and settings on the grid that sampler.h needs. */
#ifndef TENON_CONFORM_SAMPLED_ROW_H
#define TENON_CONFORM_SAMPLED_ROW_H

#include "conform/sampler.h"

#define SAMPLED_ROW_FAVOURITES 12
#define SAMPLED_ROW_MAX_HISTORY 400

typedef struct sampled_row {
    tenon_sampling sampling;
    /* Its likeliest tokens. Biases and histories mostly aim at them, or they would change nothing.
     */
    int32_t favourites[SAMPLED_ROW_FAVOURITES];
    test_history history;
    int32_t last_token; /* what its slot should hold */
} sampled_row;

/* Comes first, since it picks the favourites. */
void sampled_row_draw_logits(trial *t, sampled_row *row, double *logits);
void sampled_row_draw_mask(trial *t, sampled_row *row);
void sampled_row_draw_biases(trial *t, sampled_row *row);
void sampled_row_draw_penalties(trial *t, sampled_row *row);
void sampled_row_draw_filters(trial *t, sampled_row *row);
/* Sets it in the plugin too. */
void sampled_row_draw_history(trial *t, sampled_row *row);

/* Mostly a favourite. */
int32_t sampled_row_token(trial *t, const sampled_row *row);
bool sampled_row_has_penalties(const sampled_row *row);
void sampled_row_remember(sampled_row *row, int32_t token, bool generated);

#endif
