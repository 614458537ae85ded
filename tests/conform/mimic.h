/* The cpu plugin, dressed as an accelerator and broken in one way at a time. It rounds its
 * activations to the model dtype, has graphs, and with no fault is still right. */
#ifndef TENON_TESTS_CONFORM_MIMIC_H
#define TENON_TESTS_CONFORM_MIMIC_H

#include "backend/backend.h"

typedef enum mimic_fault {
    FAULT_NONE,
    FAULT_ACCEPTS_ANY_FEATURE,
    FAULT_DEVICE_LOST,

    FAULT_OUTPUT_UNWRITTEN,
    FAULT_ONE_ELEMENT_OFF,
    FAULT_WRITE_PAST_LAST_ROW,
    FAULT_EPSILON_IGNORED,
    FAULT_BIAS_IGNORED,
    FAULT_ZEROS_IGNORED,
    FAULT_COLUMN_ORDER_IGNORED,
    FAULT_FIRST_PART_SCALE_FOR_ALL,
    FAULT_NEVER_RENORMALIZES,

    FAULT_CACHE_SCALES_IGNORED,
    FAULT_CACHE_SCALES_SWAPPED,
    FAULT_KEY_OFFSETS_IGNORED,
    FAULT_FN_READ_AS_FNUZ,
    FAULT_STRAY_CACHE_WRITE,
    FAULT_PADDING_ROW_STORED,
    FAULT_WRITE_PAST_BLOCK,
    FAULT_EXPORT_OVERRUNS,
    FAULT_COPY_DROPS_A_BLOCK,
    FAULT_SATURATIONS_UNCOUNTED,
    FAULT_ROPE_SCALE_IGNORED,
    FAULT_WINDOW_ONE_TOO_WIDE,
    FAULT_SOFTMAX_SCALE_OFF,

    FAULT_TOP_K_ONE_TOO_MANY,
    FAULT_TOP_P_IGNORED,
    FAULT_PROMPT_COUNTS_AS_GENERATED,
    FAULT_WRONG_SLOT,
    FAULT_NO_TOKEN_IS_CERTAIN,

    FAULT_NO_KEY_FOR_ONE_ROW,
    FAULT_CAPTURE_RUNS,
    FAULT_GRAPH_LOSES_A_CALL,
} mimic_fault;

/* There is one mimic at a time. It borrows the open cpu device. */
backend_device mimic_wrap(const backend_device *cpu, mimic_fault fault);

#endif
