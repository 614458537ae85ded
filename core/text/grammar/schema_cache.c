#include "text/grammar/schema_cache.h"

#include "text/grammar/schema.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/queue.h>

typedef struct cached_schema {
    grammar grammar; /* first, so that it leads back to the entry */
    TAILQ_ENTRY(cached_schema) link;
    atomic_size_t holder_count; /* the cache is one, while it lists the entry */
    size_t length;
    char text[];
} cached_schema;

struct schema_cache {
    _Atomic uint64_t compiled_count;
    pthread_mutex_t lock;                           /* over the rest */
    TAILQ_HEAD(schema_list, cached_schema) entries; /* the latest used first */
    size_t count, bytes;
};

tenon_status schema_cache_create(schema_cache **created, tenon_error *error)
{
    schema_cache *self = calloc(1, sizeof *self);
    if (!self)
        return FAIL_NO_MEMORY(error, "the cache of schemas");
    pthread_mutex_init(&self->lock, NULL);
    TAILQ_INIT(&self->entries);
    *created = self;
    return TENON_OK;
}

void schema_cache_give_back(const grammar *taken)
{
    cached_schema *entry = (cached_schema *)taken;
    if (!entry || --entry->holder_count > 0)
        return;
    grammar_free(&entry->grammar);
    free(entry);
}

static size_t bytes_of(const cached_schema *entry)
{
    return entry->length + entry->grammar.capacity * sizeof(grammar_node);
}

static void forget_oldest(schema_cache *self)
{
    cached_schema *oldest = TAILQ_LAST(&self->entries, schema_list);
    TAILQ_REMOVE(&self->entries, oldest, link);
    self->count--;
    self->bytes -= bytes_of(oldest);
    schema_cache_give_back(&oldest->grammar);
}

void schema_cache_destroy(schema_cache *self)
{
    if (!self)
        return;
    while (self->count > 0)
        forget_oldest(self);
    pthread_mutex_destroy(&self->lock);
    free(self);
}

/* NULL if the schema is not there. */
static const grammar *take_known(schema_cache *self, text_span schema)
{
    cached_schema *entry;
    pthread_mutex_lock(&self->lock);
    TAILQ_FOREACH (entry, &self->entries, link)
        if (entry->length == schema.length && memcmp(entry->text, schema.bytes, schema.length) == 0)
            break;
    if (entry) {
        entry->holder_count++;
        TAILQ_REMOVE(&self->entries, entry, link);
        TAILQ_INSERT_HEAD(&self->entries, entry, link);
    }
    pthread_mutex_unlock(&self->lock);
    return entry ? &entry->grammar : NULL;
}

static void remember(schema_cache *self, cached_schema *entry)
{
    entry->holder_count++;
    pthread_mutex_lock(&self->lock);
    while (self->count == SCHEMA_CACHE_ENTRIES ||
           (self->count > 0 && self->bytes + bytes_of(entry) > SCHEMA_CACHE_BYTES))
        forget_oldest(self);
    TAILQ_INSERT_HEAD(&self->entries, entry, link);
    self->count++;
    self->bytes += bytes_of(entry);
    pthread_mutex_unlock(&self->lock);
}

tenon_status schema_cache_take(schema_cache *self, text_span schema, const grammar **taken,
                               tenon_error *error)
{
    *taken = take_known(self, schema);
    if (*taken)
        return TENON_OK;

    /* Outside the lock, so that no step waits. Of two that race, the unused one ages out. */
    grammar compiled;
    TENON_TRY(schema_compile(schema, &compiled, error));
    self->compiled_count++;
    cached_schema *entry = malloc(sizeof *entry + schema.length);
    if (!entry) {
        grammar_free(&compiled);
        return FAIL_NO_MEMORY(error, "a schema");
    }
    entry->grammar = compiled;
    atomic_init(&entry->holder_count, 1);
    entry->length = schema.length;
    memcpy(entry->text, schema.bytes, schema.length);
    remember(self, entry);
    *taken = &entry->grammar;
    return TENON_OK;
}

uint64_t schema_cache_compiled_count(const schema_cache *self)
{
    return self->compiled_count;
}
