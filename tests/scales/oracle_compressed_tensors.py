"""Has transformers load what `tenon quantize` wrote, through the compressed-tensors package, and
checks the parameters that it ends up with. Needs torch, transformers and compressed-tensors."""

import argparse
import json
import subprocess
import sys
import tempfile
from pathlib import Path

import torch
import transformers

TOKENS = 256


def load(folder: Path, **options: object) -> transformers.PreTrainedModel:
    model, report = transformers.AutoModelForCausalLM.from_pretrained(
        folder, output_loading_info=True, **options
    )
    if any(report.values()):
        raise ValueError(f"transformers did not load {folder} whole: {report}")
    return model


def rounding_share(original: torch.Tensor, restored: torch.Tensor) -> float:
    """The largest error, as a share of what rounding to E4M3 and then to the dtype can cause."""
    exact, epsilon = original.double(), torch.finfo(original.dtype).eps
    half_smallest_step = exact.abs().amax(-1, keepdim=True) / 448 * 2**-10 * (1 + epsilon)
    allowed = torch.maximum(exact.abs() / 16, half_smallest_step) + exact.abs() * epsilon
    return ((restored.double() - exact).abs() / allowed).nan_to_num(0).max().item()


def find_faults(
    original: dict[str, torch.Tensor], restored: dict[str, torch.Tensor], scales: dict[str, list]
) -> list[str]:
    """`scales` is the file that `tenon calibrate` wrote for the same text."""
    faults = []
    rounded = [name for name in original if not torch.equal(original[name], restored[name])]
    for name in rounded:
        if original[name].dim() < 2 or rounding_share(original[name], restored[name]) > 1:
            faults.append(f"{name} is not the original, rounded")
    if not rounded:
        faults.append("no weight was quantized")

    for key, suffix in (("key_scales", ".k_scale"), ("value_scales", ".v_scale")):
        stored = torch.stack([x for name, x in restored.items() if name.endswith(suffix)])
        excess = stored.flatten(1).double() / torch.tensor(scales[key]).double() - 1
        if excess.min() < 0 or excess.max() > torch.finfo(stored.dtype).eps:
            faults.append(f"{suffix} is not the calibrated scale, rounded up")
    print(f"  {len(rounded)} weights were rounded, and {len(original) - len(rounded)} are exact")
    return faults


@torch.no_grad()
def check(program: str, model: Path, text: Path, scratch: Path) -> list[str]:
    def tenon(*words: str | Path) -> str:
        corpus = ("--text", text, "--max-tokens", str(TOKENS))
        command = [program, *words, *corpus, "--log-level", "error"]
        return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout

    written, scales = scratch / "fp8", scratch / "scales.json"
    tenon("quantize", model, "--output", written)
    tenon("calibrate", model, "--output", scales)
    ours = json.loads(tenon("perplexity", written, "--json"))["perplexity"]

    unpacking = transformers.CompressedTensorsConfig(dequantize=True)
    original, restored = load(model), load(written, quantization_config=unpacking)
    tokenizer = transformers.AutoTokenizer.from_pretrained(written)
    ids = tokenizer(text.read_text(), return_tensors="pt").input_ids[:, :TOKENS]
    # Only shown: the package also rounds activations, which a plugin is free not to do.
    before, after = (m(ids, labels=ids).loss.exp().item() for m in (original, load(written)))
    print(f"  perplexity {before:.2f} before; after, {after:.2f} there and {ours:.2f} in Tenon")
    return find_faults(original.state_dict(), restored.state_dict(), json.loads(scales.read_text()))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("program", help="the tenon program")
    parser.add_argument("text", type=Path, help="a UTF-8 file")
    parser.add_argument("models", type=Path, nargs="+", help="folders of 16-bit models")
    args = parser.parse_args()
    torch.set_num_threads(1)
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()

    faults = []
    for model in args.models:
        print(model)
        with tempfile.TemporaryDirectory() as scratch:
            faults += check(args.program, model, args.text, Path(scratch))
    print("\n".join([*faults, "FAIL" if faults else "PASS"]))
    return 1 if faults else 0


if __name__ == "__main__":
    sys.exit(main())
