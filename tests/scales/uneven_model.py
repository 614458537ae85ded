"""A small model whose heads differ so much in size that a scale in the wrong place shows."""

import json
import shutil
from array import array
from pathlib import Path
from typing import Any

from seeded_model import Config, Tensor, seeded_tokens, seeded_weights, write_model

RECORDED_PATH = Path(__file__).with_name("recorded.json")
TOKENIZER_PATH = Path(__file__).parents[1] / "text/recorded/llama3/tokenizer.json"  # adds BOS

LAYERS, HEADS, HEAD_SIZE, HIDDEN = 2, 4, 64, 96
CONFIG: Config = {
    "architectures": ["LlamaForCausalLM"],
    "model_type": "llama",
    "torch_dtype": "float32",
    "vocab_size": 700,
    "num_hidden_layers": LAYERS,
    "hidden_size": HIDDEN,
    "intermediate_size": 160,
    "num_attention_heads": HEADS,
    "head_dim": HEAD_SIZE,
    "max_position_embeddings": 256,
    "attention_bias": True,
}

# [layer][head]. At 256, a head goes beyond what E4M3 holds without a scale.
KEY_GAINS = [[1, 256, 1 / 64, 8], [16, 1 / 32, 256, 1]]
VALUE_GAINS = [[256, 1, 8, 1 / 64], [1 / 32, 16, 1, 256]]

WORDS = "the a tenon fits its mortise and holds without glue , . café 42 oak wedge".split()
TEXT = "".join(
    " ".join(WORDS[i] for i in seeded_tokens(f"line {line}", 9, len(WORDS))) + "\n"
    for line in range(24)
)
WINDOWS = (7, 16, 50, 128, 256)

Table = list[list[float]]  # [layer][head]


def floats(values: list[float], *shape: int) -> Tensor:
    return Tensor("F32", shape, array("f", values).tobytes())


def _times(tensor: Tensor, gains: list[float], stride: int) -> Tensor:
    """The gain changes to the next after every `stride` elements."""
    values = enumerate(array("f", tensor.data))
    return floats([x * gains[i // stride % HEADS] for i, x in values], *tensor.shape)


def _uneven_weights() -> dict[str, Tensor]:
    """Q undoes the gains of K, and the output those of V, so the model's results stay tame."""
    tensors = seeded_weights(CONFIG)
    for layer, (keys, values) in enumerate(zip(KEY_GAINS, VALUE_GAINS, strict=True)):
        prefix = f"model.layers.{layer}.self_attn."
        for name, gains in {"q": [1 / g for g in keys], "k": keys, "v": values}.items():
            for kind, stride in (("weight", HEAD_SIZE * HIDDEN), ("bias", HEAD_SIZE)):
                key = f"{prefix}{name}_proj.{kind}"
                tensors[key] = _times(tensors[key], gains, stride)
        key = f"{prefix}o_proj.weight"
        tensors[key] = _times(tensors[key], [1 / g for g in values], HEAD_SIZE)
    return tensors


WEIGHTS = _uneven_weights()


def write_uneven_model(
    folder: Path, tensors: dict[str, Tensor] = WEIGHTS, **fields: object
) -> Path:
    write_model(folder, CONFIG | fields, tensors)
    shutil.copyfile(TOKENIZER_PATH, folder / "tokenizer.json")
    return folder


def own_form(keys: Table, values: Table) -> dict[str, Any]:
    return {
        "format": "tenon-kv-scales",
        "version": 1,
        "model_type": "llama",
        "dtype": "float8_e4m3fn",
        "key_scales": keys,
        "value_scales": values,
    }


def legacy_form(ranks: list[list[float]]) -> dict[str, Any]:
    """`ranks` is [rank][layer]."""
    factors = {str(r): {str(i): x for i, x in enumerate(layers)} for r, layers in enumerate(ranks)}
    section = {"dtype": "float8_e4m3fn", "scaling_factor": factors}
    return {"model_type": "llama", "kv_cache": section}


# They fit every head, and are no powers of two, so rounding depends on them.
KEY_SCALES, VALUE_SCALES = (
    [[gain * 3 / 128 for gain in layer] for layer in gains] for gains in (KEY_GAINS, VALUE_GAINS)
)

# [layer][head][element]. They are no means, but so large that they coarsen the rounding.
KEY_OFFSETS = [
    [[gain * (i * 7 % 11 - 5) for i in range(HEAD_SIZE)] for gain in layer] for layer in KEY_GAINS
]


def recorded() -> dict[str, Any]:
    return json.loads(RECORDED_PATH.read_text())
