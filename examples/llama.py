"""A language model of Llama's design, such as SmolLM2, with a cache of keys and values."""

from dataclasses import dataclass
from typing import Any

import pretrained

import minitensor as mt

WEIGHTS = "float32", "bfloat16", "int8", "int4"
FIRST_ROOM = 512  # tokens


@dataclass
class Layer:
    attention_norm: mt.Tensor
    query_key_value: mt.PreparedMatrix
    output: mt.PreparedMatrix
    mlp_norm: mt.Tensor
    gate_up: mt.PreparedMatrix
    down: mt.PreparedMatrix
    keys: mt.Tensor
    values: mt.Tensor


class Llama:
    """Its matrices are stored as `weights`, one of WEIGHTS. All else is float32."""

    def __init__(self, model: pretrained.Model, weights: str, context: int) -> None:
        model.require(
            model_type="llama",
            hidden_act="silu",
            attention_bias=False,
            mlp_bias=False,
            rope_scaling=None,
        )
        config, file = model.config, model.weights()
        rope = config.get("rope_parameters", config)
        if rope.get("rope_type", "default") != "default":
            raise ValueError(f"{model.folder} scales its positions, and this example does not")
        self.base, self.epsilon = rope.get("rope_theta", 10000), config["rms_norm_eps"]
        self.heads = config["num_attention_heads"]
        self.key_heads = config.get("num_key_value_heads", self.heads)
        self.size = config.get("head_dim", config["hidden_size"] // self.heads)
        self.context = min(context, config["max_position_embeddings"])
        self.length = 0  # how many tokens the cache holds

        self.precision: Any = "bfloat16" if weights == "bfloat16" else "default"
        quantize: Any = weights if weights.startswith("int") else None

        def read(name: str) -> mt.Tensor:
            return file[f"{name}.weight"].astype(mt.float32, copy=False)

        def joined(*names: str) -> mt.PreparedMatrix:
            """Products that share their input are one product."""
            parts = [file[f"{name}.weight"] for name in names]
            whole = mt.concat(parts) if parts[1:] else parts[0]
            stored = whole if quantize else whole.astype(weights, copy=False)
            return mt.prepare_linear(stored, quantize=quantize)

        def layer(name: str) -> Layer:
            return Layer(
                read(f"{name}.input_layernorm"),
                joined(*(f"{name}.self_attn.{part}_proj" for part in "qkv")),
                joined(f"{name}.self_attn.o_proj"),
                read(f"{name}.post_attention_layernorm"),
                joined(f"{name}.mlp.gate_proj", f"{name}.mlp.up_proj"),
                joined(f"{name}.mlp.down_proj"),
                *mt.empty((2, 1, self.key_heads, 0, self.size)),
            )

        with file:
            self.embeddings, self.norm = joined("model.embed_tokens"), read("model.norm")
            self.head = self.embeddings if config.get("tie_word_embeddings") else joined("lm_head")
            mt.trim_memory()  # nothing else is as large as their tensors were
            self.layers = [layer(f"model.layers.{i}") for i in range(config["num_hidden_layers"])]
        mt.trim_memory()
        self.next_logits = mt.compile(self.logits, max_recordings=1)

    def make_room(self, tokens: int) -> None:
        """The cache doubles, so that a short chat takes little memory."""
        room = min(max(FIRST_ROOM, 1 << (tokens - 1).bit_length()), self.context)

        def grown(cache: mt.Tensor) -> mt.Tensor:
            larger = mt.empty((1, self.key_heads, room, self.size))
            larger[:, :, : self.length] = cache[:, :, : self.length]
            return larger

        for layer in self.layers:
            layer.keys, layer.values = grown(layer.keys), grown(layer.values)

    def normed(self, x: mt.Tensor, weight: mt.Tensor) -> mt.Tensor:
        return mt.rms_norm(x, x.shape[-1], weight, self.epsilon)

    def attend(
        self, layer: Layer, x: mt.Tensor, positions: mt.Tensor, lengths: mt.Tensor
    ) -> mt.Tensor:
        """`x` has a row for each token."""
        heads = (
            mt.linear(x, layer.query_key_value)
            .reshape(1, len(x), -1, self.size)
            .permute(0, 2, 1, 3)
        )
        rotated = mt.rope(heads[:, : -self.key_heads], positions, self.base)
        mt.write_cache(layer.keys, positions, rotated[:, self.heads :])
        mt.write_cache(layer.values, positions, heads[:, -self.key_heads :])
        y = mt.scaled_dot_product_attention(
            rotated[:, : self.heads],
            layer.keys,
            layer.values,
            is_causal=True,
            enable_gqa=True,
            key_lengths=lengths,
        )
        return mt.linear(y.permute(0, 2, 1, 3).reshape(len(x), -1), layer.output)

    def mlp(self, layer: Layer, x: mt.Tensor) -> mt.Tensor:
        gate, up = mt.split(mt.linear(x, layer.gate_up), 2, -1)
        gated = mt.silu(gate)
        gated *= up
        return mt.linear(gated, layer.down)

    def states(self, tokens: mt.Tensor, positions: mt.Tensor, lengths: mt.Tensor) -> mt.Tensor:
        """Places in the cache come as tensors, so that one recording serves for all of them."""
        x = mt.embedding(tokens, self.embeddings).astype(mt.float32, copy=False)
        for layer in self.layers:
            x += self.attend(layer, self.normed(x, layer.attention_norm), positions, lengths)
            x += self.mlp(layer, self.normed(x, layer.mlp_norm))
        return x

    def logits(self, rows: int | slice, *inputs: mt.Tensor) -> mt.Tensor:
        with mt.precision(self.precision):
            return mt.linear(self.normed(self.states(*inputs)[rows], self.norm), self.head)

    def feed(self, tokens: list[int], rows: int | slice = -1) -> mt.Tensor:
        """Adds tokens to the cache, and gives the logits of what follows the last, or `rows`."""
        end = self.length + len(tokens)
        if end > self.context:
            raise ValueError(f"{end} tokens do not fit in a context of {self.context}")
        if end > self.layers[0].keys.shape[2]:
            self.make_room(end)
        # A prompt's length seldom comes twice, so it would not repay a recording.
        step = self.next_logits if len(tokens) == 1 else self.logits
        logits: mt.Tensor = step(
            rows, mt.asarray(tokens), mt.arange(self.length, end), mt.asarray([end])
        )
        self.length = end
        return logits
