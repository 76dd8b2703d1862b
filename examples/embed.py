"""Embeds sentences with a BERT such as all-MiniLM-L6-v2, and prints how alike each pair is."""

import argparse
from pathlib import Path

import pretrained

import minitensor as mt

MODEL = "sentence-transformers/all-MiniLM-L6-v2"
SENTENCES = [
    "A cat sat on the mat.",
    "A kitten lay on the rug.",
    "Interest rates rose again in March.",
]


class Encoder:
    def __init__(self, model: pretrained.Model) -> None:
        model.require(model_type="bert", hidden_act="gelu", position_embedding_type="absolute")
        self.config, self.tokenizer = model.config, model.tokenizer()
        with model.weights() as file:
            self.weights = {
                name.removeprefix("bert."): file[name].astype(mt.float32, copy=False)
                for name in file
            }
        has_limit = (model.folder / "sentence_bert_config.json").exists()
        limit = model.json("sentence_bert_config.json")["max_seq_length"] if has_limit else None
        self.tokenizer.enable_truncation(limit or self.config["max_position_embeddings"])
        self.tokenizer.enable_padding()

    def of(self, layer: str) -> tuple[mt.Tensor, mt.Tensor]:
        return self.weights[f"{layer}.weight"], self.weights[f"{layer}.bias"]

    def norm(self, name: str, x: mt.Tensor) -> mt.Tensor:
        return mt.layer_norm(
            x, x.shape[-1], *self.of(f"{name}.LayerNorm"), self.config["layer_norm_eps"]
        )

    def layer(self, name: str, x: mt.Tensor, lengths: mt.Tensor) -> mt.Tensor:
        heads = *x.shape[:2], self.config["num_attention_heads"], -1
        q, k, v = (
            mt.linear(x, *self.of(f"{name}.attention.self.{part}"))
            .reshape(heads)
            .permute(0, 2, 1, 3)
            for part in ("query", "key", "value")
        )
        y = mt.scaled_dot_product_attention(q, k, v, key_lengths=lengths)
        y = mt.linear(y.permute(0, 2, 1, 3).flatten(2), *self.of(f"{name}.attention.output.dense"))
        x = self.norm(f"{name}.attention.output", x + y)
        y = mt.linear(x, *self.of(f"{name}.intermediate.dense"), activation="gelu")
        return self.norm(f"{name}.output", x + mt.linear(y, *self.of(f"{name}.output.dense")))

    def __call__(self, sentences: list[str]) -> mt.Tensor:
        """A unit vector for each, in the direction of its tokens' mean."""
        encoded = self.tokenizer.encode_batch(sentences)
        ids, mask = (
            mt.asarray([e.ids for e in encoded]),
            mt.asarray([e.attention_mask for e in encoded]),
        )
        words, places, kinds = (
            self.weights[f"embeddings.{name}_embeddings.weight"]
            for name in ("word", "position", "token_type")
        )
        x = self.norm("embeddings", mt.embedding(ids, words) + kinds[0] + places[: ids.shape[1]])
        for number in range(self.config["num_hidden_layers"]):
            x = self.layer(f"encoder.layer.{number}", x, mask.sum(1))
        total = (x * mask[..., None]).sum(1)
        return total * mt.rsqrt((total * total).sum(1, keepdims=True))


def main(arguments: argparse.Namespace) -> None:
    vectors = Encoder(pretrained.Model(arguments.model))(arguments.sentences)
    for sentence, row in zip(arguments.sentences, (vectors @ vectors.T).tolist(), strict=True):
        print(*(f"{cosine:5.2f}" for cosine in row), "", sentence)
    if arguments.output:
        mt.save(arguments.output, vectors)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sentences", nargs="*", default=SENTENCES)
    parser.add_argument(
        "--model", default=MODEL, help=f"a folder, or a name on the hub (default {MODEL})"
    )
    parser.add_argument("--output", type=Path, help="also save the vectors, as .npy")
    pretrained.run(main, parser)
