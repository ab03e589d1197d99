"""Makes names differ, in constant time for each."""

from collections import Counter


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
