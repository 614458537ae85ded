"""The names and shapes of each family's tensors, as transformers saves them."""

from typing import Any

Config = dict[str, Any]
Shapes = dict[str, tuple[int, ...]]


def _linear(name: str, rows: int, columns: int, has_bias: bool = False) -> Shapes:
    return {f"{name}.weight": (rows, columns)} | ({f"{name}.bias": (rows,)} if has_bias else {})


def _layer_norm(name: str, width: int) -> Shapes:
    return {f"{name}.weight": (width,), f"{name}.bias": (width,)}


def _within(prefix: str, shapes: Shapes) -> Shapes:
    return {f"{prefix}.{name}": shape for name, shape in shapes.items()}


def _ffn(config: Config, prefix: str, width: int) -> Shapes:
    hidden, bias = config["hidden_size"], config.get("mlp_bias", False)
    is_mixtral = config["model_type"] == "mixtral"
    gate, up, down = ("w1", "w3", "w2") if is_mixtral else ("gate_proj", "up_proj", "down_proj")
    shapes = _linear(gate, width, hidden, bias) | _linear(up, width, hidden, bias)
    return _within(prefix, shapes | _linear(down, hidden, width, bias))


def expert_count(config: Config) -> int:
    return config.get("num_experts", config.get("num_local_experts", 0))


def _feed_forward(config: Config, layer: int) -> Shapes:
    hidden, width, count = config["hidden_size"], config["intermediate_size"], expert_count(config)
    step = config.get("decoder_sparse_step", 1)
    if not count or layer in config.get("mlp_only_layers", []) or (layer + 1) % step:
        return _ffn(config, "mlp", width)
    shapes = _linear("gate", count, hidden)
    for expert in range(count):
        shapes |= _ffn(config, f"experts.{expert}", config.get("moe_intermediate_size", width))
    if shared_width := config.get("shared_expert_intermediate_size"):
        shapes |= _ffn(config, "shared_expert", shared_width)
        shapes |= _linear("shared_expert_gate", 1, hidden)
    return _within("block_sparse_moe" if config["model_type"] == "mixtral" else "mlp", shapes)


def _llama_shapes(config: Config) -> Shapes:
    hidden, heads = config["hidden_size"], config["num_attention_heads"]
    head_size = config.get("head_dim", hidden // heads)
    queries, keys = heads * head_size, config.get("num_key_value_heads", heads) * head_size
    output_bias = config.get("attention_bias", False)
    qkv_bias = output_bias or config["model_type"].startswith("qwen2")
    attention: Shapes = {}
    for name, rows in (("q_proj", queries), ("k_proj", keys), ("v_proj", keys)):
        attention |= _linear(name, rows, hidden, qkv_bias)
    attention |= _linear("o_proj", hidden, queries, output_bias)
    if config["model_type"].startswith("qwen3"):
        attention |= {"q_norm.weight": (head_size,), "k_norm.weight": (head_size,)}
    norms = {"input_layernorm.weight": (hidden,), "post_attention_layernorm.weight": (hidden,)}

    table = (config["vocab_size"], hidden)
    shapes = {"model.embed_tokens.weight": table, "model.norm.weight": (hidden,)}
    if not config.get("tie_word_embeddings"):
        shapes["lm_head.weight"] = table
    for layer in range(config["num_hidden_layers"]):
        modules = _within("self_attn", attention) | _feed_forward(config, layer) | norms
        shapes |= _within(f"model.layers.{layer}", modules)
    return shapes


def _opt_shapes(config: Config) -> Shapes:
    hidden, width, bias = config["hidden_size"], config["ffn_dim"], config.get("enable_bias", True)
    modules = _linear("fc1", width, hidden, bias) | _linear("fc2", hidden, width, bias)
    modules |= _layer_norm("self_attn_layer_norm", hidden) | _layer_norm("final_layer_norm", hidden)
    for name in ("q", "k", "v", "out"):
        modules |= _linear(f"self_attn.{name}_proj", hidden, hidden, bias)
    shapes = _linear("embed_tokens", config["vocab_size"], hidden)
    shapes |= _linear("embed_positions", config["max_position_embeddings"] + 2, hidden)
    for layer in range(config["num_hidden_layers"]):
        shapes |= _within(f"layers.{layer}", modules)
    return _within("model.decoder", shapes | _layer_norm("final_layer_norm", hidden))


def _gpt2_shapes(config: Config) -> Shapes:
    hidden = config["n_embd"]
    modules = _layer_norm("ln_1", hidden) | _layer_norm("ln_2", hidden)
    for name, inputs, outputs in (
        ("attn.c_attn", hidden, 3 * hidden),
        ("attn.c_proj", hidden, hidden),
        ("mlp.c_fc", hidden, 4 * hidden),
        ("mlp.c_proj", 4 * hidden, hidden),
    ):
        modules |= {f"{name}.weight": (inputs, outputs), f"{name}.bias": (outputs,)}
    shapes = _linear("wte", config["vocab_size"], hidden)
    shapes |= _linear("wpe", config.get("n_positions", 1024), hidden)
    for layer in range(config["n_layer"]):
        shapes |= _within(f"h.{layer}", modules)
    return _within("transformer", shapes | _layer_norm("ln_f", hidden))


def tensor_shapes(config: Config) -> Shapes:
    return {"opt": _opt_shapes, "gpt2": _gpt2_shapes}.get(config["model_type"], _llama_shapes)(
        config
    )
