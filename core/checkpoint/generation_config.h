/* How a model's makers want it sampled and stopped. */
#ifndef TENON_CHECKPOINT_GENERATION_CONFIG_H
#define TENON_CHECKPOINT_GENERATION_CONFIG_H

#include "base/error.h"

enum {
    GENERATION_MAX_EOS_TOKENS = 32,
};

/* A plain value. Whatever the files leave out is neutral. */
typedef struct generation_config {
    uint32_t eos_count;
    int32_t eos_tokens[GENERATION_MAX_EOS_TOKENS]; /* distinct, and within the vocabulary */
    float temperature;                             /* 0 where the file says "do_sample": false */
    float top_p, min_p;
    uint32_t top_k; /* 0 keeps all */
    float repetition_penalty;
    uint32_t max_new_tokens; /* 0: no limit */
} generation_config;

/* Reads generation_config.json, if `folder` has one, and adds config.json's end tokens. */
tenon_status generation_config_read(const char *folder, uint32_t vocab_size,
                                    generation_config *config, tenon_error *error);

#endif
