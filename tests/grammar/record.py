"""Records in recorded.json the jsonschema package's verdicts on the examples and their mutants.

Needs jsonschema. Usage: python tests/grammar/record.py
"""

import json
import random
from pathlib import Path

from jsonschema import Draft202012Validator
from schemas import EXAMPLES, Schema

PIECES = [*'{}[],:"\\-+.01eEau\n', "", "", "null", "\\ud83e", ', ""', ", 1"]
MUTANTS = 30


def is_valid(schema: Schema, text: str) -> bool:
    try:
        return Draft202012Validator(schema).is_valid(json.loads(text))
    except ValueError:
        return False


def spellings(document: object) -> set[str]:
    styles = [{}, {"indent": 2}, {"separators": (",", ":")}]
    return {json.dumps(document, ensure_ascii=False, **style) for style in styles}


def mutate(text: str, draws: random.Random) -> str:
    at = draws.randrange(len(text) + 1)
    return text[:at] + draws.choice(PIECES) + text[at + draws.randrange(3) :]


def record(schema: Schema, documents: list[object], draws: random.Random) -> dict[str, object]:
    valid = {text for document in documents for text in spellings(document)}
    if schema.get("type") == "string":  # constants and names have one spelling only
        valid |= {json.dumps(document) for document in documents}
    assert all(is_valid(schema, text) for text in valid), schema

    others = {json.dumps(document) for _, some in EXAMPLES for document in some[-1:]}
    others = set(draws.sample(sorted(others), 8))
    others |= {mutate(draws.choice(sorted(valid)), draws) for _ in range(MUTANTS)}
    invalid = [text for text in sorted(others) if not is_valid(schema, text)]
    return {"schema": json.dumps(schema), "valid": sorted(valid), "invalid": invalid}


if __name__ == "__main__":
    draws = random.Random(9)
    lines = [json.dumps(record(*example, draws)) for example in EXAMPLES]
    Path(__file__).with_name("recorded.json").write_text(
        '{"cases": [\n' + ",\n".join(lines) + "\n]}\n"
    )
