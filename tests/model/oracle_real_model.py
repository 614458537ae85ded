"""Checks a real model's greedy tokens on the CPU against transformers, in float32."""

import argparse
import sys
from pathlib import Path

import transformers
from greedy_run import generate
from reference import Reference, judge

NEW_TOKENS = 32
QUESTIONS = [
    "Why is the sky blue?",
    "Write a haiku about a wooden joint.",
    "What is 17 times 23? Show the steps.",
    "Translate into French: the bridge was closed all winter.",
    "List three things to check before a long bicycle ride.",
]
OPENINGS = [
    "The history of the printing press begins",
    "def merge_sorted(left, right):\n",
    "1, 1, 2, 3, 5, 8, 13,",
    "Es war einmal ein König, der",
    "She opened the door, and the first thing she noticed was the smell of rain. " * 12 + "Then",
]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("program", help="the tenon program")
    parser.add_argument("model", type=Path, help="the model's folder")
    args = parser.parse_args()

    tokenizer = transformers.AutoTokenizer.from_pretrained(args.model)
    chats = [[{"role": "user", "content": question}] for question in QUESTIONS]
    if tokenizer.chat_template:
        prompts = tokenizer.apply_chat_template(
            chats, add_generation_prompt=True, return_dict=False
        )
    else:
        prompts = tokenizer(QUESTIONS)["input_ids"]
    prompts += tokenizer(OPENINGS)["input_ids"]
    flags = ("--backend", "cpu", "--dtype", "float32")
    run = generate(args.program, args.model, prompts, NEW_TOKENS, *flags)
    outputs = [result["token_ids"] for result in run.results]
    if run.status or [len(output) for output in outputs] != [NEW_TOKENS] * len(prompts):
        sys.exit(f"tenon did not complete every prompt:\n{run.log}")

    # If each token is the best after those before it, the whole is transformers' greedy output.
    truth = Reference(args.model, "float64").force(prompts, outputs, "auto")
    peer = Reference(args.model, "float32").force(prompts, outputs, "auto")
    tokens = [token for output in outputs for token in output]
    same = sum(a == b for a, b in zip(tokens, peer.argmax(1).tolist(), strict=True))
    verdict = judge(truth, peer, run.results)
    print(f"{same} of {len(tokens)} tokens are transformers' choice in float32")
    print(f"widest lost margin {verdict.margin:.3g}, allowed {verdict.allowed.near_tie:.3g}")
    print(f"log-probability error {verdict.error:.3g}, allowed {verdict.allowed.logprob:.3g}")
    print("PASS" if verdict.matches else "FAIL")
    return 0 if verdict.matches else 1


if __name__ == "__main__":
    sys.exit(main())
