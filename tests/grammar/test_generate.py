"""`tenon generate --json-schema`, on a model with random weights, which knows no JSON at all."""

import json
import unittest

from engine.engine_case import BACKENDS, EngineCase, Run
from schemas import array, record

SCHEMA = record(
    "name cuts",
    name={"type": "string", "maxLength": 4},
    wood={"enum": ["oak", "érable"]},
    cuts=array({"type": ["boolean", "null"]}, minItems=1, maxItems=2),
)


class JsonOutput(EngineCase):
    def answer(self, schema: object, **flags: object) -> Run:
        text = json.dumps(schema)
        return self.tenon("generate", "--json", "--stats", prompt="Go", json_schema=text, **flags)

    def test_every_answer_is_a_whole_valid_document(self) -> None:
        self.add_tokenizer()
        flags = {"n": 24, "temperature": 2, "seed": 1, "max_tokens": 400}
        runs = [self.answer(SCHEMA, backend=backend, **flags) for backend in BACKENDS]
        crowded = {"num_gpu_blocks_override": 26, "admission_lookahead": 0}
        runs.append(self.answer(SCHEMA, backend="lagging", **crowded, **flags))
        self.assertGreater(runs[-1].stats["preemptions"], 0)
        for run in runs:
            self.assert_agree(run, runs[0].results)

        documents = [json.loads(result["text"]) for result in runs[0].results]
        self.assertEqual({result["finish_reason"] for result in runs[0].results}, {"stop"})
        self.assertEqual(
            {tuple(each) for each in documents}, {("name", "cuts"), ("name", "wood", "cuts")}
        )
        for document in documents:
            self.assertLessEqual(len(document["name"]), 4)
            self.assertIn(document.get("wood", "oak"), ["oak", "érable"])
            self.assertIn(len(document["cuts"]), [1, 2])
            self.assertLessEqual(set(document["cuts"]), {True, False, None})

    def test_the_end_token_comes_only_after_a_whole_number(self) -> None:
        self.use_model(eos_token_id=0)
        self.add_tokenizer()
        for result in self.answer({"type": "integer"}, n=16, logit_bias="0=100").results:
            self.assertRegex(result["text"], r"^ ?-?\d$")

    def test_refusals_name_their_cause(self) -> None:
        self.assertIn("tokenizer", self.generate([[1]], json_schema="{}", status=2).log)
        self.add_tokenizer()
        self.assertIn('"minimum" cannot be enforced', self.answer({"minimum": 1}, status=2).log)
        self.assertIn("leave min_tokens out", self.answer({}, min_tokens=1, status=2).log)


if __name__ == "__main__":
    unittest.main()
