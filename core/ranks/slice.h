/* Some rows or columns of a canonical weight part, as a part of their own. */
#ifndef TENON_RANKS_SLICE_H
#define TENON_RANKS_SLICE_H

#include "ranks/split.h"

/* Points into the whole part wherever it can, and owns the rest. Release it even after a failure.
 */
typedef struct part_slice {
    tenon_weight_part part;
    void *data;
    float *bias, *scales;
    uint8_t *zeros;
} part_slice;

/* With an `order`, the slice's row i is the part's row order[rows.first + i]. */
tenon_status slice_rows(const tenon_weight_part *whole, uint32_t width, split_span rows,
                        const uint32_t *order, part_slice *slice, tenon_error *error);

/* The slice multiplies these columns of the input. Only the first one gets the bias, so that the
 * slices' products add up to the part's. */
tenon_status slice_columns(const tenon_weight_part *whole, uint32_t width, split_span columns,
                           part_slice *slice, tenon_error *error);

void slice_release(part_slice *slice); /* accepts a zeroed one */

#endif
