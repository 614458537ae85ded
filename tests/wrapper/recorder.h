/* Gives graphs to a plugin that has none, by recording its forward calls. There is one recorder in
 * a program or library, for any number of devices. */
#ifndef TENON_TESTS_WRAPPER_RECORDER_H
#define TENON_TESTS_WRAPPER_RECORDER_H

#include "wrapper/tables.h"

enum {
    RECORDER_MAX_RANKS = 8,
};

typedef struct forward_call {
    enum {
        CALL_EMBED,
        CALL_LINEAR,
        CALL_FFN,
        CALL_WRITE,
        CALL_ATTEND,
        CALL_SUM,
        CALL_GATHER,
    } kind;
    union {
        tenon_embed_args embed;
        tenon_linear_args linear;
        tenon_ffn_args ffn;
        tenon_write_args write;
        tenon_attention_args attend;
        tenon_sum_args sum;
        tenon_gather_args gather;
    };
    /* Copies of what a product's and a gather's arguments only borrowed. */
    tenon_operand operand;
    uint32_t widths[RECORDER_MAX_RANKS];
} forward_call;

typedef enum call_occasion {
    CALL_IS_EAGER,
    CALL_IS_CAPTURED,
    CALL_IS_REPLAYED,
} call_occasion;

typedef struct recorder_hooks {
    /* Gets every forward call. A faithful one passes it to recorder_run, unless it is captured. */
    tenon_status (*forward)(tenon_device *device, forward_call call, call_occasion occasion,
                            tenon_error *error);
    /* Follows each step.plan. A replay under another key than its capture's fails. */
    uint64_t (*graph_key)(const tenon_batch *batch);
} recorder_hooks;

/* `tables` must be a copy of `wrapped`'s. */
void recorder_install(wrapper_tables *tables, const tenon_backend *wrapped, recorder_hooks given);

/* Makes the call on the inner plugin. */
tenon_status recorder_run(tenon_device *device, forward_call call, tenon_error *error);

#endif
