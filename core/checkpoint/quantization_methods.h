/* Each quantizer's settings object, read into the one vocabulary. Private to quantization.c. */
#ifndef TENON_CHECKPOINT_QUANTIZATION_METHODS_H
#define TENON_CHECKPOINT_QUANTIZATION_METHODS_H

#include "checkpoint/quantization.h"

typedef tenon_status method_reader(const json_object *settings, quantization_config *config,
                                   tenon_error *error);

method_reader method_read_fp8, method_read_fbgemm_fp8, method_read_compressed_tensors,
    method_read_modelopt, method_read_gptq, method_read_awq;

#endif
