"""Seeds for what an operator or a client writes: settings, requests and JSON schemas."""

import json
from collections.abc import Iterator

from grammar.schemas import EXAMPLES, SHAPES, TREE
from seeds_checkpoint import Files

SAMPLING = {"temperature": 0.7, "top_p": 0.9, "top_k": 5, "min_p": 0.1, "seed": 1, "n": 2}
PENALTIES = {"presence_penalty": 1, "frequency_penalty": 0.5, "repetition_penalty": 1.1}
STOPPING = {"stop": ["a", "é"], "stop_token_ids": [5], "min_tokens": 1, "max_tokens": 2}
STREAM = {"stream": True, "stream_options": {"include_usage": True, "continuous_usage_stats": True}}
SAW = {"type": "function", "function": {"name": "saw", "parameters": TREE}}
CALL = {"id": "c", "type": "function", "function": {"name": "saw", "arguments": '{"size": 1}'}}
ASKED = [{"role": "user", "content": [{"type": "text", "text": "é"}]}]
CALLED = [
    {"role": "assistant", "tool_calls": [CALL]},
    {"role": "tool", "tool_call_id": "c", "content": "1"},
]

COMPLETIONS = [
    {"model": "m", "prompt": "The tenon", "logit_bias": {"5": 3}, "user": "u"} | SAMPLING,
    {"prompt": ["a", "b"], "echo": True, "logprobs": 2, "return_token_ids": True} | PENALTIES,
    {"prompt": [[3, 4], [5]], "ignore_eos": True, "logprobs": 1} | STOPPING | STREAM,
    {"prompt": [300, 4], "response_format": {"type": "json_object"}, "max_tokens": 3},
]
CHATS = [
    {"messages": ASKED, "logprobs": True, "top_logprobs": 2, "chat_template_kwargs": {"a": [1]}},
    {"messages": ASKED + CALLED, "tools": [SAW], "parallel_tool_calls": False} | STREAM,
    {"messages": ASKED, "tools": [SAW], "tool_choice": "required", "max_completion_tokens": 3},
    {
        "messages": ASKED,
        "tools": [SAW],
        "tool_choice": {"type": "function", "function": {"name": "saw"}},
    }
    | STREAM,
    {
        "messages": ASKED,
        "response_format": {"type": "json_schema", "json_schema": {"name": "s", "schema": SHAPES}},
    },
]
HEADERS = "Host: h\r\nAuthorization: Bearer key\r\nOrigin: http://a.example\r\n"
PREFLIGHT = "Access-Control-Request-Method: POST\r\nAccess-Control-Request-Headers: a, b\r\n"


def request() -> Iterator[Files]:
    yield from ({"/v1/completions": body} for body in COMPLETIONS)
    yield from ({"/v1/chat/completions": body} for body in CHATS)
    yield {"/tokenize": {"prompt": "a é", "add_special_tokens": False}}
    yield {"/tokenize": {"messages": ASKED, "add_generation_prompt": True}}
    yield {"/detokenize": {"tokens": [1, 200, 300]}}

    for route in ("/v1/models", "/v1/models/%6D", "/metrics", "/health?a=b", "/tokenizer_info"):
        yield {"raw": f"GET {route} HTTP/1.1\r\n{HEADERS}\r\n"}
    yield {"raw": f"OPTIONS /v1/completions HTTP/1.1\r\n{HEADERS}{PREFLIGHT}\r\n"}
    body = json.dumps({"prompt": "a"} | STREAM)
    chunks = f"Transfer-Encoding: chunked\r\n\r\n{len(body):x}\r\n{body}\r\n0\r\n\r\n"
    whole = f"Expect: 100-continue\r\nContent-Length: {len(body)}\r\n\r\n{body}"
    for rest in (chunks, whole):
        posted = f"POST /v1/completions HTTP/1.1\r\n{HEADERS}{rest}"
        yield {"raw": f"HEAD /version HTTP/1.1\r\n\r\n{posted}{posted}"}


def schema() -> Iterator[Files]:
    yield from ({"schema": schema} for schema, _ in EXAMPLES)


def ini() -> Iterator[Files]:
    for text in (
        "[engine]\nmodel = '~/a b' ; c\nmax_model_len = 8K\nkv_cache_dtype = fp8\nseed = 3\n",
        "\ufeff[Engine]\r\n  Gpu-Memory-Utilization: 0.5\r\nkv_cache_memory_bytes = 1.5GiB\r\n",
        "[engine:cpu]\ndtype = float32\nenforce_eager = yes # c\n[plugin:cpu]\nthreads = 2\n",
        "[backend]\nbackend = a, /b.so\ndevice = cuda:1\nplugin_path = /a:/b\n",
        "[log]\nlog_level = debug",
        '[server]\nport = 0\napi_key = "a,b"\nmax_request_bytes = 4m\nhost = ::1\n',
        "[engine]\ntrust_remote_code = true\nswap_space = 1e-1\nblock_size = auto\n",
    ):
        yield {"tenon.ini": text}
    for pair in ("TENON_MAX_NUM_SEQS=1k", "TENON_PORT=tcp://10.0.0.1:80", "TENON_SWAP_SPACE=.5"):
        yield {"variable": pair}
