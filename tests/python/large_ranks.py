"""An exchange of more elements than MPI's counts can hold. `make test-large` runs this."""

from launching import launch
from test_distributed import ON_RANKS


def test_counts_beyond_an_int():
    assert launch(2, *ON_RANKS, "cpu", "beyond_an_int").count("ok on") == 2
