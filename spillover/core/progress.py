"""Progress on standard error, so that standard output holds only results."""

import time
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from typing import TypeVar

from rich.console import Console
from rich.progress import track

T = TypeVar("T")

# Markup is off because messages quote the lender's text.
console = Console(stderr=True, markup=False, highlight=False, emoji=False, soft_wrap=True)


def say(message: str) -> None:
    console.print(message)


@contextmanager
def step(name: str) -> Iterator[None]:
    started = time.perf_counter()
    console.print(f"{name} ...", style="dim")
    yield
    console.print(f"{name}: done in {time.perf_counter() - started:.1f} s")


def each(items: Collection[T], name: str) -> Iterator[T]:
    """Iterate, with a bar when a person is watching."""
    yield from track(items, name, console=console, transient=True, disable=not console.is_terminal)
