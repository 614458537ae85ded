#include "fake_device.h"

#include <stdlib.h>
#include <string.h>

#define TEXT_OPTION(key, value, text)                                                              \
    &(const tenon_option)                                                                          \
    {                                                                                              \
        .size = sizeof(tenon_option), .name = (key), .default_value = (value), .help = (text)      \
    }

const tenon_option *const fake_options[] = {
    TEXT_OPTION("kind", "acme", "The kind of device that it drives; host is the host"),
    TEXT_OPTION("architectures", "1", "One character for each device that it finds"),
    TEXT_OPTION("native", "bfloat16", "Types that it has in hardware, between spaces"),
    TEXT_OPTION("emulated", "", "Types that it converts in software"),
    TEXT_OPTION("emulates_on", "", "Architectures on which nothing is native"),
    TEXT_OPTION("problem", "", "Why its devices cannot be used"),
    TEXT_OPTION("warning", "", "The warning in its verdicts"),
    &(const tenon_option){.size = sizeof(tenon_option),
                          .type = TENON_OPTION_INTEGER,
                          .name = "rank",
                          .default_value = "0",
                          .minimum = -5,
                          .maximum = 5},
    &(const tenon_option){.size = sizeof(tenon_option),
                          .type = TENON_OPTION_BOOLEAN,
                          .name = "opens",
                          .default_value = "true"},
    &(const tenon_option){.size = sizeof(tenon_option),
                          .type = TENON_OPTION_CHOICE,
                          .name = "blocks",
                          .default_value = "any",
                          .choices = (const char *const[]){"any", "fixed", NULL}},
    NULL,
};

struct tenon_device {
    const tenon_host *host;
};

static const char *option(const tenon_host *host, const char *name)
{
    return host->option(host->context, name);
}

static bool lists(const char *list, tenon_dtype dtype)
{
    static const char *const names[] = {
        [TENON_DTYPE_FLOAT32] = " float32 ",       [TENON_DTYPE_FLOAT16] = " float16 ",
        [TENON_DTYPE_BFLOAT16] = " bfloat16 ",     [TENON_DTYPE_FP8_E4M3FN] = " e4m3fn ",
        [TENON_DTYPE_FP8_E5M2] = " e5m2 ",         [TENON_DTYPE_FP8_E4M3FNUZ] = " e4m3fnuz ",
        [TENON_DTYPE_FP8_E5M2FNUZ] = " e5m2fnuz ",
    };
    char padded[256];
    snprintf(padded, sizeof padded, " %s ", list);
    return strstr(padded, names[dtype]) != NULL;
}

static tenon_support support_for(const tenon_host *host, tenon_dtype dtype)
{
    if (lists(option(host, "native"), dtype))
        return TENON_SUPPORT_NATIVE;
    return lists(option(host, "emulated"), dtype) ? TENON_SUPPORT_EMULATED
                                                  : TENON_SUPPORT_UNSUPPORTED;
}

static tenon_status probe(const tenon_host *host, tenon_device_found *found, void *context,
                          tenon_error *error)
{
    const char *architectures = option(host, "architectures");
    if (!*architectures)
        return TENON_FAIL(error, TENON_ERROR_UNAVAILABLE, "libacme.so.1 is missing");
    for (uint32_t i = 0; architectures[i]; i++) {
        tenon_device_info device = {
            .size = sizeof device, .index = i, .architecture = {architectures[i]}, .name = "Fake"};
        snprintf(device.kind, sizeof device.kind, "%s", option(host, "kind"));
        snprintf(device.problem, sizeof device.problem, "%s", option(host, "problem"));
        device.is_host = strcmp(device.kind, "host") == 0;
        found(context, &device);
    }
    return TENON_OK;
}

static tenon_status supports(const tenon_host *host, const tenon_device_info *device,
                             const tenon_requirements *requirements, tenon_verdict *verdict,
                             tenon_error *error)
{
    (void)error;
    const char *reason = "as its options say";
    if (strcmp(device->kind, option(host, "kind")) != 0)
        reason = "another kind of device";
    else if (requirements->features || requirements->head_size % 2)
        reason = "an unusual model";
    else if (!support_for(host, requirements->model_dtype))
        reason = "no such model type";
    else if (!support_for(host, requirements->cache_dtype))
        reason = "no such cache type";
    else if (strpbrk(option(host, "emulates_on"), device->architecture))
        verdict->support = TENON_SUPPORT_EMULATED;
    else
        verdict->support = support_for(host, requirements->cache_dtype);

    const bool follows = requirements->block_size && strcmp(option(host, "blocks"), "any") == 0;
    verdict->block_size = follows ? requirements->block_size : 16;
    verdict->priority = (int32_t)strtol(option(host, "rank"), NULL, 10);
    snprintf(verdict->reason, sizeof verdict->reason, "%s", reason);
    snprintf(verdict->warning, sizeof verdict->warning, "%s", option(host, "warning"));
    return TENON_OK;
}

static tenon_status open_device(const tenon_host *host, const tenon_open_args *args,
                                tenon_device **device, tenon_error *error)
{
    (void)args;
    if (strcmp(option(host, "opens"), "true") != 0)
        return TENON_FAIL(error, TENON_ERROR_DEVICE, "another process holds it");
    *device = malloc(sizeof **device);
    if (!*device)
        return TENON_FAIL(error, TENON_ERROR_NO_MEMORY, "out of memory");
    (*device)->host = host;
    return TENON_OK;
}

static void close_device(tenon_device *device)
{
    device->host->log(device->host->context, TENON_LOG_INFO, "closed");
    free(device);
}

const tenon_device_ops fake_device_ops = {
    .size = sizeof fake_device_ops,
    .probe = probe,
    .supports = supports,
    .open = open_device,
    .close = close_device,
};
