"""Clipping gradients."""

from __future__ import annotations

from .. import _arguments, _calls
from .._derived import clip
from .._library import c
from .._tensor import Tensor

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable


__all__ = ["clip_grad_norm_", "clip_grad_value_"]


def _listed(parameters: Tensor | Iterable[Tensor]) -> list[Tensor]:
    """One that is listed twice counts once."""
    items = [parameters] if isinstance(parameters, Tensor) else [*parameters]
    for each in items:
        if not isinstance(each, Tensor):
            raise _arguments.wrong_type("a parameter", each, "a Tensor")
    return [*{id(each): each for each in items}.values()]


def clip_grad_norm_(parameters: Tensor | Iterable[Tensor], max_norm: float) -> Tensor:
    """Scales the gradients down to a joint 2-norm of at most `max_norm`, and gives the norm that
    they had.
    """
    items = _listed(parameters)
    return _calls.make(
        c.mt_clip_gradient_norm,
        len(items),
        _calls.handles(items),
        _arguments.real("max_norm", max_norm),
    )


def clip_grad_value_(parameters: Tensor | Iterable[Tensor], clip_value: float) -> None:
    """Limits each element of the gradients to ±`clip_value`."""
    limit = _arguments.real("clip_value", clip_value)
    for each in _listed(parameters):
        if (gradient := each.grad) is not None:
            each.grad = clip(gradient, -limit, limit)
