#include "text/splitter.h"

#include "text/byte_level.h"

#include <stdlib.h>

/* Takes a piece through the steps from `index` on, depth first, so no list of pieces is kept. */
static tenon_status run_steps(splitter_run *run, size_t index, text_span piece, bool at_start,
                              tenon_error *error);

static tenon_status pass_on(splitter_run *run, size_t index, text_span piece, size_t start,
                            size_t end, bool at_start, tenon_error *error)
{
    return run_steps(run, index + 1, span_slice(piece, start, end), at_start && start == 0, error);
}

static tenon_status split_at_pattern(splitter_run *run, size_t index, text_span piece,
                                     bool at_start, tenon_error *error)
{
    const splitter_step *step = &run->splitter->steps[index];
    if (!run->match_data)
        run->match_data = pcre2_match_data_create(1, NULL);
    if (!run->match_data)
        return FAIL_NO_MEMORY(error, "tokenizing");

    for (size_t at = 0; at < piece.length;) {
        pattern_match match;
        TENON_TRY(pattern_find(&step->pattern, piece, at, run->match_data, &match, error));
        if (!step->drop_gaps)
            TENON_TRY(pass_on(run, index, piece, at, match.start, at_start, error));
        TENON_TRY(pass_on(run, index, piece, match.start, match.end, at_start, error));
        at = match.end;
    }
    return TENON_OK;
}

static tenon_status split_before_mark(splitter_run *run, size_t index, text_span piece,
                                      bool at_start, tenon_error *error)
{
    const text_span mark = span_of(run->splitter->steps[index].mark);
    for (size_t at = 0; at < piece.length;) {
        const size_t end = span_find(piece, at + 1, mark);
        TENON_TRY(pass_on(run, index, piece, at, end, at_start, error));
        at = end;
    }
    return TENON_OK;
}

static tenon_status rewrite(const splitter_step *step, text_span piece, bool at_start,
                            text_buffer *result, tenon_error *error)
{
    result->length = 0;
    if (step->kind == SPELL_BYTES)
        return byte_level_append_spelling(result, piece, error);
    const text_span mark = span_of(step->mark);
    if (step->kind == SPELL_SPACES)
        return buffer_append_replaced(result, piece, span_of(" "), mark, error);
    if ((at_start || !step->only_first) && !span_starts_with(piece, mark))
        TENON_TRY(buffer_append(result, mark, error));
    return buffer_append(result, piece, error);
}

static tenon_status run_steps(splitter_run *run, size_t index, text_span piece, bool at_start,
                              tenon_error *error)
{
    if (piece.length == 0)
        return TENON_OK;
    if (index == run->splitter->count)
        return run->take_word(run->context, piece, error);

    const splitter_step *step = &run->splitter->steps[index];
    if (step->kind == SPLIT_AT_PATTERN)
        return split_at_pattern(run, index, piece, at_start, error);
    if (step->kind == SPLIT_BEFORE_MARK)
        return split_before_mark(run, index, piece, at_start, error);
    TENON_TRY(rewrite(step, piece, at_start, &run->rewritten[index], error));
    return run_steps(run, index + 1, buffer_span(&run->rewritten[index]), at_start, error);
}

tenon_status splitter_split(splitter_run *run, text_span text, bool at_start, tenon_error *error)
{
    return run_steps(run, 0, text, at_start, error);
}

void splitter_run_free(splitter_run *run)
{
    for (size_t i = 0; i < SPLITTER_MAX_STEPS; i++)
        free(run->rewritten[i].bytes);
    pcre2_match_data_free(run->match_data);
}
