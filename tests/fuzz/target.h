/* The parsers under test, each as a function of one string of bytes. */
#ifndef TENON_TESTS_FUZZ_TARGET_H
#define TENON_TESTS_FUZZ_TARGET_H

#include "text/tokenizer.h"

typedef struct fuzz_input {
    const uint8_t *bytes;
    size_t size;
} fuzz_input;

/* Returns whether the input was accepted. Aborts if the parser broke a promise. */
typedef bool fuzz_target(fuzz_input input);

fuzz_target fuzz_safetensors, fuzz_torch, fuzz_model_config, fuzz_scales, fuzz_tokenizer,
    fuzz_template, fuzz_request, fuzz_schema, fuzz_ini;

/* Also silences the log. Exits, with the list of names, if there is no such target. */
fuzz_target *fuzz_target_named(const char *name);

#define PROMISE(condition) ((condition) ? (void)0 : fuzz_broken(#condition, __FILE__, __LINE__))
_Noreturn void fuzz_broken(const char *promise, const char *file, int line);

/* Whether `status` is TENON_OK. Any other must have left a sentence in `error`. */
bool fuzz_succeeded(tenon_status status, const tenon_error *error);

/* A file of the repository, under TEST_SOURCE_DIR. Its path lasts until the next call. */
const char *fuzz_source_path(const char *name);

/* A small byte-level one that knows ChatML. It lasts until the program exits. */
#define FUZZ_TOKENIZER "tests/text/recorded/smollm2"
const tokenizer *fuzz_shared_tokenizer(void);

/* Reads every byte, so that ASan judges a pointer that a parser gave out. */
void fuzz_touch(const void *bytes, size_t size);

#endif
