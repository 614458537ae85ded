#include "config/spelling.h"

#include "config/text.h"

#include <string.h>

enum {
    LONGEST_NAME = 64,
    SHORTEST_PART = 4, /* of a name, that is taken to mean the whole */
};

static int fold(char character)
{
    if (character >= 'A' && character <= 'Z')
        return character - 'A' + 'a';
    return character == '-' ? '_' : character;
}

static size_t common_prefix(const char *left, const char *right)
{
    size_t length = 0;
    while (left[length] && fold(left[length]) == fold(right[length]))
        length++;
    return length;
}

bool spelling_equal(const char *left, const char *right)
{
    const size_t length = common_prefix(left, right);
    return !left[length] && !right[length];
}

static size_t smaller(size_t left, size_t right)
{
    return left < right ? left : right;
}

/* Insertions, deletions, replacements and swaps of neighbours each count once. */
static size_t edit_distance(const char *left, size_t rows, const char *right, size_t columns)
{
    size_t cost[LONGEST_NAME + 1][LONGEST_NAME + 1];
    for (size_t i = 0; i <= rows; i++) {
        for (size_t j = 0; j <= columns; j++) {
            if (i == 0 || j == 0) {
                cost[i][j] = i + j;
                continue;
            }
            const size_t replace = cost[i - 1][j - 1] + (fold(left[i - 1]) != fold(right[j - 1]));
            cost[i][j] = smaller(replace, smaller(cost[i - 1][j], cost[i][j - 1]) + 1);
            if (i > 1 && j > 1 && fold(left[i - 1]) == fold(right[j - 2]) &&
                fold(left[i - 2]) == fold(right[j - 1]))
                cost[i][j] = smaller(cost[i][j], cost[i - 2][j - 2] + 1);
        }
    }
    return cost[rows][columns];
}

void spelling_offer(spelling *search, const char *name)
{
    const size_t typed_length = strlen(search->typed);
    const size_t name_length = strlen(name);
    if (typed_length > LONGEST_NAME || name_length > LONGEST_NAME)
        return;

    const size_t distance = edit_distance(search->typed, typed_length, name, name_length);
    const bool is_start =
        typed_length >= SHORTEST_PART && common_prefix(search->typed, name) == typed_length;
    const bool is_near = is_start || distance <= (typed_length + 1) / 3;
    if (is_near && (!search->nearest || distance < search->distance)) {
        search->nearest = name;
        search->distance = distance;
    }
}

bool spelling_suggest(const spelling *search, tenon_error *error)
{
    if (search->nearest)
        text_append(error->message, sizeof error->message, "; did you mean %s?", search->nearest);
    return search->nearest != NULL;
}
