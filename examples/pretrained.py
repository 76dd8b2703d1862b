"""Finds a published model's files, and runs a program on them.

It needs `pip install tokenizers huggingface_hub`.
"""

import argparse
import json
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

from tokenizers import Tokenizer

import minitensor as mt


class Model:
    """A folder, or a name on the Hugging Face hub."""

    def __init__(self, name: str) -> None:
        self.folder = Path(name).expanduser()
        if not self.folder.is_dir():
            if name.count("/") != 1 or name[0] in "./~":
                raise FileNotFoundError(f"{name} is neither a folder nor a name like owner/model")
            from huggingface_hub import snapshot_download

            self.folder = Path(
                snapshot_download(name, allow_patterns=["*.json", "model*.safetensors"])
            )
        self.config = self.json("config.json")

    def json(self, name: str) -> Any:
        return json.loads((self.folder / name).read_bytes())

    def require(self, **settings: object) -> None:
        """A variant that the example does not compute might load, and give wrong answers."""
        for key, wanted in settings.items():
            if (found := self.config.get(key, wanted)) != wanted:
                raise ValueError(
                    f"{self.folder} has a {key} of {found}, and this example needs {wanted}"
                )

    def tokenizer(self) -> Any:
        return Tokenizer.from_str((self.folder / "tokenizer.json").read_text("utf-8-sig"))

    def weights(self) -> mt.TensorFile:
        index = self.folder / "model.safetensors.index.json"
        return mt.open_file(index if index.exists() else self.folder / "model.safetensors")


def run(main: Callable[[argparse.Namespace], None], parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--device", help="cpu, gpu, gpu:N or auto (default: MINITENSOR_DEVICE, or else cpu)"
    )
    arguments = parser.parse_args()
    try:
        with mt.device(arguments.device or mt.default_device()), mt.no_grad():
            main(arguments)
    except (mt.Error, OSError, ValueError) as error:
        sys.exit(f"{parser.prog}: {error}")
    except KeyboardInterrupt:
        sys.exit(130)
