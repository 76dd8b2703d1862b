"""Modules that only hold others."""

from __future__ import annotations

from .. import _arguments
from ._module import Module

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable, Iterator, Mapping
    from typing import Any


class ModuleList(Module):
    """Its children are named 0, 1 and so on."""

    def __init__(self, modules: Iterable[Module] = ()) -> None:
        for module in modules:
            self.append(module)

    def append(self, module: Module) -> None:
        self._add(str(len(self)), module)

    def _add(self, name: str, module: Module) -> None:
        if not isinstance(module, Module):
            raise _arguments.wrong_type(f"item {name}", module, "a Module")
        self.add_module(name, module)

    def __iter__(self) -> Iterator[Module]:
        return (value for value in vars(self).values() if isinstance(value, Module))

    def __len__(self) -> int:
        return sum(1 for _ in self)

    def __getitem__(self, index: int | slice) -> Any:
        items = [*iter(self)]
        if isinstance(index, slice):
            return (
                Sequential(*items[index])
                if isinstance(self, Sequential)
                else ModuleList(items[index])
            )
        return items[index]

    def __setitem__(self, index: int, module: Module) -> None:
        self._add(
            [name for name, value in vars(self).items() if isinstance(value, Module)][index], module
        )


class Sequential(ModuleList):
    """Calls each on the result of the one before. A single dict names them."""

    def __init__(self, *modules: Any) -> None:
        is_named = len(modules) == 1 and isinstance(modules[0], dict)
        for name, module in modules[0].items() if is_named else enumerate(modules):
            self._add(str(name), module)

    def forward(self, x: Any) -> Any:
        for module in self:
            x = module(x)
        return x


class ModuleDict(Module):
    """Its children are named by their keys."""

    def __init__(self, modules: Mapping[str, Module] | None = None) -> None:
        for name, module in (modules or {}).items():
            self[name] = module

    def __setitem__(self, name: str, module: Module) -> None:
        if not isinstance(module, Module):
            raise _arguments.wrong_type(f"item {name!r}", module, "a Module")
        self.add_module(name, module)

    def __getitem__(self, name: str) -> Module:
        return dict(self.named_children())[name]

    def __iter__(self) -> Iterator[str]:
        return (name for name, _ in self.named_children())

    def __len__(self) -> int:
        return len([*self.children()])

    def items(self) -> Iterator[tuple[str, Module]]:
        return self.named_children()

    def values(self) -> Iterator[Module]:
        return self.children()
