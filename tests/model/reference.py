"""transformers as the oracle: in float64 for the truth, and in the model's dtype for the error
that is allowed."""

from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
import transformers
from torch.overrides import TorchFunctionMode

FP8_TYPES = {
    "fp8_e4m3fn": torch.float8_e4m3fn,
    "fp8_e4m3fnuz": torch.float8_e4m3fnuz,
    "fp8_e5m2": torch.float8_e5m2,
    "fp8_e5m2fnuz": torch.float8_e5m2fnuz,
}

transformers.logging.set_verbosity_error()
transformers.logging.disable_progress_bar()


class Float64Throughout(TorchFunctionMode):
    """transformers computes norms and RoPE in float32 whatever the dtype. This widens them."""

    def __torch_function__(
        self,
        function: Callable[..., object],
        types: object,
        args: tuple[Any, ...] = (),
        kwargs: dict[str, Any] | None = None,
    ) -> object:
        def widen(argument: object) -> object:
            return torch.float64 if argument is torch.float32 else argument

        if function is torch.Tensor.float:
            return args[0].double()
        return function(*map(widen, args), **{k: widen(v) for k, v in (kwargs or {}).items()})


class Fp8Inputs(TorchFunctionMode):
    """The input of every projection passes through E4M3, with a scale for each row."""

    def __init__(self, model: torch.nn.Module) -> None:
        super().__init__()
        wide = ("gate.weight", "embed_tokens.weight", "lm_head.weight")
        self.exempt = {id(p) for name, p in model.named_parameters() if name.endswith(wide)}

    def __torch_function__(
        self,
        function: Callable[..., object],
        types: object,
        args: tuple[Any, ...] = (),
        kwargs: dict[str, Any] | None = None,
    ) -> object:
        if function is torch.nn.functional.linear and id(args[1]) not in self.exempt:
            x = args[0].float()
            scales = x.abs().amax(-1, keepdim=True).clamp(min=1e-12) / 448
            rounded = (x / scales).clamp(-448, 448).to(torch.float8_e4m3fn).float() * scales
            args = (rounded.to(args[0].dtype), *args[1:])
        return function(*args, **(kwargs or {}))


class RoundingCache(transformers.DynamicCache):
    """Keys and values pass through FP8, with a scale of 1, before attention sees them."""

    def __init__(self, stored: torch.dtype) -> None:
        super().__init__()
        self.stored = stored

    def update(
        self, keys: torch.Tensor, values: torch.Tensor, *args: object, **kwargs: object
    ) -> tuple[torch.Tensor, torch.Tensor]:
        limit = torch.finfo(self.stored).max
        keys, values = (x.clamp(-limit, limit).to(self.stored).to(x.dtype) for x in (keys, values))
        return super().update(keys, values, *args, **kwargs)


class Reference:
    def __init__(self, folder: Path, dtype: str, device: str = "cpu") -> None:
        self.precision = Float64Throughout if dtype == "float64" else nullcontext
        self.forced: dict[tuple[object, ...], torch.Tensor] = {}  # backends mostly agree
        self.model, report = transformers.AutoModelForCausalLM.from_pretrained(
            folder,
            dtype=getattr(torch, dtype),
            experts_implementation="eager",  # the others have no float64
            output_loading_info=True,
        )
        if any(report.values()):
            raise ValueError(f"transformers did not load {folder} whole: {report}")
        if hasattr(body := self.model.base_model, "rotary_emb"):
            with self.precision():
                body.rotary_emb = type(body.rotary_emb)(self.model.config)
        self.model.to(device)

    @torch.inference_mode()
    def last_logprobs(self, tokens: list[int], count: int, cache: str) -> torch.Tensor:
        """[count][vocabulary] in float64: for the token after each of the last `count`."""
        past = RoundingCache(FP8_TYPES[cache]) if cache in FP8_TYPES else None
        ids = torch.tensor([tokens], device=self.model.device)
        with self.precision():
            logits = self.model(ids, past_key_values=past, logits_to_keep=count).logits[0]
        # As transformers' generate does it: in float32, unless the model is wider.
        wide = logits.to(torch.promote_types(logits.dtype, torch.float32))
        return wide.log_softmax(-1).double().cpu()

    def force(
        self,
        prompts: list[list[int]],
        outputs: list[list[int]],
        cache: str,
        fp8_inputs: bool = False,
    ) -> torch.Tensor:
        """[all output tokens][vocabulary]: the distribution from which each one was picked."""
        parts = []
        for prompt, output in zip(prompts, outputs, strict=True):
            key = (*prompt, *output[:-1], len(output), cache, fp8_inputs)
            if key not in self.forced:
                with Fp8Inputs(self.model) if fp8_inputs else nullcontext():
                    self.forced[key] = self.last_logprobs(prompt + output[:-1], len(output), cache)
            parts.append(self.forced[key])
        return torch.cat(parts)

    def greedy(self, prompt: list[int], count: int, cache: str) -> list[int]:
        output: list[int] = []
        for _ in range(count):
            output.append(int(self.last_logprobs(prompt + output, 1, cache).argmax()))
        return output


@dataclass(frozen=True)
class Allowance:
    """Twice the largest error of transformers in the same dtype, at the same positions."""

    logprob: float  # over the tokens that were picked
    near_tie: float  # over the two likeliest tokens, whose order is at stake


def allowance(truth: torch.Tensor, peer: torch.Tensor, picked: torch.Tensor) -> Allowance:
    """`truth` and `peer` are [positions][vocabulary], and `picked` is [positions][1]."""
    error = (peer - truth).abs()
    return Allowance(
        logprob=2 * error.gather(1, picked).max().item(),
        near_tie=2 * error.gather(1, truth.topk(2).indices).max().item(),
    )


@dataclass(frozen=True)
class Verdict:
    error: float  # the largest, of a picked token's log-probability
    margin: float  # the most by which a picked token trails the best
    upsets: int  # picks that were not the best
    allowed: Allowance

    @property
    def matches(self) -> bool:
        return self.error <= self.allowed.logprob and self.margin <= self.allowed.near_tie


def judge(truth: torch.Tensor, peer: torch.Tensor, results: list[dict[str, Any]]) -> Verdict:
    """Of greedy results from `tenon generate --json`, along which both references were forced."""
    picked = torch.tensor([[token] for result in results for token in result["token_ids"]])
    ours = torch.tensor([[x] for result in results for x in result["logprobs"]], dtype=truth.dtype)
    exact = truth.gather(1, picked)
    margins = truth.amax(1, keepdim=True) - exact
    return Verdict(
        error=(ours - exact).abs().max().item(),
        margin=margins.max().item(),
        upsets=int((margins > 0).sum()),
        allowed=allowance(truth, peer, picked),
    )
