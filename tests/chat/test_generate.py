"""`tenon generate --chat`, on a model whose tokens are bytes."""

import unittest

from engine.engine_case import EngineCase

TEMPLATE = (
    "{% for m in messages %}{{ m.role }}: {{ m.content }}\n{% endfor %}"
    "{{ 'assistant:' if add_generation_prompt }}"
)


class Chat(EngineCase):
    def setUp(self) -> None:
        super().setUp()
        self.add_tokenizer()

    def prompts(self, **flags: object) -> list[str]:
        run = self.tenon("generate", "--json", "--chat", max_tokens=1, **flags)
        return [bytes(result["prompt_token_ids"]).decode() for result in run.results]

    def test_each_prompt_is_a_chat(self) -> None:
        (self.model / "chat_template.jinja").write_text(TEMPLATE)
        self.assertEqual(self.prompts(prompt='"é"\\'), ['user: "é"\\\nassistant:'])
        self.assertEqual(
            self.prompts(system="S", prompt=["a", "b"]),
            ["system: S\nuser: a\nassistant:", "system: S\nuser: b\nassistant:"],
        )

    def test_the_setting_gives_a_model_its_template(self) -> None:
        refusal = self.tenon("generate", "--chat", prompt="a", status=2)
        self.assertIn("the model has no chat template", refusal.log)
        self.assertEqual(self.prompts(prompt="a", chat_template=TEMPLATE), ["user: a\nassistant:"])

    def test_flags_that_would_be_ignored_are_refused(self) -> None:
        self.assertIn("add --chat", self.tenon("generate", prompt="a", system="S", status=2).log)
        self.assertIn("needs text", self.tenon("generate", "--chat", prompt_ids=1, status=2).log)


if __name__ == "__main__":
    unittest.main()
