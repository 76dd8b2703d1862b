"""examples/resnet on timm's published weights, against PyTorch. `make test-resnet` runs this."""

import subprocess

import numpy as np
import pytest
import torch
from huggingface_hub import hf_hub_download
from test_resnet import PROGRAM

from bench import resnet_peers


@pytest.mark.parametrize("batch", [1, 8])
@pytest.mark.parametrize("name", ["timm/resnet18.a1_in1k", "timm/resnet50.a1_in1k"])
def test_logits(tmp_path, device, name, batch):
    weights = hf_hub_download(name, "model.safetensors")
    torch.manual_seed(batch)
    # Noise at several scales, so that the deep layers have something to respond to.
    noises = (torch.randn(batch, 3, side, side) for side in (4, 14, 56, 224))
    x = sum(torch.nn.functional.interpolate(noise, 224, mode="bicubic") for noise in noises) / 2
    np.save(tmp_path / "x.npy", x.numpy())
    command = [PROGRAM, weights, "x.npy", f"--device={device}", "--repeats=1", "--logits=out.npy"]
    subprocess.run(command, cwd=tmp_path, check=True, capture_output=True)
    with torch.inference_mode():
        wanted = resnet_peers.load(weights)(x).numpy()
    error = np.abs(np.load(tmp_path / "out.npy") - wanted).max()
    print(f"{name}, batch {batch}, on {device}: logits are within {error:.1e} of PyTorch's")
    assert error <= 1e-3
