"""Has a real model answer under many schemas, through `tenon serve`, and validates every answer.

Needs jsonschema, pydantic and openai.
Usage: python tests/grammar/oracle_real_model.py http://127.0.0.1:8000/v1
"""

import collections
import enum
import json
import sys
from typing import Literal

import jsonschema
import openai
from pydantic import BaseModel, Field
from schemas import EXAMPLES

ANSWERS = 8  # for each schema
MESSAGES = [{"role": "user", "content": "Describe a small oak table, in JSON."}]


class Finish(enum.Enum):
    OIL = "oil"
    WAX = "wax"


class Part(BaseModel):
    name: str = Field(max_length=12)
    parts: list["Part"] = Field(default=[], max_length=2)


class Table(BaseModel):
    kind: Literal["table"]
    finish: Finish = Field(description="On the top")
    size: tuple[float, float]
    price: int | None = None


class Stock(BaseModel):
    counts: dict[str, int]
    is_dry: bool


def main(address: str) -> None:
    client = openai.OpenAI(base_url=address, api_key="none")
    common = {"model": client.models.list().data[0].id, "messages": MESSAGES, "max_tokens": 96}
    schemas = [schema for schema, _ in EXAMPLES]
    schemas += [model.model_json_schema() for model in (Part, Table, Stock)]
    formats = [({"type": "object"}, {"type": "json_object"})] + [
        (schema, {"type": "json_schema", "json_schema": {"name": "answer", "schema": schema}})
        for schema in schemas
    ]
    endings: collections.Counter[str] = collections.Counter()
    for seed, (schema, response_format) in enumerate(formats):
        reply = client.chat.completions.create(
            response_format=response_format, n=ANSWERS, temperature=1, seed=seed, **common
        )
        for choice in reply.choices:
            endings[choice.finish_reason] += 1
            if choice.finish_reason != "length":
                jsonschema.validate(json.loads(choice.message.content), schema)
    print(f"{len(formats)} schemas: {endings['stop']} valid answers, {endings['length']} cut short")
    assert endings["stop"] > endings["length"]

    parsed = client.chat.completions.parse(response_format=Table, temperature=0, **common)
    assert isinstance(parsed.choices[0].message.parsed, Table)
    print(f"parse: {parsed.choices[0].message.parsed!r}")


if __name__ == "__main__":
    main(*sys.argv[1:])
