"""Trains the small tokenizers in recorded/, and records what their own libraries do with them.

Needs tokenizers, transformers and sentencepiece. Usage: python tests/text/record.py
"""

import io
import json
import random
import shutil
from collections.abc import Callable
from pathlib import Path

import sentencepiece
from cases import ODDITIES, PROSE, library_cases, texts, write_cases
from tokenizers import AddedToken, Regex, Tokenizer, decoders, models, processors, trainers
from tokenizers import normalizers as norm
from tokenizers import pre_tokenizers as pre
from transformers import AutoTokenizer

CORPUS = (PROSE + ODDITIES[:6]) * 2
WORDS = (
    r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|DIGITS"
    r"| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+"
)
BYTES = pre.ByteLevel(add_prefix_space=False, use_regex=False)


def train(splitter: pre.PreTokenizer, size: int, corpus: list[str], **options: object) -> dict:
    tokenizer = Tokenizer(models.BPE())
    tokenizer.pre_tokenizer = splitter
    trainer = trainers.BpeTrainer(vocab_size=size, show_progress=False, **options)
    tokenizer.train_from_iterator(corpus, trainer)
    model = json.loads(tokenizer.to_str())["model"]
    return {"vocab": model["vocab"], "merges": [tuple(merge) for merge in model["merges"]]}


def byte_level(splitter: pre.PreTokenizer, special: list[str], whole_word: str = "") -> Tokenizer:
    # Training without word boundaries makes merges that a wrong split would apply.
    alphabet = pre.ByteLevel.alphabet()
    model = train(BYTES, 640, CORPUS, initial_alphabet=alphabet, max_token_length=7)
    if whole_word:
        model["vocab"][whole_word] = len(model["vocab"])
    tokenizer = Tokenizer(models.BPE(**model, ignore_merges=bool(whole_word)))
    tokenizer.pre_tokenizer = splitter
    tokenizer.decoder = decoders.ByteLevel()
    tokenizer.add_special_tokens(special)
    return tokenizer


def template(tokenizer: Tokenizer, single: str) -> processors.PostProcessor:
    named = [(name, tokenizer.token_to_id(name)) for name in single.split() if name != "$A"]
    return processors.TemplateProcessing(single=single, special_tokens=named)


def sentencepiece_style(byte_fallback: bool = True) -> Tokenizer:
    reserved = ["<unk>", "<s>", "</s>"] + [f"<0x{byte:02X}>" for byte in range(256 * byte_fallback)]
    corpus = PROSE[:5] + PROSE[11:12] + ODDITIES[:6]
    model = train(
        pre.Metaspace(split=False), 620, corpus, special_tokens=reserved, max_token_length=7
    )
    tokenizer = Tokenizer(
        models.BPE(**model, unk_token="<unk>", fuse_unk=True, byte_fallback=byte_fallback)
    )
    tokenizer.add_special_tokens(reserved[:3])
    tokenizer.post_processor = template(tokenizer, "<s> $A")
    steps = [decoders.Replace("▁", " "), decoders.ByteFallback(), decoders.Fuse()]
    tokenizer.decoder = decoders.Sequence([*steps, decoders.Strip(" ", left=1)])
    return tokenizer


def gpt2() -> Tokenizer:
    return byte_level(pre.ByteLevel(add_prefix_space=False), ["<|endoftext|>"])


def smollm2() -> Tokenizer:
    steps = [pre.Digits(individual_digits=True), pre.ByteLevel(add_prefix_space=False)]
    return byte_level(pre.Sequence(steps), ["<|im_start|>", "<|im_end|>"])


def llama3() -> Tokenizer:
    words = pre.Split(Regex(WORDS.replace("DIGITS", r"\p{N}{1,3}")), "isolated")
    tokenizer = byte_level(pre.Sequence([words, BYTES]), ["<|begin|>", "<|eot|>"], "Ġmortise")
    frame = template(tokenizer, "<|begin|> $A")
    tokenizer.post_processor = processors.Sequence([processors.ByteLevel(), frame])
    return tokenizer


def qwen() -> Tokenizer:
    words = pre.Split(Regex(WORDS.replace("DIGITS", r"\p{N}")), "isolated")
    tokenizer = byte_level(pre.Sequence([words, BYTES]), ["<|im_end|>"])
    tokenizer.normalizer = norm.NFC()
    tokenizer.add_tokens([AddedToken("<think>", normalized=False)])
    return tokenizer


def llama2() -> Tokenizer:
    tokenizer = sentencepiece_style()
    tokenizer.normalizer = norm.Sequence([norm.Prepend("▁"), norm.Replace(" ", "▁")])
    tokenizer.add_tokens([AddedToken("<pad>", normalized=True)])
    return tokenizer


def mistral() -> Tokenizer:
    tokenizer = sentencepiece_style()
    tokenizer.pre_tokenizer = pre.Metaspace(prepend_scheme="first", split=False)
    tokenizer.add_special_tokens(["[INST]", "[/INST]"])
    return tokenizer


def rare_pieces() -> Tokenizer:
    tokenizer = sentencepiece_style(byte_fallback=False)
    tokenizer.normalizer = norm.NFKD()
    tokenizer.pre_tokenizer = pre.Sequence([pre.Digits(), pre.Metaspace(prepend_scheme="always")])
    tokenizer.post_processor = template(tokenizer, "<s> <s> $A </s>")
    return tokenizer


def rare_bytes() -> Tokenizer:
    kept = pre.Split(Regex(r"[^\t]+"), "removed", invert=True)
    steps = [kept, pre.Split(".", "isolated"), pre.ByteLevel(add_prefix_space=True)]
    tokenizer = byte_level(pre.Sequence(steps), ["<｜end▁of｜>"])
    tokenizer.normalizer = norm.NFKC()
    left, right = AddedToken("<l>", lstrip=True), AddedToken("<r>", rstrip=True, normalized=False)
    tokenizer.add_tokens([left, right, AddedToken("cut", single_word=True), "<l>>", "\n\n", "ﬁt"])
    return tokenizer


def save(tokenizer: Tokenizer, folder: Path, random_count: int) -> None:
    description = json.loads(tokenizer.to_str())
    if folder.name in ("gpt2", "llama2"):  # Older files write a merge as one string.
        description["model"]["merges"] = [" ".join(pair) for pair in description["model"]["merges"]]
    text = json.dumps(description, ensure_ascii=False, separators=(",", ":"))
    (folder / "tokenizer.json").write_text(text + "\n")
    write_cases(folder, library_cases(Tokenizer.from_str(text), random_count))


def save_through_transformers(folder: Path, config: dict, random_count: int) -> None:
    (folder / "tokenizer_config.json").write_text(json.dumps(config) + "\n")
    tokenizer = AutoTokenizer.from_pretrained(folder).backend_tokenizer
    write_cases(folder, library_cases(tokenizer, random_count))


def configured(folder: Path, random_count: int) -> None:
    """tokenizer_config.json adds tokens, and its add_eos_token loses to the post-processor."""
    tokenizer = llama3()
    save(tokenizer, folder, 0)
    table = {tokenizer.get_vocab_size(): {"content": "<tool>", "special": True, "lstrip": True}}
    config = {"tokenizer_class": "PreTrainedTokenizerFast", "added_tokens_decoder": table}
    config |= {"eos_token": "<|eot|>", "pad_token": "=", "add_eos_token": True}
    save_through_transformers(folder, config, random_count)


def merges_txt(folder: Path, random_count: int) -> None:
    """The files of OPT."""
    model = json.loads(gpt2().to_str())["model"]
    vocab = model["vocab"] | {"</s>": len(model["vocab"])}
    (folder / "vocab.json").write_text(json.dumps(vocab, ensure_ascii=False) + "\n")
    lines = ["#version: 0.2"] + [" ".join(pair) for pair in model["merges"]]
    (folder / "merges.txt").write_text("\n".join(lines) + "\n")
    (folder / "added_tokens.json").write_text(json.dumps({"<extra>": len(vocab)}) + "\n")
    names = dict.fromkeys(["bos_token", "eos_token", "unk_token"], {"content": "</s>"})
    (folder / "special_tokens_map.json").write_text(json.dumps(names) + "\n")
    config = {"tokenizer_class": "GPT2Tokenizer", "add_bos_token": True}
    save_through_transformers(folder, config, random_count)


def tokenizer_model(folder: Path, random_count: int) -> None:
    """The files of Vicuna."""
    model = io.BytesIO()
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter(PROSE[:5] + PROSE[10:12] + ODDITIES[2:4]),
        model_writer=model,
        model_type="bpe",
        vocab_size=600,
        byte_fallback=True,
        normalization_rule_name="identity",
        remove_extra_whitespaces=False,
        allow_whitespace_only_pieces=True,
        minloglevel=2,
    )
    (folder / "tokenizer.model").write_bytes(model.getvalue())
    (folder / "tokenizer_config.json").write_text('{"legacy": true}\n')
    processor = sentencepiece.SentencePieceProcessor(model_proto=model.getvalue())
    cases = [
        {"text": text, "framed": processor.encode(text, add_bos=True)}
        for text in texts([], random_count)
    ]
    write_cases(folder, [case | {"visible": processor.decode(case["framed"])} for case in cases])


def damaged_text(folder: Path, random_count: int) -> None:
    """Random ids, whose bytes are seldom UTF-8."""
    tokenizer = gpt2()
    save(tokenizer, folder, 0)
    generator = random.Random(0)
    edges = [tokenizer.token_to_id(spelling) for spelling in "ÀÂàíðôõĢıĲŁł¿a"]
    pools = [edges, range(tokenizer.get_vocab_size() + 8)]
    lists = [generator.choices(pools[i % 2], k=12) for i in range(8 * random_count)]
    write_cases(folder, [{"framed": ids, "visible": tokenizer.decode(ids)} for ids in lists])


def record(root: Path, random_count: int) -> None:
    def new_folder(recipe: Callable) -> Path:
        folder = root / recipe.__name__
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir(parents=True)
        return folder

    for build in (gpt2, smollm2, llama3, qwen, llama2, mistral, rare_pieces, rare_bytes):
        save(build(), new_folder(build), random_count)
    for write in (configured, merges_txt, tokenizer_model, damaged_text):
        write(new_folder(write), random_count)


if __name__ == "__main__":
    record(Path(__file__).parent / "recorded", random_count=25)
