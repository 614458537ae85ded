#!/usr/bin/env python3
"""Scores a real model with lm-evaluation-harness, through Tenon and through transformers.

    tests/server/oracle_harness.py build/tenon

Needs the packages lm-eval[api], accelerate, torch and transformers. Both sides run in float32.
"""

import argparse
import random
from typing import Any

import datasets
import lm_eval
from running_server import COMPLETIONS, Server

Task = dict[str, Any]

# For the summed log-probability of a few tokens. Two orders of summing in float32 stay far below
# it, and a token that is lost or shifted goes far above.
TOLERANCE = 1e-3

CAPITALS = {
    "France": "Paris",
    "Japan": "Tokyo",
    "Kenya": "Nairobi",
    "Iceland": "Reykjavík",
    "Colombia": "Bogotá",
    "Australia": "Canberra",
    "Mongolia": "Ulaanbaatar",
    "Canada": "Ottawa",
    "Turkey": "Ankara",
    "Moldova": "Chișinău",
    "Burkina Faso": "Ouagadougou",
    "Belize": "Belmopan",
}


def documents(**ignored: object) -> datasets.DatasetDict:
    draws = random.Random(0)
    rows = []
    for country, capital in CAPITALS.items():
        choices = sorted([capital, *draws.sample(sorted({*CAPITALS.values()} - {capital}), 3)])
        question = f"The capital of Peru is Lima.\nThe capital of {country} is"
        rows.append({"question": question, "choices": choices, "capital": capital})
    return datasets.DatasetDict(test=datasets.Dataset.from_list(rows))


def task(kind: str, metrics: list[str], **fields: object) -> Task:
    return {
        "task": kind,
        "output_type": kind,
        "custom_dataset": documents,
        "test_split": "test",
        "doc_to_text": "question",
        "doc_to_target": "capital",
        "metric_list": [{"metric": metric} for metric in metrics],
    } | fields


def evaluate(backend: str, **arguments: object) -> dict[str, Any]:
    generation = {"until": ["\n", "."], "max_gen_toks": 10, "do_sample": False}
    spaced = {"doc_to_target": " {{capital}}"}
    tasks = [
        task("multiple_choice", ["acc", "acc_norm"], doc_to_choice="choices"),
        task("loglikelihood", ["perplexity", "acc"], **spaced),
        task("generate_until", ["exact_match"], generation_kwargs=generation, **spaced),
    ]
    return lm_eval.simple_evaluate(
        backend, arguments, tasks, batch_size=8, device="cpu", bootstrap_iters=0
    )


def compare(ours: dict[str, Any], theirs: dict[str, Any]) -> None:
    worst = 0.0
    for name, samples in theirs["samples"].items():
        for our, their in zip(ours["samples"][name], samples, strict=True):
            for got, wanted in zip(our["filtered_resps"], their["filtered_resps"], strict=True):
                if isinstance(wanted, str):
                    assert got == wanted, (got, wanted)
                else:
                    worst = max(worst, abs(got[0] - wanted[0]))
                    assert got[1] == wanted[1], "they disagree on whether the answer is greedy"
        for metric, wanted in theirs["results"][name].items():
            if isinstance(wanted, float):
                got = ours["results"][name][metric]
                print(f"  {name:16} {metric:18} {got:10.5f}, transformers {wanted:10.5f}")
                assert abs(got - wanted) <= TOLERANCE * wanted
    print(f"  every text is equal, and log-likelihoods are within {worst:.1e}")
    assert worst < TOLERANCE


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("program")
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-135M-Instruct")
    args = parser.parse_args()

    theirs = evaluate("hf", pretrained=args.model, dtype="float32")
    with Server(args.program, "serve", args.model, "--backend=cpu", "--dtype=float32") as server:
        url = server.ready().url + COMPLETIONS
        for tokenizer in ("huggingface", "remote"):
            print(f"local-completions, with tokenizer_backend={tokenizer}")
            arguments = {"model": args.model, "base_url": url, "tokenizer_backend": tokenizer}
            compare(evaluate("local-completions", **arguments), theirs)


if __name__ == "__main__":
    main()
