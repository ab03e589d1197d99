"""Requests that wait in a worker, grouped by what may run together. No torch."""

import heapq
import itertools
from collections import deque
from collections.abc import Callable, Hashable


class Backlog[Key: Hashable, Item]:
    """Not safe for several threads."""

    def __init__(self) -> None:
        self._groups: dict[Key, deque[tuple[int, Item]]] = {}
        self._heads: list[tuple[int, Key]] = []  # a heap of each group's oldest
        self._order = itertools.count()

    def __bool__(self) -> bool:
        return bool(self._heads)

    def add(self, key: Key, item: Item) -> None:
        order = next(self._order)
        if (group := self._groups.get(key)) is None:
            group = self._groups[key] = deque()
            heapq.heappush(self._heads, (order, key))
        group.append((order, item))

    def take(self, how_many: Callable[[Key, int], int]) -> tuple[Key, list[Item]]:
        """The oldest item, with as many of its group as `how_many` wants of those waiting."""
        key = heapq.heappop(self._heads)[1]
        group = self._groups[key]
        items = [group.popleft()[1] for _ in range(min(max(how_many(key, len(group)), 1), len(group)))]
        if group:
            heapq.heappush(self._heads, (group[0][0], key))
        else:
            del self._groups[key]
        return key, items
