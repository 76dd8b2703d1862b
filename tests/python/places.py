"""Where the tests find the source, the build and the C compiler."""

import os
import shlex
from pathlib import Path

ROOT = Path(__file__).parents[2]
DATA = ROOT / "tests/data"
LIBRARY = Path(os.environ["MINITENSOR_LIBRARY"])
BUILD = LIBRARY.parent
COMPILER = shlex.split(os.environ.get("CC", "cc"))
NO_DRIVER = {"MINITENSOR_LIBCUDA": "/no/such/driver"}
