/* libFuzzer's entry points. It leaves arguments with two hyphens alone, such as --target=NAME. */
#include "json_mutator.h"
#include "target.h"

#include <string.h>

int LLVMFuzzerInitialize(const int *argc, char ***argv);
int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);
size_t LLVMFuzzerCustomMutator(uint8_t *bytes, size_t size, size_t capacity, unsigned seed);
size_t LLVMFuzzerMutate(uint8_t *bytes, size_t size, size_t capacity);

static fuzz_target *target;

static const char *argument(char **argv, const char *prefix)
{
    for (; *argv; argv++)
        if (strncmp(*argv, prefix, strlen(prefix)) == 0)
            return *argv + strlen(prefix);
    return "";
}

/* libFuzzer looks it up by name. */
__attribute__((visibility("default"))) int LLVMFuzzerInitialize(const int *argc, char ***argv)
{
    (void)argc;
    target = fuzz_target_named(argument(*argv, "--target="));
    if (*argument(*argv, "-dict="))
        json_mutator_load_words(argument(*argv, "-dict="));
    return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    target((fuzz_input){bytes, size});
    return 0;
}

size_t LLVMFuzzerCustomMutator(uint8_t *bytes, size_t size, size_t capacity, unsigned seed)
{
    const size_t changed = seed % 3 ? json_mutate(bytes, size, capacity, seed * 0x9E3779B9ull) : 0;
    return changed ? changed : LLVMFuzzerMutate(bytes, size, capacity);
}
