/* The queue against a plain search for the least. */
#include "text/merge_queue.h"

#include "../base/testing.h"
#include "base/random.h"

enum {
    MOST = 100
};

static merge_candidate take_least(merge_candidate *list, size_t *count)
{
    size_t least = 0;
    for (size_t i = 1; i < *count; i++)
        if (list[i].rank < list[least].rank ||
            (list[i].rank == list[least].rank && list[i].position < list[least].position))
            least = i;
    const merge_candidate taken = list[least];
    list[least] = list[--*count];
    return taken;
}

/* Ranks share tails, positions mostly rise, and a reset leaves old entries behind. */
static void candidates_come_out_in_order(void **state)
{
    (void)state;
    random_stream random = {.seed = 1};
    merge_queue queue = {0};
    for (uint32_t round = 0; round < 300; round++) {
        const uint32_t most = 1 + round / 3;
        merge_candidate plain[MOST], found;
        size_t count = 0;
        ASSERT_OK(merge_queue_reset(&queue, most, &error));
        assert_false(merge_queue_pop(&queue, &found));
        for (uint32_t step = 0; step < 400; step++) {
            if (count == 0 || (count < most && random_below(&random, 5) < 3)) {
                plain[count] = (merge_candidate){
                    .rank = 128 * random_below(&random, 1 + round % 6),
                    .position = (int32_t)(step + random_below(&random, 1 + round % 9)),
                };
                merge_queue_push(&queue, plain[count++]);
                continue;
            }
            const merge_candidate expected = take_least(plain, &count);
            assert_true(merge_queue_pop(&queue, &found));
            assert_true(found.rank == expected.rank && found.position == expected.position);
        }
    }
    merge_queue_free(&queue);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(candidates_come_out_in_order)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
