/* What our code calls to get memory, by way of the linker's --wrap. Allocations inside a library
 * stay out of reach: json-c, for one, does not survive their failure. */
#include "faults/fault.h"

#include <errno.h>
#include <event2/event.h>
#include <event2/http.h>
#include <json_tokener.h>
#include <pthread.h>
#include <regex.h>
#include <sys/mman.h>
#include <unistd.h>

static bool strikes(const char *call)
{
    if ((allocation_fault_spares_threads && gettid() != getpid()) ||
        !fault_strikes(&allocation_fault, call))
        return false;
    errno = ENOMEM;
    return true;
}

#define FAILING(result, name, failure, parameters, arguments)                                      \
    result real_##name parameters __asm__("__real_" #name);                                        \
    result failing_##name parameters __asm__("__wrap_" #name);                                     \
    result failing_##name parameters                                                               \
    {                                                                                              \
        return strikes(#name) ? (failure) : real_##name arguments;                                 \
    }

// clang-format off
FAILING(void *, malloc, NULL, (size_t a), (a))
FAILING(void *, calloc, NULL, (size_t a, size_t b), (a, b))
FAILING(void *, realloc, NULL, (void *a, size_t b), (a, b))
FAILING(void *, reallocarray, NULL, (void *a, size_t b, size_t c), (a, b, c))
FAILING(void *, aligned_alloc, NULL, (size_t a, size_t b), (a, b))
FAILING(int, posix_memalign, ENOMEM, (void **a, size_t b, size_t c), (a, b, c))
FAILING(char *, strdup, NULL, (const char *a), (a))
FAILING(char *, strndup, NULL, (const char *a, size_t b), (a, b))
FAILING(int, vasprintf, -1, (char **a, const char *b, va_list c), (a, b, c))
FAILING(void *, mmap, MAP_FAILED, (void *a, size_t b, int c, int d, int e, off_t f),
        (a, b, c, d, e, f))
FAILING(FILE *, open_memstream, NULL, (char **a, size_t *b), (a, b))
FAILING(int, regcomp, REG_ESPACE, (regex_t *a, const char *b, int c), (a, b, c))
FAILING(void *, tsearch, NULL, (const void *a, void **b, int (*c)(const void *, const void *)),
        (a, b, c))
FAILING(int, pthread_create, ENOMEM,
        (pthread_t *a, const pthread_attr_t *b, void *(*c)(void *), void *d), (a, b, c, d))
FAILING(json_tokener *, json_tokener_new_ex, NULL, (int a), (a))
FAILING(void *, pcre2_match_data_create_8, NULL, (uint32_t a, void *b), (a, b))
FAILING(void *, pcre2_match_context_create_8, NULL, (void *a), (a))
FAILING(struct event_base *, event_base_new, NULL, (void), ())
FAILING(struct event *, event_new, NULL,
        (struct event_base *a, int b, short c, event_callback_fn d, void *e), (a, b, c, d, e))
FAILING(struct evhttp *, evhttp_new, NULL, (struct event_base *a), (a))
// clang-format on

int failing_asprintf(char **text, const char *format, ...) __asm__("__wrap_asprintf");
int failing_asprintf(char **text, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    const int length = failing_vasprintf(text, format, arguments);
    va_end(arguments);
    return length;
}
