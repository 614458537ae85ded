"""A folder whose weights do not fit its config.json is refused, with the cause and the remedy."""

import json
import math
import os
import unittest

from cases import MODELS
from folder_case import FolderCase
from seeded_model import Tensor, seeded_weights, write_safetensors

CONFIG = MODELS["llama"]
INDEX = "model.safetensors.index.json"
SECOND_SHARD = "model-00002-of-00002.safetensors"
UP = "model.layers.1.mlp.up_proj.weight"


class ModelFolders(FolderCase):
    def setUp(self) -> None:
        super().setUp()
        self.tensors = seeded_weights(CONFIG, "BF16")

    def write(self, shards: int = 1, **changes: object) -> None:
        self.replace_folder(CONFIG | changes, self.tensors, shards)

    def test_missing_tensor(self) -> None:
        del self.tensors[UP]
        self.write()
        self.assert_refused(f"{UP} is missing", "check that the download is whole")

    def test_missing_bias(self) -> None:
        self.write(attention_bias=True)
        self.assert_refused("model.layers.0.self_attn.q_proj.bias is missing")

    def test_missing_head_that_is_not_tied(self) -> None:
        del self.tensors["lm_head.weight"]
        self.write()
        self.assert_refused("lm_head.weight is missing")

    def test_transposed_tensor(self) -> None:
        self.tensors[UP] = Tensor("BF16", (192, 272), self.tensors[UP].data)
        self.write()
        self.assert_refused(UP, "[192, 272]", "config.json implies [272, 192]")

    def test_quantized_tensor(self) -> None:
        self.tensors[UP] = Tensor("F8_E4M3", (272, 192), bytes(272 * 192))
        self.write()
        self.assert_refused(UP, "F8_E4M3", "F32, F16 or BF16")

    def test_bias_that_would_be_dropped(self) -> None:
        self.tensors = seeded_weights(CONFIG | {"mlp_bias": True})
        self.write()
        self.assert_refused("model.layers.0.mlp.down_proj.bias has no place", "remove the tensor")

    def test_layer_that_would_be_dropped(self) -> None:
        self.write(num_hidden_layers=1)
        self.assert_refused("model.layers.1.input_layernorm.weight has no place")

    def test_tied_head_that_differs(self) -> None:
        self.write(tie_word_embeddings=True)
        self.assert_refused("lm_head.weight", 'set "tie_word_embeddings" to false')

    def test_unknown_architecture(self) -> None:
        self.write(architectures=["MambaForCausalLM"])
        self.assert_refused("MambaForCausalLM", "Qwen3ForCausalLM")

    def test_cut_off_download(self) -> None:
        self.write()
        os.truncate(self.folder / "model.safetensors", 100_000)
        self.assert_refused("model.safetensors", "cut off", "download or export the file again")

    def test_git_lfs_pointer(self) -> None:
        self.write()
        pointer = "version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 1\n"
        (self.folder / "model.safetensors").write_text(pointer)
        self.assert_refused("git lfs pull")

    def test_missing_shard(self) -> None:
        self.write(shards=2)
        (self.folder / SECOND_SHARD).unlink()
        self.assert_refused(SECOND_SHARD, "finish the download")

    def test_shards_of_different_exports(self) -> None:
        self.write(shards=2)
        write_safetensors(self.folder / SECOND_SHARD, self.tensors)
        self.assert_refused("is in both", SECOND_SHARD, "download them again")

    def test_index_that_leads_out_of_the_folder(self) -> None:
        self.write(shards=2)
        index = {"weight_map": {UP: f"../model/{SECOND_SHARD}"}}
        (self.folder / INDEX).write_text(json.dumps(index))
        self.assert_refused(INDEX, UP, "a file beside it")

    def test_index_without_a_map(self) -> None:
        self.write(shards=2)
        (self.folder / INDEX).write_text("{}")
        self.assert_refused(INDEX, "weight_map")

    def test_weights_under_the_name_of_another_format(self) -> None:
        self.write()
        (self.folder / "model.safetensors").rename(self.folder / "pytorch_model.bin")
        self.assert_refused("pytorch_model.bin", "not written by torch.save")

    def test_no_weights(self) -> None:
        self.write()
        (self.folder / "model.safetensors").unlink()
        self.assert_refused("model.safetensors", "--load-format dummy")

    def test_dummy_weights_are_finite_and_repeatable_from_the_config_alone(self) -> None:
        self.write(num_hidden_layers=40, attention_bias=True, mlp_bias=True)
        (self.folder / "model.safetensors").unlink()
        for dtype in ("float16", "bfloat16", "float32"):
            runs = [self.generate("--load-format", "dummy", "--dtype", dtype) for _ in range(2)]
            self.assertEqual(runs[0].status, 0, runs[0].log)
            self.assertEqual(runs[0].results, runs[1].results)
            logprobs = runs[0].results[0]["logprobs"]
            self.assertEqual(len(logprobs), 8)
            for logprob in logprobs:  # the best token is neither certain nor just one among equals
                self.assertTrue(-math.log(CONFIG["vocab_size"]) + 0.1 < logprob < -0.1, logprob)


if __name__ == "__main__":
    unittest.main()
