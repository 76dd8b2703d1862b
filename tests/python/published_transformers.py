"""The embedding and chat examples on published weights, against transformers.

`make test-transformers` runs this.
"""

import json
import subprocess
import sys

import chat
import embed
import numpy as np
import pretrained
import pytest
import torch
import transformers
from llama import Llama

import minitensor as mt

QUESTIONS = ["What is the capital of France, and why?", "Écris « 猫 » trois fois."]


def test_embeddings(device):
    model = pretrained.Model(embed.MODEL)
    sentences = [*embed.SENTENCES, "", "Naïve café, 東京 " * 99]
    tokenizer = transformers.AutoTokenizer.from_pretrained(model.folder)
    inputs = tokenizer(
        sentences, padding=True, truncation=True, max_length=256, return_tensors="pt"
    )
    with torch.no_grad():
        states = transformers.AutoModel.from_pretrained(model.folder)(**inputs)[0]
    wanted = torch.nn.functional.normalize((states * inputs.attention_mask[..., None]).sum(1))
    error = np.abs(embed.Encoder(model)(sentences).numpy() - wanted.numpy()).max()
    print(f"embeddings on {device} are within {error:.1e} of transformers'")
    assert error <= 1e-5


@pytest.fixture(scope="module")
def smol():
    model = pretrained.Model(chat.MODEL)
    theirs = transformers.AutoModelForCausalLM.from_pretrained(model.folder, dtype=torch.float32)
    return model, theirs, transformers.AutoTokenizer.from_pretrained(model.folder)


def test_greedy_chat(device, smol):
    model, theirs, tokenizer = smol
    ours = chat.Chat(Llama(model, "float32", 256), model.tokenizer(), chat.SYSTEM)
    messages = []
    for question in QUESTIONS:
        messages.append({"role": "user", "content": question})
        inputs = tokenizer.apply_chat_template(
            messages, add_generation_prompt=True, return_tensors="pt", return_dict=True
        )
        wanted = theirs.generate(**inputs, max_new_tokens=30, do_sample=False)[
            0, inputs.input_ids.shape[1] :
        ]
        got = list(ours.answer(question, 30, 0, 1))
        assert got == [token for token in wanted.tolist() if token != ours.end]
        assert len(got) == 30 or len(messages) > 1
        messages.append({"role": "assistant", "content": tokenizer.decode(got)})


def test_logits_of_a_sharded_copy(device, smol, tmp_path):
    _, theirs, tokenizer = smol
    theirs.save_pretrained(tmp_path, max_shard_size="200MB")
    tokens = tokenizer(" ".join(QUESTIONS * 4)).input_ids
    with torch.no_grad():
        wanted = theirs(torch.tensor([tokens])).logits[0, -1].numpy()
    llama = Llama(pretrained.Model(str(tmp_path)), "float32", 256)
    llama.feed(tokens[:20])
    error = np.abs(llama.feed(tokens[20:]).numpy() - wanted).max() / np.abs(wanted).max()
    print(f"logits on {device} are within {error:.1e} of transformers', over the largest")
    assert error <= 1e-5


def run(example, *arguments, **keywords):
    return subprocess.run(
        [sys.executable, example.__file__, *arguments],
        capture_output=True,
        text=True,
        check=False,
        **keywords,
    )


def test_the_programs(tmp_path):
    assert len(run(embed, "--output", tmp_path / "a.npy").stdout.splitlines()) == 3
    assert mt.load(tmp_path / "a.npy").shape == (3, 384)
    options = "--seed=1", "--tokens=12", "--weights=bfloat16"
    first = run(chat, *options, "--prompt", QUESTIONS[0]).stdout
    assert "Paris" in first and run(chat, *options, input=f"\n{QUESTIONS[0]}\r\n").stdout == first
    assert "do not fit in a context of 9" in run(chat, "--context=9", "--prompt=Hi").stderr
    assert "has a model_type of bert" in run(chat, embed.MODEL).stderr
    assert "neither a folder" in run(chat, "./absent").stderr


def test_the_benchmark_prints_json():
    assert min(json.loads(run(chat, "--bench").stdout)[key] for key in ("prefill", "decode")) > 0
