"""Makes names differ, in constant time for each, and finds the one that was meant."""

import difflib
from collections import Counter
from collections.abc import Iterable


def did_you_mean(name: str, choices: Iterable[str]) -> str:
    close = difflib.get_close_matches(name[:100], list(choices), n=1)
    return f" (did you mean {close[0]!r}?)" if close else ""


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
