"""Spreads NumPy's and Arrow's work, which releases the interpreter, over threads."""

from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")

# Each thread holds a table's column or a month in memory, so there are few.
THREADS = 2


def side_by_side(function: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
    """After an error or an interrupt, the items that have not begun are dropped."""
    with ThreadPoolExecutor(THREADS) as pool:
        return list(pool.map(function, items))
