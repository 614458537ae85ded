#include "engine/sequence.h"

#include "engine/block_pool.h"

#include <stdlib.h>
#include <string.h>

tenon_status sequence_init(sequence *self, const sequence_args *args, tenon_error *error)
{
    const uint32_t final_length = args->prompt_length + args->max_tokens;
    const size_t table_bytes = blocks_for(final_length, args->block_size) * sizeof(uint32_t);
    *self = (sequence){
        .family = args->family,
        .may_stop_early = args->may_stop_early,
        .tokens = malloc(final_length * sizeof(int32_t)),
        .length = args->prompt_length,
        .prompt_length = args->prompt_length,
        .final_length = final_length,
        .next_output = args->scores_prompt ? 0 : args->prompt_length - 1,
        .blocks = malloc(table_bytes),
        .swap_blocks = malloc(table_bytes),
    };
    if (!self->tokens || !self->blocks || !self->swap_blocks) {
        sequence_destroy(self);
        return FAIL_NO_MEMORY(error, "a sequence");
    }
    memcpy(self->tokens, args->prompt, args->prompt_length * sizeof(int32_t));
    return TENON_OK;
}

void sequence_destroy(sequence *self)
{
    free(self->tokens);
    free(self->blocks);
    free(self->swap_blocks);
    *self = (sequence){0};
}
