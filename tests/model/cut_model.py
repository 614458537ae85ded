"""Cuts a real model down to its first layers and tokens, so that it can travel to a GPU machine."""

import argparse
import json
import re
from pathlib import Path

from safetensors import safe_open
from safetensors.torch import save_file

TABLES = ("model.embed_tokens.weight", "lm_head.weight")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path, help="the model's folder")
    parser.add_argument("output", type=Path, help="a new folder")
    parser.add_argument("--layers", type=int, default=3)
    parser.add_argument("--vocab-size", type=int, default=2048)
    args = parser.parse_args()

    config = json.loads((args.model / "config.json").read_text())
    if args.layers > config["num_hidden_layers"] or args.vocab_size > config["vocab_size"]:
        parser.error("the cut is larger than the model")
    config |= {"num_hidden_layers": args.layers, "vocab_size": args.vocab_size}
    for key in ("bos_token_id", "eos_token_id", "pad_token_id"):  # they may lie past the cut
        config.pop(key, None)
    if config.get("layer_types"):
        del config["layer_types"][args.layers :]

    tensors = {}
    for path in args.model.glob("model*.safetensors"):
        with safe_open(path, "pt") as file:
            for name in file.keys():
                layer = re.match(r"model\.layers\.(\d+)\.", name)
                if name in TABLES:
                    tensors[name] = file.get_slice(name)[: args.vocab_size]
                elif not layer or int(layer[1]) < args.layers:
                    tensors[name] = file.get_tensor(name)

    args.output.mkdir(parents=True)
    (args.output / "config.json").write_text(json.dumps(config, indent=2) + "\n")
    weights = args.output / "model.safetensors"
    save_file(tensors, weights, metadata={"format": "pt"})
    print(f"{weights}: {weights.stat().st_size / 1e6:.1f} MB")


if __name__ == "__main__":
    main()
