"""Each kind of file that people write gives the clean file's result however it was saved, or an
error with its place. Python's codecs do the saving."""

import json
import os
import shutil
import subprocess
import unittest
from collections.abc import Callable

from program import BUILD_DIR, SOURCE_DIR, ProgramTest
from scales.uneven_model import (
    CONFIG,
    KEY_OFFSETS,
    KEY_SCALES,
    VALUE_SCALES,
    own_form,
    write_uneven_model,
)

SAVERS: dict[str, Callable[[str], bytes]] = {
    "CRLF": lambda text: text.replace("\n", "\r\n").encode(),
    "CR": lambda text: text.replace("\n", "\r").encode(),
    "BOM": lambda text: text.encode("utf-8-sig"),
    "PowerShell": lambda text: ("\ufeff" + text.replace("\n", "\r\n")).encode("utf-16-le"),
    "UTF-16BE": lambda text: ("\ufeff" + text).encode("utf-16-be"),
}
NOTE = "café 🪵"
PROSE = f"The oak wedge holds.\n{NOTE}, without glue.\n"
TEMPLATE = "{% for m in messages %}\n" + NOTE + " {{ m.content }}\n{% endfor %}\n"
SETTINGS = f"[engine]\n; {NOTE}\ndtype = bfloat16\n"
SCALES = own_form(KEY_SCALES, VALUE_SCALES) | {"key_offsets": KEY_OFFSETS, "comment": NOTE}
ROPE = {"rope_theta": 500.5, "rope_scaling": {"rope_type": "linear", "factor": 2.5}}
WITH_SCALES = ("--kv-cache-dtype", "fp8", "--quantization-param-path", "scales.json")


def as_json(content: object) -> str:
    return json.dumps(content, indent=2, ensure_ascii=False)


def respelled(content: object) -> object:
    if not isinstance(content, dict):
        return content
    return {key.title().replace("_", "-"): respelled(value) for key, value in content.items()}


class SavedFiles(ProgramTest):
    def setUp(self) -> None:
        super().setUp()
        self.environment["TENON_PLUGIN_PATH"] = str(BUILD_DIR / ".libs")
        self.write("etc/tenon.ini", "[backend]\nbackend = cpu\n[plugin:cpu]\nthreads = 1\n")
        write_uneven_model(self.folder / "model")

    def generate(self, *words: str, model: str = "model", **variables: str) -> object:
        words = ("--json", "--max-tokens", "3", "--seed", "1", *words)
        return json.loads(self.tenon("generate", model, *words, **variables).stdout)

    def refusal(self, *words: str) -> str:
        return self.tenon("generate", "model", "--prompt", "oak", *words, status=1).stderr

    def check_savers(self, files: dict[str, str], *words: str) -> None:
        def run(save: Callable[[str], bytes]) -> str:
            for name, text in files.items():
                self.write(name, save(text))
            return self.tenon(*words).stdout

        clean = run(str.encode)
        for name, save in SAVERS.items():
            with self.subTest(name):
                self.assertEqual(run(save), clean)

    def test_every_file_of_a_chat_in_every_encoding(self) -> None:
        tokenizer = json.loads((self.folder / "model/tokenizer.json").read_text())
        files = {
            "a.ini": SETTINGS,
            "scales.json": as_json(SCALES),
            "prompt.txt": PROSE,
            "model/config.json": as_json(CONFIG | ROPE | {"note": NOTE}),
            "model/generation_config.json": as_json({"top_k": 2, "temperature": 0.5}),
            "model/tokenizer.json": as_json(tokenizer),
            "model/chat_template.jinja": TEMPLATE,
        }
        words = ["--chat", "--prompt-file", "prompt.txt", "--config", "a.ini", *WITH_SCALES]
        self.check_savers(files, "generate", "model", "--json", "--max-tokens=3", *words)

    def test_prose_and_an_older_tokenizer_in_every_encoding(self) -> None:
        (self.folder / "model/tokenizer.json").unlink()
        older = SOURCE_DIR / "tests/text/recorded/merges_txt"
        files = {f"model/{name}": (older / name).read_text() for name in os.listdir(older)}
        self.check_savers(files | {"a.txt": PROSE}, "perplexity", "model", "--text", "a.txt")

    def test_another_encoding_is_named_with_its_line(self) -> None:
        text = "first\nsecond\ncafé\n"
        for content, line in [
            (text.encode("cp1252"), 3),
            (text.replace("\n", "\r").encode("mac-roman"), 3),
            (text.encode("utf-16")[:-3], 3),
            (text.encode("utf-16-le"), 1),
            (text.encode("utf-32"), 1),
        ]:
            self.write("bad", content)
            for status, *words in [
                (2, "config", "--config", "bad"),
                (1, "perplexity", "model", "--text", "bad"),
                (1, "generate", "model", "--prompt-file", "bad"),
                (2, "generate", "model", "--prompt=a", "--chat-template", "bad"),
                (1, "probe", "model", *WITH_SCALES[:-1], "bad"),
            ]:
                with self.subTest(content=content, words=words):
                    log = self.tenon(*words, status=status).stderr
                    self.assert_mentions(log, f"bad:{line}: ", "save the file as UTF-8")

    def test_endless_binary_data_is_refused(self) -> None:
        self.assertIn("binary data", self.refusal("--prompt-file", "/dev/zero"))

    def test_keys_of_json_in_other_case_and_with_hyphens(self) -> None:
        files = {
            "model/config.json": CONFIG | ROPE,
            "model/generation_config.json": {"top_k": 2, "repetition_penalty": 1.5},
            "scales.json": SCALES,
        }
        for name, content in files.items():
            self.write(name, as_json(content))
        clean = self.generate("--prompt", PROSE, *WITH_SCALES)
        for name, content in files.items():
            self.write(name, as_json(respelled(content)))
        self.assertEqual(self.generate("--prompt", PROSE, *WITH_SCALES), clean)

    def test_json_typed_like_an_ini_file_names_its_line_and_cause(self) -> None:
        for line, place, cause in [
            ("# note", "config.json: line 3", "no comments"),
            ("; note", "config.json: line 3", "no comments"),
            ("// note", "config.json: line 3", "no comments"),
            ("“rope_theta”: 5,", "config.json: line 3", "straight double quotes"),
            ("\"hidden_act\": 'silu',", "config.json: line 3", "straight double quotes"),
            ('"rope_theta" = 5,', "config.json: line 3", "':' expected"),
            ('"rope_theta": 500,5,', "config.json: line 3", "not valid JSON"),
            ('"eos_token_id": [1, 2, ],', "config.json: line 3", "remove the comma"),
            ('"mlp_bias": yes,', "config.json: line 3", "not valid JSON"),
            ('"mlp_bias": "on",', "config.json:3: ", "true or false"),
            ('"mlp_bias": 1,', "config.json:3: ", "true or false"),
            ('"rope_theta": "500,5",', "config.json:3: ", "a finite number"),
        ]:
            with self.subTest(line):
                self.write("model/config.json", "{\n\n" + line + as_json(CONFIG)[1:])
                self.assert_mentions(self.refusal(), place, cause)
        self.write("model/config.json", "<!doctype html>")
        self.assertIn("web page", self.refusal())

    def test_a_mistyped_field_of_the_scales_is_not_passed_over(self) -> None:
        self.write("scales.json", as_json(SCALES).replace("key_offsets", "key_ofsets"))
        self.assertRegex(self.refusal(*WITH_SCALES), r"scales.json:\d+: .*mean key_offsets\?")

    def test_lines_of_a_megabyte(self) -> None:
        padding = " " * 1_000_000
        self.write("scales.json", json.dumps(SCALES))
        words = ("--chat", "--prompt", "oak", *WITH_SCALES)
        clean = self.generate(*words, "--chat-template", "{{ messages[0].content }}")
        self.write("scales.json", padding + json.dumps(SCALES))
        self.write("model/config.json", json.dumps(CONFIG | {"note": padding}))
        template = "{{ messages[0].content" + padding + "}}"
        self.write("a.ini", f"[engine]\n;{padding}dtype = half\nchat_template = {template}\n")
        self.assertEqual(self.generate(*words, "--config", "a.ini"), clean)

    def test_a_prompt_file_is_the_prompt_without_its_last_line_end(self) -> None:
        self.write("prompt.txt", PROSE + "\n")
        expected = self.generate("--prompt", PROSE)
        self.assertEqual(self.generate("--prompt-file", "prompt.txt"), expected)
        words = ["generate", "model", "--json", "--max-tokens=3", "--seed=1"]
        piped = subprocess.check_output(
            [self.program, *words, "--prompt-file", "/dev/stdin"],
            input=(PROSE + "\n").encode(),
            cwd=self.folder,
            env=self.environment,
        )
        self.assertEqual(json.loads(piped), expected)

    def test_paths_from_home_with_spaces_and_accents(self) -> None:
        self.write("scales.json", as_json(SCALES))
        self.write("chat.jinja", TEMPLATE)
        words = ("--chat", "--chat-template", "chat.jinja", *WITH_SCALES)
        clean = self.generate("--prompt", "oak", *words)

        home = self.folder / "Zoë's home"
        place = home / "mes modèles"
        place.mkdir(parents=True)
        for name in ("model", "scales.json", "chat.jinja", "etc"):
            shutil.move(self.folder / name, place)
        (place / "plugins").symlink_to(self.environment.pop("TENON_PLUGIN_PATH"))
        (place / "prompt.txt").write_text("oak")
        (place / "a.ini").write_text(
            "[engine]\nkv_cache_dtype = fp8\ntokenizer = ~/mes modèles/model\n"
            "quantization_param_path = ~/mes modèles/scales.json ; note\n"
            'chat_template = "~/mes modèles/chat.jinja"\n'
            "[backend]\nplugin_path = /absent: ~/mes modèles/plugins\n"
            "backend = ~/mes modèles/plugins/cpu.so\n"
        )
        self.environment |= {"HOME": str(home), "TENON_CONFIG_DIR": "~/mes modèles/etc"}
        words = ("--config=~/mes modèles/a.ini", "--prompt-file=~/mes modèles/prompt.txt")
        self.assertEqual(self.generate("--chat", *words, model="~/mes modèles/model"), clean)

        words = ("--text=~/mes modèles/chat.jinja", "--output=~/neuf.json")
        self.tenon("calibrate", *words, TENON_MODEL="~/mes modèles/model")
        self.assertEqual(json.loads((home / "neuf.json").read_text())["version"], 1)
        log = self.tenon("config", "--model=~/m", status=2, HOME="", TENON_CONFIG_DIR=".").stderr
        self.assert_mentions(log, "--model: ", "HOME is not set")


if __name__ == "__main__":
    unittest.main()
