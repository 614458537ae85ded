/* Changes that leave JSON well formed. json-c is not instrumented, so libFuzzer's own changes
 * would nearly all end in its syntax errors, before they reach our code. */
#ifndef TENON_TESTS_FUZZ_JSON_MUTATOR_H
#define TENON_TESTS_FUZZ_JSON_MUTATOR_H

#include <stddef.h>
#include <stdint.h>

/* Keys and values worth trying: a dictionary of libFuzzer's, with one quoted word a line. */
void json_mutator_load_words(const char *path);

/* Changes one value somewhere in `bytes`. Returns the new size, or 0 if it found none to change. */
size_t json_mutate(uint8_t *bytes, size_t size, size_t capacity, uint64_t seed);

#endif
