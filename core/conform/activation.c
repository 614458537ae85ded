#include "conform/activation.h"

#include "conform/judge.h"

#include <math.h>

enum {
    GUARD_ROWS = 2
};

/* NaN spoils whatever reads it. A number, which every dtype holds, shows a stray write of NaN. */
static float poison(size_t row, size_t column)
{
    return (row + column) % 2 ? -12288.0F : NAN;
}

static test_activation *create(trial *t, const char *name, tenon_activation_args args,
                               rank_split split)
{
    args.size = sizeof args;
    args.rows += GUARD_ROWS;
    test_activation *activation = trial_alloc(t, 1, sizeof *activation);
    *activation = (test_activation){
        .name = name,
        .rows = args.rows,
        .width = args.width,
        .values = trial_alloc(t, (size_t)args.rows * args.width, sizeof(float)),
    };
    trial_check(t, "device.activation_create",
                group_create_activation(t->backend, t->device, &args, split, &activation->handle,
                                        &t->error));
    trial_hold(t, TRIAL_ACTIVATION, activation->handle);
    test_activation_poison(t, activation);
    return activation;
}

test_activation *test_activation_create(trial *t, const char *name, uint32_t width)
{
    return test_activation_split(t, name, width, SPLIT_NONE);
}

test_activation *test_activation_split(trial *t, const char *name, uint32_t width, rank_split split)
{
    return create(t, name, (tenon_activation_args){.rows = t->shape.max_rows, .width = width},
                  split);
}

test_activation *test_logits_create(trial *t)
{
    return create(t, "logits",
                  (tenon_activation_args){
                      .rows = t->shape.max_outputs,
                      .width = t->shape.vocab_size,
                      .is_logits = true,
                  },
                  SPLIT_VOCABULARY);
}

void test_activation_load(trial *t, test_activation *activation, const expected *input,
                          uint32_t rows)
{
    float *value = activation->values;
    for (uint32_t row = 0; row < activation->rows; row++)
        for (uint32_t column = 0; column < activation->width; column++)
            *value++ = row < rows ? (float)expected_row(input, TRACK_EXACT, row)[column]
                                  : poison(row, column);
    TRIAL_CALL(t, device, activation_import, activation->handle, activation->values,
               activation->rows);
}

void test_activation_poison(trial *t, test_activation *activation)
{
    test_activation_load(t, activation, NULL, 0);
}

const float *test_activation_fetch(trial *t, test_activation *activation, uint32_t padded_rows)
{
    TRIAL_CALL(t, device, activation_export, activation->handle, activation->values,
               activation->rows);
    for (uint32_t row = padded_rows; row < activation->rows; row++) {
        for (uint32_t column = 0; column < activation->width; column++) {
            const float got = activation->values[(size_t)row * activation->width + column];
            const float wanted = poison(row, column);
            if (isnan(wanted) ? !isnan(got) : got != wanted)
                trial_fail(t, "%s: row %u column %u became %g, but the step ends at row %u",
                           activation->name, row, column, got, padded_rows);
        }
    }
    return activation->values;
}

void test_activation_check(trial *t, test_activation *activation, const expected *wanted,
                           uint32_t rows, uint32_t padded_rows)
{
    judge(t, (judgement){
                 .what = activation->name,
                 .got = test_activation_fetch(t, activation, padded_rows),
                 .rows = rows,
                 .wanted = wanted,
             });
}
