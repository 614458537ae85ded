#include "text/jinja/run.h"

#include "text/jinja/value.h"
#include "text/unicode.h"

#include <inttypes.h>
#include <stdalign.h>
#include <stdlib.h>
#include <sys/param.h>

enum {
    BYTES_PER_STEP = 32,
#ifdef __SANITIZE_ADDRESS__
    BLOCK_BYTES = 0, /* one allocation a block, so that an overrun is seen */
#else
    BLOCK_BYTES = 32 << 10,
#endif
};

typedef struct arena_block {
    struct arena_block *next;
    size_t used, capacity;
    alignas(uint64_t) char bytes[];
} arena_block;

void jinja_run_free(jinja_run *run)
{
    while (run->blocks) {
        arena_block *next = run->blocks->next;
        free(run->blocks);
        run->blocks = next;
    }
}

static arena_block *add_block(jinja_run *run, size_t capacity)
{
    if (capacity > run->limits.bytes - run->used.bytes) {
        jinja_fail(run, "it needs more than %zu MiB of memory: shorten the chat or the template",
                   run->limits.bytes >> 20);
        return NULL;
    }
    arena_block *block = malloc(sizeof *block + capacity);
    if (!block) {
        run->status = FAIL_NO_MEMORY(run->error, "a chat template");
        return NULL;
    }
    *block = (arena_block){.next = run->blocks, .capacity = capacity};
    run->used.bytes += capacity;
    return run->blocks = block;
}

void *jinja_allocate(jinja_run *run, size_t bytes)
{
    if (!jinja_spend_on_bytes(run, MIN(bytes, run->limits.bytes)))
        return NULL;
    arena_block *block = run->blocks;
    if (!block || block->used + bytes > block->capacity)
        block = add_block(run, MAX(bytes, BLOCK_BYTES));
    if (!block)
        return NULL;
    void *memory = block->bytes + block->used;
    block->used += roundup(bytes, alignof(uint64_t));
    return memory;
}

bool jinja_spend(jinja_run *run, uint64_t steps)
{
    run->used.steps += steps;
    if (run->used.steps > run->limits.steps)
        jinja_fail(run, "it takes more than %" PRIu64 " steps: shorten the chat or the template",
                   run->limits.steps);
    return run->status == TENON_OK;
}

bool jinja_spend_on_bytes(jinja_run *run, size_t copied_or_searched)
{
    return jinja_spend(run, 1 + copied_or_searched / BYTES_PER_STEP);
}

bool jinja_enter(jinja_run *run)
{
    if (run->used.depth == run->limits.depth)
        jinja_fail(run, "it nests more than %u levels deep: flatten the data or the template",
                   run->limits.depth);
    if (!jinja_spend(run, 1))
        return false;
    run->used.depth++;
    return true;
}

void jinja_leave(jinja_run *run)
{
    run->used.depth--;
}

__attribute__((format(printf, 4, 0))) static void
record_failure(jinja_run *run, tenon_status status, const char *ending, const char *format,
               va_list arguments)
{
    if (run->status != TENON_OK)
        return;
    run->status = status;
    char cause[512];
    (void)vsnprintf(cause, sizeof cause, format, arguments);
    cause[unicode_valid_length(span_of(cause))] = '\0'; /* it may be cut inside a character */
    tenon_error_format(run->error, "%s%s", cause, ending);
    if (run->line)
        error_prefix(run->error, "line %u", run->line);
}

jinja_value jinja_fail(jinja_run *run, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    record_failure(run, TENON_ERROR_INVALID, "", format, arguments);
    va_end(arguments);
    return JINJA_UNDEFINED_VALUE;
}

jinja_value jinja_refuse(jinja_run *run, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    record_failure(run, TENON_ERROR_UNSUPPORTED,
                   " is not supported: set chat_template to a template without it", format,
                   arguments);
    va_end(arguments);
    return JINJA_UNDEFINED_VALUE;
}
