/* Tensor parallelism: several devices behind the tables of one.
 *
 * A group takes the whole model's shape, weights and cache blocks. It makes each call on every
 * rank with that rank's share, and adds the plugin's collectives. The ranks move in step, so a
 * failure on one never leaves the others inside a collective. */
#ifndef TENON_RANKS_GROUP_H
#define TENON_RANKS_GROUP_H

#include "backend/backend.h"
#include "ranks/split.h"

typedef struct group_args {
    const backend_device *backend; /* of a plugin with ops->ranks; outlives the group */
    uint32_t rank_count;
    uint32_t ffn_grain; /* see split_plan */
} group_args;

/* Opens a device for each rank. The tables live until their device.close.
 *
 * Memory and block sizes are those of the tightest device, or of all ranks if they share the
 * host. Exports and imports of blocks wait for the queue. */
tenon_status group_open(const group_args *args, const tenon_backend **ops, tenon_device **device,
                        tenon_error *error);

/* The next two stand for gemm.prepare and device.activation_create, on a group or on a plugin's
 * own device, which ignores the split. */

typedef struct weight_split {
    rank_split split;
    const tenon_weight *down; /* for SPLIT_FFN_UP in a group: the weight that follows this one */
} weight_split;

tenon_status group_prepare(const tenon_backend *ops, tenon_device *device,
                           const tenon_weight_args *args, weight_split split, tenon_weight **weight,
                           tenon_error *error);
/* Logits are always split by the vocabulary. */
tenon_status group_create_activation(const tenon_backend *ops, tenon_device *device,
                                     const tenon_activation_args *args, rank_split split,
                                     tenon_activation **activation, tenon_error *error);

bool group_is_behind(const tenon_backend *ops);

#endif
