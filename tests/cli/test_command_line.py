"""Commands, flags, help and exit statuses."""

import json
import os
import re
import subprocess
import unittest

from program import SOURCE_DIR, ProgramTest


class Dispatch(ProgramTest):
    def test_every_released_command_keeps_its_flags(self) -> None:
        kept = (SOURCE_DIR / "tests/cli/kept_flags.txt").read_text().split("\n\n")[1:]
        self.assertGreater(len(kept), 1)
        for paragraph in kept:
            commands, flags = paragraph.split(":")
            for command in commands.split(","):
                text = self.tenon(*command.split(), "--help").stdout
                listed = re.findall(r"^  (?:-\w, )?(--[\w-]+)", text, re.MULTILINE)
                self.assertEqual(set(flags.split()) - set(listed), set(), command)

    def test_every_command_has_help_that_fits_a_terminal(self) -> None:
        names = re.findall(r"^  ([a-z]+(?: [a-z]+)?)  ", self.tenon("--help").stdout, re.MULTILINE)
        self.assertLessEqual({"probe", "config"}, set(names))
        for name in names:
            text = self.tenon(*name.split(), "--help").stdout
            self.assert_mentions(text, f"Usage: tenon {name} ", "--log-level", "--config FILE")
            self.assertLessEqual(max(map(len, text.splitlines())), 80)
            self.assertEqual(self.tenon("help", *name.split()).stdout, text)

    def test_help_and_version_survive_bad_settings(self) -> None:
        self.write("etc/tenon.ini", "nonsense")
        self.assertRegex(self.tenon("--version").stdout, r"^tenon \d+\.\d+\.\d+")
        self.assertIn("--no-enable-prefix-caching", self.tenon("probe", "-h").stdout)

    def test_usage_errors_exit_with_2_and_print_no_result(self) -> None:
        for words, part in [
            ([], "Usage"),
            (["porbe"], "did you mean probe?"),
            (["probe", "--kv-cache-type=fp8"], "did you mean --kv-cache-dtype?"),
            (["probe", "-json"], "did you mean --json?"),
            (["probe", "--no-seed"], "no flag --no-seed"),
            (["probe", "--seed"], "--seed needs a value"),
            (["probe", "--model", "--json"], "--model needs a value"),
            (["probe", "--json=perhaps"], "true or false"),
            (["probe", "one", "two"], '"two"'),
            (["probe", "lost", "--model", "m"], '"lost"'),
            (["probe", "--model", "m", "lost"], '"lost"'),
            (["probe", "--assume-device", "8.9"], "KIND:ARCHITECTURE"),
            (["bench", "serve", "stray"], '"stray"'),
        ]:
            with self.subTest(words):
                result = self.tenon(*words, status=2)
                self.assertIn(part, result.stderr)
                self.assertEqual(result.stdout, "")

    def test_flags_are_spelled_as_for_vllm(self) -> None:
        for words, line in [
            ("--max_model_len=8k", "max_model_len = 8000"),
            ("--max-model-len -1", "max_model_len = auto"),
            ("--seed 1 --seed 2", "seed = 2"),
            ("org/name --seed 1", "model = org/name"),
            ("--dtype half", "dtype = float16"),
            ("--enforce-eager", "enforce_eager = true"),
            ("--no-enable-prefix-caching", "enable_prefix_caching = false"),
            ("--enable-chunked-prefill=False", "enable_chunked_prefill = false"),
            ("--enable-chunked-prefill False", "enable_chunked_prefill = false"),
        ]:
            self.assertIn(f"\n{line} ", self.tenon("config", *words.split()).stdout)

    def test_quoted_input_cannot_forge_a_line(self) -> None:
        forged = "x\nseed = 7"
        self.assertEqual(self.tenon("config", "--dtype", forged, status=2).stderr.count("\n"), 1)
        self.assertNotIn("\nseed = 7", self.tenon("config", "--model", forged).stdout)


class Output(ProgramTest):
    def run_into(self, descriptor: int) -> tuple[int, bytes]:
        command = [self.program, "config"]
        result = subprocess.run(
            command, stdout=descriptor, stderr=subprocess.PIPE, env=self.environment
        )
        os.close(descriptor)
        return result.returncode, result.stderr

    def test_a_closed_pipe_ends_quietly(self) -> None:
        reader, writer = os.pipe()
        os.close(reader)
        self.assertEqual(self.run_into(writer), (1, b""))

    def test_a_full_disk_is_a_failure(self) -> None:
        status, log = self.run_into(os.open("/dev/full", os.O_WRONLY))
        self.assertEqual(status, 1)
        self.assertIn(b"standard output", log)


class Probe(ProgramTest):
    def test_a_model_gives_its_published_sizes_from_config_alone(self) -> None:
        llama_2_7b = {
            "architectures": ["LlamaForCausalLM"],
            "model_type": "llama",
            "torch_dtype": "float16",
            "hidden_size": 4096,
            "intermediate_size": 11008,
            "num_hidden_layers": 32,
            "num_attention_heads": 32,
            "max_position_embeddings": 4096,
            "rms_norm_eps": 1e-5,
            "vocab_size": 32000,
        }
        words = [self.write("m/config.json", json.dumps(llama_2_7b)).parent, "--backend", "cpu"]
        wide, narrow = self.probe(*words), self.probe(*words, "--kv-cache-dtype", "fp8")
        self.assertEqual((wide["dtype"], wide["kv_cache_dtype"]), ("float16", "float16"))
        self.assertEqual(wide["model"]["parameters"], 6_738_415_616)
        self.assertEqual(wide["model"]["weight_bytes"], 2 * 6_738_415_616)
        self.assertEqual(wide["model"]["kv_cache_bytes_per_token"], 512 * 1024)
        self.assertEqual(narrow["model"]["kv_cache_bytes_per_token"], 256 * 1024)
        text = self.tenon("probe", *words).stdout
        self.assert_mentions(text, "cpu (native)", "12.55 GiB", "2 GiB for a sequence of 4096")


if __name__ == "__main__":
    unittest.main()
