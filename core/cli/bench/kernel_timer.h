/* Times one kernel through the plugin ABI alone, on random input that is never in a cache. */
#ifndef TENON_CLI_BENCH_KERNEL_TIMER_H
#define TENON_CLI_BENCH_KERNEL_TIMER_H

#include "conform/weight.h"

typedef struct timer_settings {
    uint64_t rotation_bytes; /* calls rotate over copies that take at least this much together */
    uint32_t sample_count;
} timer_settings;

typedef struct kernel_work {
    double bytes, flops; /* the least that one call moves and computes */
} kernel_work;

typedef struct kernel_time {
    double seconds; /* of one call: the median over the samples */
    bool replayed;  /* from a graph */
} kernel_time;

typedef struct attention_shape {
    uint32_t batch_size, query_length, context_length;
    uint32_t query_heads, kv_heads, head_size;
} attention_shape;

typedef struct product_shape {
    const char *name;
    uint32_t weight_rows, weight_columns; /* for an ffn, of the gate */
    bool is_ffn;
    uint32_t expert_count, experts_per_row;
} product_shape;

/* The weights of one shape, ready for any number of rows up to `max_rows`. */
typedef struct product_bench product_bench;

kernel_work attention_work(const trial *t, const attention_shape *shape);
/* The ABI has no attention without the cache write before it, so `write` times that alone. */
void time_attention(trial *t, const timer_settings *settings, const attention_shape *shape,
                    kernel_time *both, kernel_time *write);

kernel_work product_work(const trial *t, const product_shape *shape,
                         const test_weight_format *format, uint32_t rows);
product_bench *product_bench_create(trial *t, const timer_settings *settings,
                                    const product_shape *shape, const test_weight_format *format,
                                    uint32_t max_rows);
kernel_time time_product(trial *t, const timer_settings *settings, const product_bench *bench,
                         uint32_t rows);

#endif
