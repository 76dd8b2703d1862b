"""The training examples, on small files of stripes whose place is their label."""

import gzip
import re
import struct
import subprocess
import sys
import zlib

import image_sets
import numpy as np
import pytest
import train_resnet
from launching import launch
from places import BUILD, ROOT

import minitensor as mt

EXAMPLES = ROOT / "examples"
CLASSIFIER = [BUILD / "examples/fashion_mnist"]
RESNET = [sys.executable, EXAMPLES / "train_resnet.py", "--depth=8", "--batch=32"]
UNET = [sys.executable, EXAMPLES / "train_unet.py"]
PROGRESS = r"epoch \d+/\d+ 100%  loss \d\.\d{4}  \d+ images/s  \d+:\d\d left"


def run(*command, cwd, status=0):
    done = subprocess.run(command, cwd=cwd, capture_output=True, text=True, timeout=120)
    assert (done.returncode, bool(done.stderr)) == (status, status != 0), done.stderr
    return done.stderr or done.stdout


def stripes(count, side, channels):
    random = np.random.default_rng(count)
    labels = random.integers(0, 2, count, "uint8")
    images = random.integers(0, 100, (count, channels, side, side), "uint8")
    images[labels == 0, :, ::4] = images[labels == 1, :, :, ::4] = 255
    return images, labels


def idx(array):
    return (
        bytes([0, 0, 8, array.ndim])
        + struct.pack(f">{array.ndim}I", *array.shape)
        + array.tobytes()
    )


@pytest.fixture
def folder(tmp_path):
    """Its files are named in each of the ways that they come."""
    (images, labels), (tests, answers) = stripes(512, 28, 1), stripes(130, 28, 1)
    (tmp_path / "train-images-idx3-ubyte.gz").write_bytes(gzip.compress(idx(images[:, 0]), 1))
    (tmp_path / "train-labels-idx1-ubyte").write_bytes(idx(labels))
    (tmp_path / "t10k-images.idx3-ubyte").write_bytes(idx(tests[:, 0]))
    (tmp_path / "t10k-labels-idx1-ubyte").write_bytes(idx(answers))
    return tmp_path


@pytest.mark.linux
def test_the_classifier_learns_saves_and_reloads(folder):
    printed = run(*CLASSIFIER, "--data=.", "--epochs=5", cwd=folder)
    assert len(re.findall(PROGRESS, printed)) == 5
    assert printed.endswith("100.00% of 130 images\n")
    again = run(*CLASSIFIER, "--data=.", "--classify", cwd=folder)
    assert "cannot name a file" in run(*CLASSIFIER, "--data=.", "--weights=.", cwd=folder, status=1)
    assert "epoch" not in again and again.splitlines()[-2:] == printed.splitlines()[-2:]


@pytest.mark.linux
def test_the_classifier_trains_alike_on_each_device(folder, device, cudnn):
    for name in "cpu", device:
        flags = "--data=.", "--epochs=1", "--limit=2", f"--device={name}", f"--weights={name}"
        run(*CLASSIFIER, *flags, cwd=folder)
    ours, theirs = (mt.load(folder / name)["output.bias"].numpy() for name in ("cpu", device))
    assert np.abs(ours).min() > 1e-4
    np.testing.assert_allclose(ours, theirs, atol=1e-6)


@pytest.mark.parametrize(
    ("name", "change", "words"),
    [
        ("train-labels-idx1-ubyte", lambda data: data[:-1], "bytes of data"),
        ("t10k-labels-idx1-ubyte", lambda data: data[:8] + b"\x0a" + data[9:], "label 10 is out"),
        ("train-labels-idx1-ubyte", lambda _: idx(np.zeros(3, "uint8")), "label"),
        ("t10k-images.idx3-ubyte", lambda data: b"<html>" + data, "is not an IDX file"),
        ("train-images-idx3-ubyte.gz", lambda data: data[:-4], "cannot unpack"),
    ],
)
@pytest.mark.linux
def test_damaged_files_are_named(folder, name, change, words):
    (folder / name).write_bytes(change((folder / name).read_bytes()))
    for program in CLASSIFIER, RESNET:
        assert words in run(*program, "--data=.", cwd=folder, status=1)


@pytest.mark.linux
def test_bad_options_cost_no_training(tmp_path):
    for program in CLASSIFIER, RESNET:
        assert "dataset-fashion-mnist" in run(*program, "--data=.", cwd=tmp_path, status=1)
        assert "epochs" in run(*program, "--epochs=0", cwd=tmp_path, status=2)
    (tmp_path / "folder.png").mkdir()
    assert "not a writable file" in run(*UNET, "--picture=folder.png", cwd=tmp_path, status=2)
    assert "lower --lr" in run(*UNET, "--lr=1e30", "--side=8", "--images=8", cwd=tmp_path, status=1)
    assert "writable folder" in run(*UNET, "--picture=absent/a.png", cwd=tmp_path, status=2)


def test_resnet_learns_cifar_files_and_resumes(tmp_path):
    images, labels = stripes(256, 32, 3)
    records = np.concatenate([labels[:, None], images.reshape(256, -1)], 1)
    (cifar := tmp_path / "cifar-10-batches-bin").mkdir()
    for name, part in (
        ("data_batch_1", records[:100]),
        ("data_batch_2", records[100:]),
        ("test_batch", records[:50]),
    ):
        (cifar / f"{name}.bin").write_bytes(part.tobytes())
    assert np.array_equal(image_sets.read(tmp_path)[1][0], images.transpose(0, 2, 3, 1))

    printed = run(*RESNET, "--epochs=4", "--checkpoint=whole.safetensors", cwd=tmp_path)
    assert len(re.findall(PROGRESS, printed)) == 4 and printed.endswith("accuracy 100.00%\n")
    command = [*RESNET, "--epochs=4", "--checkpoint=parts.safetensors"]
    with subprocess.Popen(command, cwd=tmp_path, stdout=subprocess.PIPE, text=True) as first:
        next(line for line in first.stdout if line.startswith("epoch 2"))
        first.kill()
    assert "Resuming" in run(*command, cwd=tmp_path)
    whole, parts = ((tmp_path / f"{name}.safetensors").read_bytes() for name in ("whole", "parts"))
    assert whole == parts
    assert "not of ResNet-20" in run(*command, "--depth=20", cwd=tmp_path, status=1)


def test_augmentation_shifts_and_mirrors():
    image = np.arange(1, 6 * 7 * 2 + 1, dtype="uint8").reshape(6, 7, 2)
    padded = np.pad(image, [(4, 4), (4, 4), (0, 0)])
    crops = [padded[y : y + 6, x : x + 7] for y in range(9) for x in range(9)]
    made = train_resnet.augmented(mt.asarray(np.stack([image] * 2000)), mt.random.Generator(1))
    assert {each.tobytes() for each in made.numpy()} == {
        crop[:, ::way].tobytes() for crop in crops for way in (1, -1)
    }


def test_unet_stops_early_and_draws(tmp_path):
    flags = "--side=16", "--images=64", "--epochs=200", "--patience=2", "--weights=w.safetensors"
    printed = run(*UNET, *flags, cwd=tmp_path)
    losses = [float(each) for each in re.findall(PROGRESS + r"  validation loss (\S+),", printed)]
    best = len(losses) - 3  # another epoch's loss may be the same to the digits shown
    assert losses[best] == min(losses) < losses[0] / 2
    assert "Stopping early" in printed and f"Keeping epoch {best + 1}," in printed
    assert "head.bias" in mt.load(tmp_path / "w.safetensors")

    png = (tmp_path / "unet.png").read_bytes()
    assert struct.unpack(">2I", png[16:24]) == (6 * 18, 3 * 18)
    lines = np.frombuffer(zlib.decompress(png[41:-16]), "uint8").reshape(3, 18, -1)
    _, truths, predictions = lines[:, 1:-1, 1:].reshape(3, 16, 6, 18)[..., 1:-1]
    assert set(truths.flat) == {0, 255}
    assert predictions[truths > 0].mean() > 2 * predictions[truths == 0].mean()


ON_RANKS = {
    "classifier": [*CLASSIFIER, "--data=.", "--limit=301"],
    "resnet": [*RESNET, "--data=.", "--limit=131"],
    "unet": [*UNET, "--side=16", "--images=131", "--patience=9"],
}


@pytest.mark.parametrize(("name", "ranks"), [("classifier", 3), ("resnet", 2), ("unet", 2)])
def test_ranks_resume_exactly_after_one_is_killed(folder, name, ranks):
    command = [*ON_RANKS[name], "--epochs=4"]
    printed = launch(ranks, *command, "--checkpoint=whole.safetensors", cwd=folder)
    losses = [float(each) for each in re.findall(r"100%  loss (\S+)", printed)]
    assert printed.count(f"as rank 0 of {ranks}") == 1
    assert len(losses) == 4 and losses[-1] < losses[0] * 0.9

    command.append("--checkpoint=parts.safetensors")
    spied = "env", f"LD_PRELOAD={BUILD}/tests/spy.so", "SPY=kill"
    launch(ranks, *spied, *command, cwd=folder, succeeds=False)
    assert "after epoch 2\n" in launch(ranks, *command, cwd=folder)
    whole, parts = ((folder / f"{name}.safetensors").read_bytes() for name in ("whole", "parts"))
    assert whole == parts
    assert "not of" in run(*command, cwd=folder, status=1)


@pytest.mark.parametrize("name", ["classifier", "unet"])
def test_every_rank_must_see_the_checkpoint(folder, name):
    command = [*ON_RANKS[name], "--epochs=1"]
    launch(2, *command, "--checkpoint=seen.safetensors", cwd=folder)
    both = *command, "--checkpoint=seen.safetensors", ":", "-np", "1", *command
    printed = launch(1, *both, "--checkpoint=unseen.safetensors", cwd=folder, succeeds=False)
    assert 'but rank 1 has "0 epochs in its checkpoint"' in printed


@pytest.mark.linux
def test_the_gpt_learns_a_text_however_it_was_saved(tmp_path):
    text = "one, two, three\n" * 40
    gpt = BUILD / "examples/gpt", "--steps=60", "--batch=2", "--sample=32"
    (tmp_path / "plain").write_text(text)
    (tmp_path / "windows").write_text(text, "utf-8-sig", newline="\r\n")
    plain, windows = (
        subprocess.run([*gpt, name], cwd=tmp_path, capture_output=True, text=True, check=True)
        for name in ("plain", "windows")
    )
    assert plain.stdout == windows.stdout == text[:96] + "\n" and plain.stderr == windows.stderr
    (tmp_path / "wide").write_text(text, "utf-16")
    (tmp_path / "empty").touch()
    for name, words in (
        ("wide", "UTF-8"),
        ("empty", "over 64 bytes"),
        ("absent", "No such file"),
        (".", "directory"),
    ):
        assert words in run(*gpt, name, cwd=tmp_path, status=1)
