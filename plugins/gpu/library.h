/* A vendor's shared libraries are opened at run time, so that the plugins load on any machine. */
#ifndef TENON_GPU_LIBRARY_H
#define TENON_GPU_LIBRARY_H

#include <tenon/backend.h>

#define ARRAY_LENGTH(array) (sizeof(array) / sizeof((array)[0]))

/* Expands its argument first: the toolkit's headers map many names to versioned symbols. */
#define QUOTE(name) QUOTE_EXPANDED(name)
#define QUOTE_EXPANDED(name) #name

/* For lists of functions: a member of a table, and the symbol that fills it. */
#define LIBRARY_MEMBER(name) __typeof__(name) *(name);
#define LIBRARY_SYMBOL(name) QUOTE(name),

typedef struct library {
    const char *file;
    const char *other_path; /* tried if the loader does not find `file`; or NULL */
    const char *remedy;
    const char *const *symbols;
    size_t symbol_count;
    void *table; /* a function pointer for each symbol */
    bool is_open;
} library;

/* Safe to repeat, from any thread. A library stays open for good. */
tenon_status library_open(library *wanted, tenon_error *error);

#endif
