"""Seeded damage to a file."""


def damaged(content, chance):
    content = bytearray(content)
    for _ in range(chance.choice([1, 1, 2, 4])):
        at = chance.randrange(len(content))
        content[at] = chance.choice([0, 1, 127, 255, content[at] ^ (1 << chance.randrange(8)), chance.choice(content)])
    return bytes(content[: chance.randrange(len(content))] if chance.random() < 0.05 else content)
