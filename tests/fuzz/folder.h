/* An input as several files. Each starts with a line "==> NAME <==", the way `tail` joins them. */
#ifndef TENON_TESTS_FUZZ_FOLDER_H
#define TENON_TESTS_FUZZ_FOLDER_H

#include "target.h"

/* The part of that name, without the line break before the next one. Its bytes are NULL if absent.
 */
fuzz_input fuzz_part(fuzz_input input, const char *name);

/* The same folder every time, which is removed when the program exits. */
const char *fuzz_scratch(void);

/* Returns that folder, with those of `names`, ending in NULL, that the input has. */
const char *fuzz_folder(fuzz_input input, const char *const *names);

/* Replaces one file of that folder, or removes it if the content's bytes are NULL. Returns its
 * path, which lasts until the next call. */
const char *fuzz_file(const char *name, fuzz_input content);

/* Writes model.safetensors there. A header that changed its length would be refused at once, so an
 * input may have the parts "header" and "data" in place of the whole file. */
void fuzz_safetensors_file(fuzz_input input);

#endif
