/* The cpu plugin, made to behave like an accelerator: samples arrive only when they are waited
 * for, so steps overlap, and it has graphs. Its `fault` option breaks it in one way at a time,
 * and its `gate` option lets a test say when it may go on. */
#include <tenon/backend.h>

#include <dlfcn.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

enum {
    MAX_CALLS = 64,
    MAX_SAMPLES = 256,
    FAULTY_WAIT = 4,
    LAST_KEY = 280
};

typedef struct recorded_call {
    enum {
        EMBED,
        LINEAR,
        FFN,
        WRITE,
        ATTEND
    } kind;
    union {
        tenon_embed_args embed;
        tenon_linear_args linear;
        tenon_ffn_args ffn;
        tenon_write_args write;
        tenon_attention_args attend;
    };
    tenon_operand operand;
} recorded_call;

struct tenon_graph {
    uint64_t key;
    uint32_t count;
    recorded_call calls[MAX_CALLS];
};

static const tenon_backend *cpu;
static struct {
    const char *fault;
    FILE *gate; /* or NULL */
    tenon_graph *capture;
    uint64_t key;
    uint32_t capture_count, wait_count;
    tenon_sample samples[MAX_SAMPLES], *sample_target;
    uint32_t sample_count;
} state;

static bool has_fault(const char *name)
{
    return strcmp(state.fault, name) == 0;
}

static tenon_status open_device(const tenon_host *host, const tenon_open_args *args,
                                tenon_device **device, tenon_error *error)
{
    memset(&state, 0, sizeof state);
    state.fault = host->option(host->context, "fault");
    const char *gate = host->option(host->context, "gate");
    state.gate = gate && *gate ? fopen(gate, "re") : NULL;
    return cpu->device->open(host, args, device, error);
}

/* ---- Late samples ---- */

static tenon_status sample(tenon_device *device, const tenon_sample_args *args, tenon_error *error)
{
    if (state.sample_count > 0 || args->count > MAX_SAMPLES)
        return TENON_FAIL(error, TENON_ERROR_INVALID, "too many samples are in flight");
    if (state.gate)
        fgetc(state.gate);
    state.sample_target = args->samples;
    state.sample_count = args->count;
    memset(args->samples, 0xFF, args->count * sizeof(tenon_sample));

    tenon_sample_args diverted = *args;
    diverted.samples = state.samples;
    return cpu->token->sample(device, &diverted, error);
}

static tenon_status wait_for(tenon_device *device, uint64_t mark, uint32_t timeout_ms,
                             tenon_error *error)
{
    const bool has_recovered = has_fault("stall") && state.wait_count == FAULTY_WAIT;
    if (timeout_ms == 0 && !has_recovered)
        return TENON_FAIL(error, TENON_ERROR_TIMEOUT, "still running");
    if (++state.wait_count == FAULTY_WAIT && has_fault("stall"))
        return TENON_FAIL(error, TENON_ERROR_TIMEOUT, "still running");
    if (state.wait_count >= FAULTY_WAIT && has_fault("device"))
        return TENON_FAIL(error, TENON_ERROR_DEVICE, "the device fell off the bus");

    if (state.sample_count > 0)
        memcpy(state.sample_target, state.samples, state.sample_count * sizeof(tenon_sample));
    state.sample_count = 0;
    return cpu->device->wait(device, mark, timeout_ms, error);
}

/* ---- Graphs ---- */

/* Steps that end in a prompt's middle cannot be captured. */
static tenon_status plan(tenon_device *device, const tenon_batch *batch, tenon_plan *planned,
                         tenon_error *error)
{
    TENON_TRY(cpu->step->plan(device, batch, planned, error));
    state.key = has_fault("many_keys") ? MIN(batch->lengths[0], LAST_KEY) : batch->output_count;
    planned->graph_key = state.key;
    return TENON_OK;
}

static tenon_status perform(tenon_device *device, recorded_call call, tenon_error *error)
{
    if (state.capture) {
        if (state.capture->count == MAX_CALLS)
            return TENON_FAIL(error, TENON_ERROR_INVALID, "the model has too many layers");
        state.capture->calls[state.capture->count++] = call;
        return TENON_OK;
    }
    switch (call.kind) {
    case EMBED:
        return cpu->token->embed(device, &call.embed, error);
    case LINEAR:
        call.linear.operand = &call.operand;
        return cpu->gemm->linear(device, &call.linear, error);
    case FFN:
        call.ffn.operand = &call.operand;
        return cpu->gemm->ffn(device, &call.ffn, error);
    case WRITE:
        return cpu->cache->write(device, &call.write, error);
    default:
        return cpu->attention->run(device, &call.attend, error);
    }
}

static tenon_status embed(tenon_device *device, const tenon_embed_args *args, tenon_error *error)
{
    return perform(device, (recorded_call){.kind = EMBED, .embed = *args}, error);
}

static tenon_status linear(tenon_device *device, const tenon_linear_args *args, tenon_error *error)
{
    const recorded_call call = {.kind = LINEAR, .linear = *args, .operand = *args->operand};
    return perform(device, call, error);
}

static tenon_status ffn(tenon_device *device, const tenon_ffn_args *args, tenon_error *error)
{
    if (state.capture && state.capture_count > 1 && has_fault("late_capture"))
        return TENON_FAIL(error, TENON_ERROR_NO_MEMORY, "no room for a graph");
    const recorded_call call = {.kind = FFN, .ffn = *args, .operand = *args->operand};
    return perform(device, call, error);
}

static tenon_status write_cache(tenon_device *device, const tenon_write_args *args,
                                tenon_error *error)
{
    return perform(device, (recorded_call){.kind = WRITE, .write = *args}, error);
}

static tenon_status attend(tenon_device *device, const tenon_attention_args *args,
                           tenon_error *error)
{
    return perform(device, (recorded_call){.kind = ATTEND, .attend = *args}, error);
}

static tenon_status capture_begin(tenon_device *device, tenon_error *error)
{
    (void)device;
    state.capture = calloc(1, sizeof *state.capture);
    if (!state.capture)
        return TENON_FAIL(error, TENON_ERROR_NO_MEMORY, "no room for a graph");
    state.capture->key = state.key;
    state.capture_count++;
    return TENON_OK;
}

static tenon_status capture_end(tenon_device *device, tenon_graph **graph, tenon_error *error)
{
    (void)device;
    (void)error;
    *graph = state.capture;
    state.capture = NULL;
    return TENON_OK;
}

static tenon_status replay(tenon_device *device, tenon_graph *graph, tenon_error *error)
{
    if (graph->key != state.key)
        return TENON_FAIL(error, TENON_ERROR_INVALID, "a graph was replayed under another key");
    for (uint32_t i = 0; i < graph->count; i++) {
        /* As if the call had been lost in the capture, and its old result were read. */
        if (graph->calls[i].kind == FFN && has_fault("stale_graph"))
            continue;
        TENON_TRY(perform(device, graph->calls[i], error));
    }
    return cpu->step->end(device, error);
}

static void destroy_graph(tenon_device *device, tenon_graph *graph)
{
    (void)device;
    free(graph);
}

/* ---- The tables ---- */

static const tenon_backend *load_cpu(void)
{
    char path[PATH_MAX];
    const char *build = getenv("TEST_BUILD_DIR");
    snprintf(path, sizeof path, "%s/.libs/cpu.so", build ? build : ".");
    void *library = dlopen(path, RTLD_NOW);
    const tenon_backend *(*entry)(void) = NULL;
    if (library)
        *(void **)&entry = dlsym(library, "tenon_backend_v1");
    return entry ? entry() : NULL;
}

static const tenon_option fault_option = {
    .size = sizeof fault_option,
    .type = TENON_OPTION_CHOICE,
    .name = "fault",
    .default_value = "none",
    .help = "What goes wrong",
    .choices = (const char *const[]){"none", "stale_graph", "late_capture", "many_keys", "device",
                                     "stall", NULL},
};

static const tenon_option gate_option = {
    .size = sizeof gate_option,
    .type = TENON_OPTION_STRING,
    .name = "gate",
    .default_value = "",
    .help = "A FIFO. Opening waits for its writer, and each step for a byte or its end",
};

const tenon_backend *tenon_backend_v1(void)
{
    static const tenon_option *options[16] = {&fault_option, &gate_option};
    static tenon_device_ops device;
    static tenon_step_ops step;
    static tenon_cache_ops cache;
    static tenon_gemm_ops gemm;
    static tenon_token_ops token;
    static const tenon_attention_ops attention = {sizeof attention, attend};
    static const tenon_graph_ops graph = {sizeof graph, capture_begin, capture_end, replay,
                                          destroy_graph};
    static const tenon_backend backend = {
        .size = sizeof backend,
        .name = "lagging",
        .version = "1",
        .description = "The cpu plugin, behind a queue",
        .options = options,
        .device = &device,
        .step = &step,
        .cache = &cache,
        .attention = &attention,
        .gemm = &gemm,
        .token = &token,
        .graph = &graph,
    };

    cpu = load_cpu();
    if (!cpu)
        return NULL;
    for (size_t i = 0; cpu->options[i]; i++)
        options[i + 2] = cpu->options[i];
    device = *cpu->device;
    device.open = open_device;
    device.wait = wait_for;
    step = *cpu->step;
    step.plan = plan;
    cache = *cpu->cache;
    cache.write = write_cache;
    gemm = *cpu->gemm;
    gemm.linear = linear;
    gemm.ffn = ffn;
    token = *cpu->token;
    token.embed = embed;
    token.sample = sample;
    return &backend;
}
