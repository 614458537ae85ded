"""Files, variables and flags, seen through `tenon config` and read back by configparser."""

import configparser
import unittest
from pathlib import Path

from program import SOURCE_DIR, ProgramTest

SEED = "[engine]\nseed = %d\n"


class SettingsTest(ProgramTest):
    def values(self, *words: str | Path, **variables: str) -> configparser.ConfigParser:
        parser = configparser.ConfigParser(inline_comment_prefixes=";", interpolation=None)
        parser.read_string(self.tenon("config", *words, **variables).stdout)
        return parser

    def engine(self, content: str | bytes) -> configparser.SectionProxy:
        return self.values("--config", self.write("a.ini", content))["engine"]

    def refusal(self, content: str | bytes) -> str:
        self.write("a.ini", content)
        result = self.tenon("config", "--config", "a.ini", status=2)
        self.assertEqual(result.stdout, "")
        return result.stderr


class Order(SettingsTest):
    def test_each_source_beats_those_before_and_is_named(self) -> None:
        def check(seed: int, origin: str | Path, *words: str, **variables: str) -> None:
            output = self.tenon("config", *words, **variables).stdout
            self.assertRegex(output, rf"\nseed = {seed} +; {origin}\n")

        check(0, "default")
        check(1, f"{self.write('etc/tenon.ini', SEED % 1)}:2")
        check(2, f"{self.write('etc/conf.d/10-site.ini', SEED % 2)}:2")
        last = self.write("etc/conf.d/9-node.ini", SEED % 3)
        self.write("etc/conf.d/99-old.ini.bak", SEED % 99)
        check(3, f"{last}:2")
        self.write("variable.ini", SEED % 4)
        check(4, "variable.ini:2", TENON_CONFIG="variable.ini")
        self.write("flag.ini", SEED % 5)
        check(5, "flag.ini:2", "--config", "flag.ini", TENON_CONFIG="variable.ini")
        check(5, "flag.ini:2", "--config", "flag.ini", TENON_SEED="")
        check(6, "TENON_SEED", "--config", "flag.ini", TENON_SEED="6")
        check(7, "--seed", "--seed", "7", "--config", "flag.ini", TENON_SEED="6")

    def test_an_override_beats_its_own_file_only(self) -> None:
        def cache(*words: str) -> str:
            return self.probe("--backend", "cpu", "--config", "a.ini", *words)["kv_cache_dtype"]

        self.write("a.ini", "[engine:cpu]\nkv_cache_dtype=fp8_e5m2\n[engine]\nkv_cache_dtype=fp8\n")
        self.write("b.ini", "[engine]\nkv_cache_dtype = bfloat16\n")
        self.assertEqual(cache(), "fp8_e5m2")
        self.assertEqual(cache("--config", "b.ini"), "bfloat16")
        self.assertEqual(cache("--kv-cache-dtype", "float16"), "float16")
        values = self.values("--config", "a.ini")
        self.assertEqual(values["engine"]["kv_cache_dtype"], "fp8")
        self.assertEqual(dict(values["engine:cpu"]), {"kv_cache_dtype": "fp8_e5m2"})

    def test_empty_text_restores_the_default(self) -> None:
        self.write("etc/tenon.ini", "[engine]\nmodel = a\ngeneration_config = vllm\n")
        engine = self.engine("[engine]\nmodel =\ngeneration_config = ; as shipped\n")
        self.assertNotIn("model", engine)
        self.assertEqual(engine["generation_config"], "auto")

    def test_the_output_is_a_file_of_the_same_settings(self) -> None:
        words = ["--model", "a ; b", "--max-model-len", "8K", "--plugin-option", "cpu.threads=3"]
        first = self.tenon("config", *words).stdout
        self.assertEqual(self.values("--config", self.write("a.ini", first)), self.values(*words))
        self.assertIn('model = "a ; b"', self.tenon("config", "--config", "a.ini").stdout)


class Syntax(SettingsTest):
    def test_files_as_editors_save_them(self) -> None:
        plain = "; note\n[engine]\nseed = 3\nmodel = /m/é\n"
        for content in [
            plain.replace("\n", "\r\n"),
            plain.replace("\n", "\r"),
            "\ufeff" + plain,
            plain.rstrip(),
            plain.replace(" ", "\u00a0"),
            "  [ Engine ] # note\n\tSEED=3\t# note\n    model : '/m/é' ; note\n",
        ]:
            with self.subTest(content):
                engine = self.engine(content)
                self.assertEqual((engine["seed"], engine["model"]), ("3", "/m/é"))

    def test_switches_and_names_as_people_type_them(self) -> None:
        for words, value in ("yes ON 1 True", "true"), ("No off 0 FALSE", "false"):
            for word in words.split():
                engine = self.engine(f"[ENGINE]\nEnforce-Eager: {word}\nkv-cache-dtype=FP8-E5M2")
                self.assertEqual(engine["enforce_eager"], value)
                self.assertEqual(engine["kv_cache_dtype"], "fp8_e5m2")

    def test_long_lines_stay_whole(self) -> None:
        model = "/" + "m" * 3000
        engine = self.engine(f"[engine]\n;{' ' * 198}seed = 9\nmodel = {model}\n")
        self.assertEqual((engine["seed"], engine["model"]), ("0", model))

    def test_a_comment_needs_white_space_before_it(self) -> None:
        self.assertEqual(self.engine("[engine]\nmodel = /a#b;c=d\n")["model"], "/a#b;c=d")

    def test_each_mistake_names_its_line_and_remedy(self) -> None:
        for content, line, *parts in [
            ("[engine]\n\nkv_cache_type = fp8", 3, "did you mean kv_cache_dtype?"),
            ("[backend]\ncolour = red", 2, "colour", "require_native"),
            ("[engine]\nkv_cache_dtype = fp8_e5m3", 2, "bfloat16", "did you mean fp8_e"),
            ("[engine]\ngpu_memory_utilization = 90", 2, "from 0.01 to 1"),
            ("[engine]\ngpu_memory_utilization = 0,9", 2, "from 0.01 to 1"),
            ("[engine]\nmax_num_seqs =", 2, "whole number"),
            ("[egnine]\nseed = 1", 2, "did you mean engine?"),
            ("[backend:cpu]\ndevice = cpu", 2, "[engine:PLUGIN]"),
            ("[plugin]\nthreads = 1", 2, "[plugin:PLUGIN]"),
            ("[backend]\nseed = 1", 2, "under [engine]"),
            ("seed = 1", 1, "under [engine]"),
            ("[engine] seed = 1", 1, "alone on its line"),
            ("[engine\nseed = 1", 1, "[NAME]"),
            ("[engine]\nenforce_eager", 2, "KEY = VALUE"),
            ('[engine]\nmodel = "a', 2, "quote"),
            ("[engine]\nseed = 1\nseed = 2", 3, "a.ini:2"),
            ("[engine:absent]\nblock_size = big", 2, "whole number"),
            ("[engine:cpu]\nmodel = m", 2, "move it to [engine]"),
            ("[plugin:cpu]\ntreads = 2", 2, "did you mean threads?"),
            ("[backend]\ndevice = 0", 2, "KIND:INDEX"),
            ("[backend]\nbackend = cuda-sm80 cpu", 2, "commas"),
            ("[backend]\nbackend = auto, cpu", 2, "alone"),
            ("[backend]\nplugin_path = plugins", 2, "absolute"),
            ("[server]\napi_key = “secret”", 2, "curly quote"),
            ("[engine]\nseed = 1".encode("utf-16-le"), 1, "UTF-8"),
        ]:
            with self.subTest(content[:60]):
                self.assert_mentions(self.refusal(content), f"a.ini:{line}: ", *parts)

    def test_a_file_that_cannot_be_read_stops_start_up(self) -> None:
        self.assertIn("gone.ini", self.tenon("config", "--config", "gone.ini", status=2).stderr)
        self.assertIn("etc", self.tenon("config", "--config", "etc", status=2).stderr)
        (self.folder / "etc/tenon.ini").symlink_to("gone.ini")
        self.assertIn("tenon.ini", self.tenon("config", status=2).stderr)


class Exceptions(SettingsTest):
    def test_a_section_for_an_absent_plugin_gives_one_notice(self) -> None:
        self.write("a.ini", "[plugin:cpo]\nthreads = 2\n[engine:cpo]\nseed = 4\n")
        result = self.tenon("config", "--config", "a.ini")
        self.assert_mentions(result.stderr, "notice: a.ini:2", "did you mean cpu?")
        self.assertEqual(result.stderr.count("\n"), 1)
        self.assertRegex(result.stdout, r"seed = 0 ")

    def test_a_flag_for_an_absent_plugin_is_refused(self) -> None:
        result = self.tenon("config", "--plugin-option", "cpo.threads=2", status=2)
        self.assertIn("did you mean cpu?", result.stderr)

    def test_flags_of_vllm_that_mean_nothing_give_a_notice(self) -> None:
        words = ["config", "--trust-remote-code", "--attention-backend", "FLASHINFER"]
        self.assert_mentions(self.tenon(*words).stderr, "trust_remote_code", "attention_backend")
        self.assertEqual(self.tenon(*words, "--log-level", "warning").stderr, "")

    def test_flags_of_vllm_for_what_is_lacking_pass_only_when_they_ask_for_nothing(self) -> None:
        for name, harmless, other, reason in [
            ("calculate_kv_scales", "False", "true", "tenon calibrate"),
            ("tokenizer_mode", "auto", "mistral", "tokenizer.json"),
            ("pipeline_parallel_size", "1", "2", "layers"),
            ("data_parallel_size", "1", "2", "router"),
            ("ssl_cert_reqs", "0", "2", "proxy"),
            ("allowed_methods", '["*"]', '["GET"]', "allowed_origins"),
            ("allowed_headers", '["*"]', '["Accept"]', "allowed_origins"),
        ]:
            with self.subTest(name):
                passed = self.tenon("config", f"--{name}", harmless)
                self.assertIn(f"{name} has no effect", passed.stderr)
                file = self.write("a.ini", f"[engine]\n{name} = {other}\n")
                for refused in [
                    self.tenon("config", f"--{name}", other, status=2),
                    self.tenon("config", "--config", file, status=2),
                    self.tenon("config", status=2, **{f"TENON_{name.upper()}": other}),
                ]:
                    self.assert_mentions(refused.stderr, name, reason)

    def test_kubernetes_service_variables_give_one_notice(self) -> None:
        links = {}
        for service in ["TENON", "TENON_H100"]:
            links |= {
                f"{service}_PORT": "tcp://192.0.2.1:8000",
                f"{service}_PORT_8000_TCP": "tcp://192.0.2.1:8000",
                f"{service}_PORT_8000_TCP_ADDR": "192.0.2.1",
                f"{service}_PORT_8000_TCP_PORT": "8000",
                f"{service}_PORT_8000_TCP_PROTO": "tcp",
                f"{service}_SERVICE_HOST": "192.0.2.1",
                f"{service}_SERVICE_PORT": "8000",
                f"{service}_SERVICE_PORT_HTTP": "8000",
            }
        self.assertEqual(self.tenon("config", **links).stderr.count("Kubernetes"), 1)

    def test_any_other_variable_must_be_a_setting(self) -> None:
        result = self.tenon("config", status=2, TENON_MAX_MODEL_LENGTH="5")
        self.assertIn("did you mean TENON_MAX_MODEL_LEN?", result.stderr)
        self.assertIn("TENON_SEED: ", self.tenon("config", status=2, TENON_SEED="x").stderr)


class Documents(SettingsTest):
    def test_the_reference_is_current(self) -> None:
        page = (SOURCE_DIR / "docs/settings.md").read_text()
        reference = self.tenon("config", "--reference").stdout
        self.assertTrue(page.endswith(reference), "run `make settings-reference`")

    def test_the_shipped_file_shows_every_key_with_its_default(self) -> None:
        shipped = (SOURCE_DIR / "conf/tenon.ini").read_text()
        for row in self.tenon("config", "--reference").stdout.splitlines():
            if row.startswith("| `") and not row.startswith("| `--"):
                self.assertIn(f"\n;{row.split('`')[1]} =", shipped)

        lines = [
            line[1:] if line[1:2].isalpha() and line[0] == ";" else line
            for line in shipped.splitlines()
        ]
        uncommented = self.write("a.ini", "\n".join(lines))
        self.assertEqual(self.values("--config", uncommented), self.values())


if __name__ == "__main__":
    unittest.main()
