#include "target.h"

#include "base/file.h"
#include "base/log.h"

#include <stdlib.h>
#include <string.h>

static const struct {
    const char *name;
    fuzz_target *run;
} targets[] = {
    {"safetensors", fuzz_safetensors},
    {"torch", fuzz_torch},
    {"model_config", fuzz_model_config},
    {"scales", fuzz_scales},
    {"tokenizer", fuzz_tokenizer},
    {"template", fuzz_template},
    {"request", fuzz_request},
    {"schema", fuzz_schema},
    {"ini", fuzz_ini},
};

static void check_line(void *context, tenon_log_level level, const char *line)
{
    (void)context, (void)level;
    PROMISE(!strchr(line, '\n'));
}

fuzz_target *fuzz_target_named(const char *name)
{
    log_set_sink(check_line, NULL);
    for (size_t i = 0; i < ARRAY_LENGTH(targets); i++)
        if (strcmp(name, targets[i].name) == 0)
            return targets[i].run;
    fprintf(stderr, "no target is called \"%s\"; name one of:", name);
    for (size_t i = 0; i < ARRAY_LENGTH(targets); i++)
        fprintf(stderr, " %s", targets[i].name);
    fputc('\n', stderr);
    exit(2);
}

void fuzz_broken(const char *promise, const char *file, int line)
{
    fprintf(stderr, "%s:%d: broken promise: %s\n", file, line, promise);
    abort();
}

bool fuzz_succeeded(tenon_status status, const tenon_error *error)
{
    PROMISE(status == TENON_OK || error->message[0]);
    return status == TENON_OK;
}

const char *fuzz_source_path(const char *name)
{
    static char path[PATH_MAX];
    const char *root = getenv("TEST_SOURCE_DIR");
    tenon_error error;
    PROMISE(root && path_join(path, root, name, &error) == TENON_OK);
    return path;
}

const tokenizer *fuzz_shared_tokenizer(void)
{
    static tokenizer *shared;
    tenon_error error;
    if (!shared)
        PROMISE(tokenizer_open(fuzz_source_path(FUZZ_TOKENIZER), &shared, &error) == TENON_OK);
    return shared;
}

void fuzz_touch(const void *bytes, size_t size)
{
    static volatile uint8_t sink;
    uint8_t sum = 0;
    for (size_t i = 0; i < size; i++)
        sum ^= ((const uint8_t *)bytes)[i];
    sink = sum ^ sink;
}
