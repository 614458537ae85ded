/* The ways in which files store a weight, and what they share. */
#ifndef TENON_CHECKPOINT_FORMAT_H
#define TENON_CHECKPOINT_FORMAT_H

#include "checkpoint/host_part.h"
#include "checkpoint/stored_module.h"

typedef struct weight_format {
    /* Claims the tensors, checks their types and shapes, and leaves the weight's data unread. */
    tenon_status (*find)(stored_module *stored, tenon_error *error);
    /* `part` comes with its type, sizes and bias, and is released by the caller even on failure. */
    tenon_status (*convert)(const stored_module *stored, host_part *part, tenon_error *error);
} weight_format;

extern const weight_format format_wide, format_fp8, format_gptq, format_awq, format_packed;

/* Sets scale_columns for a weight whose rows have `group_count` scales: the configured size, or
 * else one that divides the row. If neither fits, the scales' shape is then refused. */
void format_set_group_size(stored_module *stored, uint64_t group_count);

/* Gives `part` the finite scales of stored->scales, which may be [groups][rows]. */
tenon_status format_read_scales(const stored_module *stored, bool is_transposed, host_part *part,
                                tenon_error *error);

/* Claims the optional tensor that gives each column's group. */
tenon_status format_find_groups(stored_module *stored, const char *suffix, tenon_error *error);
/* Gives `part` the column order that sorts those groups, unless they are sorted already. */
tenon_status format_read_order(const stored_module *stored, host_part *part, tenon_error *error);

/* Element `index` of an I32 tensor. */
uint32_t format_word(const tensor *words, size_t index);

#endif
