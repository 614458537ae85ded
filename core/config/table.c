/* The one table of settings. After a change, run `make settings-reference` and edit conf/tenon.ini.
 */
#include "config/settings.h"

#define FIELD(field) .name = #field, .offset = offsetof(tenon_settings, field)

static const setting_choice dtypes[] = {
    {"auto", TENON_DTYPE_NONE},
    {"float16", TENON_DTYPE_FLOAT16},
    {"half", TENON_DTYPE_FLOAT16},
    {"bfloat16", TENON_DTYPE_BFLOAT16},
    {"float32", TENON_DTYPE_FLOAT32},
    {"float", TENON_DTYPE_FLOAT32},
    {0},
};

static const setting_choice cache_requests[] = {
    {"auto", CACHE_AUTO},
    {"float16", CACHE_FLOAT16},
    {"bfloat16", CACHE_BFLOAT16},
    {"fp8", CACHE_ANY_E4M3},
    {"fp8_e4m3", CACHE_ANY_E4M3},
    {"fp8_e5m2", CACHE_ANY_E5M2},
    {"fp8_e4m3fn", CACHE_E4M3FN},
    {"fp8_e4m3fnuz", CACHE_E4M3FNUZ},
    {"fp8_e5m2fnuz", CACHE_E5M2FNUZ},
    {0},
};

static const setting_choice load_formats[] = {
    {"auto", LOAD_FORMAT_AUTO},
    {"safetensors", LOAD_FORMAT_SAFETENSORS},
    {"pt", LOAD_FORMAT_PT},
    {"dummy", LOAD_FORMAT_DUMMY},
    {0},
};

static const setting_choice quantizations[] = {
    {"auto", QUANTIZATION_AUTO},
    {"fp8", QUANTIZATION_FP8},
    {"ptpc_fp8", QUANTIZATION_PTPC_FP8},
    {"fbgemm_fp8", QUANTIZATION_FBGEMM_FP8},
    {"compressed-tensors", QUANTIZATION_COMPRESSED_TENSORS},
    {"modelopt", QUANTIZATION_MODELOPT},
    {"gptq", QUANTIZATION_GPTQ},
    {"gptq_marlin", QUANTIZATION_GPTQ_MARLIN},
    {"awq", QUANTIZATION_AWQ},
    {"awq_marlin", QUANTIZATION_AWQ_MARLIN},
    {"marlin", QUANTIZATION_MARLIN},
    {"moe_wna16", QUANTIZATION_MOE_WNA16},
    {0},
};

static const setting_choice preemption_modes[] = {
    {"auto", PREEMPTION_AUTO},
    {"swap", PREEMPTION_SWAP},
    {"recompute", PREEMPTION_RECOMPUTE},
    {0},
};

static const setting_choice probe_isolations[] = {
    {"auto", ISOLATION_AUTO},
    {"always", ISOLATION_ALWAYS},
    {"never", ISOLATION_NEVER},
    {0},
};

static const setting_choice tool_call_parsers[] = {
    {"auto", TOOL_PARSER_AUTO},
    {"hermes", TOOL_PARSER_HERMES},
    {"llama3_json", TOOL_PARSER_LLAMA3_JSON},
    {"mistral", TOOL_PARSER_MISTRAL},
    {0},
};

static const setting_choice reasoning_parsers[] = {
    {"auto", REASONING_AUTO},
    {"qwen3", REASONING_QWEN3},
    {"none", REASONING_NONE},
    {0},
};

static const setting_choice log_levels[] = {
    {"error", TENON_LOG_ERROR}, {"warning", TENON_LOG_WARNING}, {"notice", TENON_LOG_NOTICE},
    {"info", TENON_LOG_INFO},   {"debug", TENON_LOG_DEBUG},     {0},
};

static const setting_row rows[] = {
    {FIELD(model), .section = SECTION_ENGINE, .type = SETTING_TEXT, .is_path = true,
     .is_shared = true, .placeholder = "MODEL", .form = "a folder or ORG/NAME",
     .help = "The model: a Hugging Face folder, or the name of one in the Hugging Face cache."},
    {FIELD(revision), .section = SECTION_ENGINE, .type = SETTING_TEXT, .is_shared = true,
     .placeholder = "REVISION", .form = "a branch, tag or commit",
     .help = "The revision of a model that is given by name. Unset means main."},
    {FIELD(download_dir), .section = SECTION_ENGINE, .type = SETTING_TEXT, .is_path = true,
     .is_shared = true, .placeholder = "FOLDER", .form = "a folder",
     .help = "The cache that tenon pull fills, and in which names are looked up. Unset means "
             "Hugging Face's own, as HF_HUB_CACHE or HF_HOME place it."},
    {FIELD(tokenizer), .section = SECTION_ENGINE, .type = SETTING_TEXT, .is_path = true,
     .is_shared = true, .placeholder = "MODEL", .form = "a folder or ORG/NAME",
     .help = "Where the tokenizer and chat template are, if not with the model."},
    {FIELD(chat_template), .section = SECTION_ENGINE, .type = SETTING_TEXT, .is_path = true,
     .is_shared = true, .placeholder = "TEMPLATE", .form = "a file or Jinja text",
     .help = "The template that turns a chat into a prompt. Unset means the model's own."},
    {FIELD(generation_config), .section = SECTION_ENGINE, .type = SETTING_TEXT, .is_path = true,
     .is_shared = true, .default_value = "auto", .placeholder = "SOURCE",
     .form = "auto, vllm or a folder",
     .help = "Where sampling defaults come from: the model's generation_config.json (auto), "
             "neutral values (vllm), or that file in another folder."},
    {FIELD(load_format), .section = SECTION_ENGINE, .type = SETTING_CHOICE, .is_shared = true,
     .choices = load_formats, .default_value = "auto",
     .help = "Which weight files are read, or pulled. auto prefers safetensors to pt, which is "
             "pytorch_model*.bin. dummy makes random weights, and needs only config.json."},
    {FIELD(quantization), .section = SECTION_ENGINE, .type = SETTING_CHOICE, .is_shared = true,
     .choices = quantizations, .default_value = "auto",
     .help = "auto is the checkpoint's own format, and any other value must match it; only fp8 "
             "and ptpc_fp8 quantize a 16-bit model while loading."},
    {FIELD(dtype), .section = SECTION_ENGINE, .type = SETTING_CHOICE, .choices = dtypes,
     .default_value = "auto",
     .help = "The type of weights and activations. auto is the checkpoint's, or the nearest that "
             "the plugin takes."},
    {FIELD(kv_cache_dtype), .section = SECTION_ENGINE, .type = SETTING_CHOICE,
     .choices = cache_requests, .default_value = "auto",
     .help = "The type of cached keys and values. auto is the checkpoint's KV scheme, or else "
             "dtype. fp8 and fp8_e4m3 mean the device's own E4M3, and fp8_e5m2 its own E5M2."},
    {FIELD(quantization_param_path), .section = SECTION_ENGINE, .type = SETTING_TEXT,
     .is_path = true, .placeholder = "FILE", .form = "a JSON file",
     .help = "Scales for an FP8 cache, in place of the checkpoint's: what tenon calibrate writes, "
             "or vLLM's kv_cache_scales.json."},
    {FIELD(seed), .section = SECTION_ENGINE, .type = SETTING_INTEGER, .default_value = "0",
     .help = "Seeds the requests that bring no seed of their own."},
    {FIELD(max_model_len), .section = SECTION_ENGINE, .type = SETTING_COUNT, .minimum = 1,
     .maximum = 1 << 24, .has_auto = true, .default_value = "auto",
     .help = "The most tokens in a sequence, prompt included. auto is the model's own limit, or as "
             "much of it as the cache holds."},
    {FIELD(max_num_seqs), .section = SECTION_ENGINE, .type = SETTING_COUNT, .minimum = 1,
     .maximum = 1 << 16, .has_auto = true, .default_value = "auto",
     .help = "The most sequences that run at once. auto depends on the device."},
    {FIELD(max_num_batched_tokens), .section = SECTION_ENGINE, .type = SETTING_COUNT, .minimum = 1,
     .maximum = 1 << 20, .has_auto = true, .default_value = "auto",
     .help = "The most tokens in one step, decodes and prefill together. auto depends on the "
             "device."},
    {FIELD(block_size), .section = SECTION_ENGINE, .type = SETTING_COUNT, .minimum = 1,
     .maximum = 1024, .has_auto = true, .default_value = "auto",
     .help = "Tokens in a block of the cache. auto is what the plugin proposes."},
    {FIELD(gpu_memory_utilization), .section = SECTION_ENGINE, .type = SETTING_NUMBER,
     .minimum = 0.01, .maximum = 1, .default_value = "0.9",
     .help = "The share of the device's memory that weights, workspace and cache may take."},
    {FIELD(kv_cache_memory_bytes), .section = SECTION_ENGINE, .type = SETTING_BYTES, .minimum = 1,
     .has_auto = true, .default_value = "auto",
     .help = "The size of the cache, in place of what gpu_memory_utilization leaves for it."},
    {FIELD(num_gpu_blocks_override), .section = SECTION_ENGINE, .type = SETTING_COUNT, .minimum = 1,
     .has_auto = true, .default_value = "auto",
     .help = "The number of blocks in the cache. Set this or kv_cache_memory_bytes, not both."},
    {FIELD(swap_space), .section = SECTION_ENGINE, .type = SETTING_NUMBER, .maximum = 1 << 16,
     .default_value = "4", .help = "GiB of host memory for sequences that are swapped out."},
    {FIELD(preemption_mode), .section = SECTION_ENGINE, .type = SETTING_CHOICE,
     .choices = preemption_modes, .default_value = "auto",
     .help = "Whether a sequence that must give up its blocks is swapped out, while swap_space "
             "lasts, or computed again. auto swaps those of 2,048 tokens or more."},
    {FIELD(enable_prefix_caching), .section = SECTION_ENGINE, .type = SETTING_BOOLEAN,
     .default_value = "true", .help = "Reuse the blocks of prompts that start alike."},
    {FIELD(enable_chunked_prefill), .section = SECTION_ENGINE, .type = SETTING_BOOLEAN,
     .default_value = "true", .help = "Spread a long prompt over several steps."},
    {FIELD(enforce_eager), .section = SECTION_ENGINE, .type = SETTING_BOOLEAN,
     .default_value = "false", .help = "Run every step call by call, without graphs."},
    {FIELD(tensor_parallel_size), .section = SECTION_ENGINE, .type = SETTING_COUNT, .minimum = 1,
     .maximum = MAX_RANKS, .default_value = "1",
     .help = "The devices of this node that share the model, starting with the chosen one."},
    {FIELD(admission_lookahead), .section = SECTION_ENGINE, .type = SETTING_COUNT, .maximum = 8192,
     .default_value = "4096",
     .help = "A request starts only if the cache has room for this many steps of expected growth. "
             "0 starts whatever fits now, and preempts more."},
    {FIELD(step_timeout), .section = SECTION_ENGINE, .type = SETTING_COUNT, .minimum = 1,
     .maximum = 86400, .default_value = "120",
     .help = "Seconds after which a step that has not ended counts as a device fault."},

    {FIELD(backend), .section = SECTION_BACKEND, .type = SETTING_TEXT, .is_path = true,
     .path_separator = ',', .default_value = "auto", .placeholder = "NAME|PATH",
     .pattern = "^(,? *([A-Za-z0-9_.-]+|[^,]*/[^,]*) *(,|$))+$",
     .form = "auto, or plugins' names or paths between commas",
     .help = "The plugins to try, in order of preference. No other is ever used in their place."},
    {FIELD(device), .section = SECTION_BACKEND, .type = SETTING_TEXT, .default_value = "auto",
     .placeholder = "DEVICE", .pattern = "^[A-Za-z][A-Za-z0-9_-]{0,30}(:[0-9]{1,6})?$",
     .form = "auto, KIND or KIND:INDEX", .help = "The device to run on, as tenon probe lists it."},
    {FIELD(plugin_path), .section = SECTION_BACKEND, .type = SETTING_TEXT, .is_path = true,
     .path_separator = ':', .placeholder = "FOLDERS", .form = "folders between colons",
     .help = "Where to look for plugins, before the install's own folder."},
    {FIELD(require_native), .section = SECTION_BACKEND, .type = SETTING_BOOLEAN,
     .default_value = "false", .help = "Refuse a device that converts a type in software."},
    {FIELD(allow_cpu_fallback), .section = SECTION_BACKEND, .type = SETTING_BOOLEAN,
     .default_value = "false",
     .help = "Use the CPU, with a warning, on a host whose GPU no plugin can drive."},
    {FIELD(probe_isolation), .section = SECTION_BACKEND, .type = SETTING_CHOICE,
     .choices = probe_isolations, .default_value = "auto",
     .help = "Try each plugin in a child process first, and skip it if it crashes or hangs there. "
             "auto spares Tenon's own plugins the time, except in tenon probe."},
    {FIELD(probe_timeout), .section = SECTION_BACKEND, .type = SETTING_COUNT, .minimum = 1,
     .maximum = 86400, .default_value = "30",
     .help = "Seconds after which a plugin counts as hung in that child process."},

    {FIELD(host), .section = SECTION_SERVER, .type = SETTING_TEXT, .default_value = "127.0.0.1",
     .placeholder = "ADDRESS", .form = "an address or a host's name",
     .help = "Where the server listens. 0.0.0.0 or :: lets other machines in."},
    {FIELD(port), .section = SECTION_SERVER, .type = SETTING_COUNT, .maximum = 65535,
     .default_value = "8000", .help = "The server's port. 0 takes a free one, which is logged."},
    {FIELD(served_model_name), .section = SECTION_SERVER, .type = SETTING_TEXT, .takes_many = true,
     .placeholder = "NAMES", .form = "names between commas",
     .help =
         "What clients call the model. Replies carry the first. Unset means the value of model."},
    {FIELD(api_key), .section = SECTION_SERVER, .type = SETTING_TEXT, .is_secret = true,
     .takes_many = true, .placeholder = "KEYS", .form = "keys between commas",
     .help =
         "Clients must send one of these as a bearer token. Unset means VLLM_API_KEY, or none."},
    {FIELD(ssl_certfile), .section = SECTION_SERVER, .type = SETTING_TEXT, .is_path = true,
     .placeholder = "FILE", .form = "a PEM file",
     .help = "The certificate chain, which turns HTTPS on."},
    {FIELD(ssl_keyfile), .section = SECTION_SERVER, .type = SETTING_TEXT, .is_path = true,
     .placeholder = "FILE", .form = "a PEM file",
     .help = "The certificate's key, if it is not in ssl_certfile."},
    {FIELD(allowed_origins), .section = SECTION_SERVER, .type = SETTING_TEXT,
     .placeholder = "ORIGINS", .form = "origins between commas or in a JSON array, or *",
     .help = "The web pages that may call the server from a browser (CORS)."},
    {FIELD(allow_credentials), .section = SECTION_SERVER, .type = SETTING_BOOLEAN,
     .default_value = "false", .help = "Let the pages of allowed_origins send cookies."},
    {FIELD(enable_auto_tool_choice), .section = SECTION_SERVER, .type = SETTING_BOOLEAN,
     .default_value = "true", .help = "Let the model decide whether to call a tool."},
    {FIELD(tool_call_parser), .section = SECTION_SERVER, .type = SETTING_CHOICE,
     .choices = tool_call_parsers, .default_value = "auto",
     .help = "How the model writes tool calls. With auto, the chat template tells."},
    {FIELD(reasoning_parser), .section = SECTION_SERVER, .type = SETTING_CHOICE,
     .choices = reasoning_parsers, .default_value = "auto",
     .help = "How the model marks its thinking. With auto, the chat template tells."},
    {FIELD(max_logprobs), .section = SECTION_SERVER, .type = SETTING_COUNT,
     .maximum = TENON_MAX_TOP_LOGPROBS, .default_value = "20",
     .help = "The most top tokens that a request may ask for at each position."},
    {FIELD(max_request_bytes), .section = SECTION_SERVER, .type = SETTING_BYTES, .minimum = 1,
     .maximum = 1 << 30, .default_value = "16MiB", .help = "A larger body gets status 413."},
    {FIELD(max_queued_requests), .section = SECTION_SERVER, .type = SETTING_COUNT, .minimum = 1,
     .default_value = "4096",
     .help = "While this many requests await their first token, others get status 429."},
    {FIELD(max_queued_bytes), .section = SECTION_SERVER, .type = SETTING_BYTES, .minimum = 1,
     .default_value = "256MiB", .help = "The same for the memory of their bodies and prompts."},
    {FIELD(tokenizer_threads), .section = SECTION_SERVER, .type = SETTING_COUNT, .minimum = 1,
     .maximum = 256, .default_value = "4",
     .help = "Threads that parse and tokenize requests. They sleep when there are none."},
    {FIELD(client_timeout), .section = SECTION_SERVER, .type = SETTING_COUNT, .minimum = 1,
     .maximum = 86400, .default_value = "120",
     .help = "Seconds after which a client that should send or read, and does not, is dropped."},
    {FIELD(shutdown_timeout), .section = SECTION_SERVER, .type = SETTING_COUNT, .maximum = 86400,
     .default_value = "25", .help = "Seconds that open requests have to end after SIGTERM."},

    {FIELD(log_level), .section = SECTION_LOG, .type = SETTING_CHOICE, .choices = log_levels,
     .default_value = "info", .help = "The least urgent messages that are logged."},
};

setting_table settings_table(void)
{
    return (setting_table){rows, ARRAY_LENGTH(rows)};
}

const char *settings_quantization_name(quantization_request request)
{
    const setting_choice *choice = quantizations;
    while (choice->value != (int)request)
        choice++;
    return choice->name;
}

const char *settings_section_name(setting_section section)
{
    switch (section) {
    case SECTION_ENGINE:
        return "engine";
    case SECTION_BACKEND:
        return "backend";
    case SECTION_SERVER:
        return "server";
    case SECTION_LOG:
        return "log";
    case SECTION_NONE:
        break;
    }
    return "";
}
