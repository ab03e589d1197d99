"""Makes names differ, in constant time for each, and finds the one that was meant."""

import difflib
from collections import Counter
from collections.abc import Iterable


def closest(name: str, choices: Iterable[str]) -> str:
    """Empty when nothing is close."""
    return "".join(difflib.get_close_matches(name[:100], [each for each in choices if len(each) <= 200], n=1))


def did_you_mean(name: str, choices: Iterable[str]) -> str:
    """A suffix for a message about an unknown name; empty when nothing is close."""
    return f" (did you mean {close!r}?)" if (close := closest(name, choices)) else ""


class Names:
    def __init__(self, taken: set[str]) -> None:
        self.taken, self.tries = taken | {""}, Counter[str]()

    def fresh(self, wanted: str) -> str:
        name = wanted
        while name in self.taken:
            self.tries[wanted] += 1
            name = f"{wanted}_{self.tries[wanted]}"
        self.taken.add(name)
        return name
