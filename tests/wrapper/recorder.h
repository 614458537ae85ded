/* Gives graphs to a plugin that has none, by recording its forward calls. There is one recorder in
 * a program or library, for any number of devices. */
#ifndef TENON_TESTS_WRAPPER_RECORDER_H
#define TENON_TESTS_WRAPPER_RECORDER_H

#include "wrapper/tables.h"

typedef struct forward_call {
    enum {
        CALL_EMBED,
        CALL_LINEAR,
        CALL_FFN,
        CALL_WRITE,
        CALL_ATTEND,
    } kind;
    union {
        tenon_embed_args embed;
        tenon_linear_args linear;
        tenon_ffn_args ffn;
        tenon_write_args write;
        tenon_attention_args attend;
    };
    tenon_operand operand; /* of a product, whose own pointer is stale */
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

/* `tables` must be a copy of `inner`'s. */
void recorder_install(wrapper_tables *tables, const tenon_backend *inner, recorder_hooks hooks);

/* Makes the call on the inner plugin. */
tenon_status recorder_run(tenon_device *device, forward_call call, tenon_error *error);

#endif
