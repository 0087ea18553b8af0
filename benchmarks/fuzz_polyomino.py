"""Mutate instances and answers, and compare the polyomino checker with a plain Python model of the rules.

The kernels are compiled with bounds checks here, so a stray index is an error even if the verdict is right.
"""

import argparse
import codecs
import os
import random
import re
import tempfile
import time
from collections import Counter
from collections.abc import Iterator
from itertools import islice

INTEGER = re.compile(rb"0|-?[1-9][0-9]{0,17}")
LIMIT = 4 * 10**12
EDGES = [0, 1, 3, 4, 10, 11, 10**4, 2**31, 2**32, 3_037_000_500, LIMIT, 10**18, 2**63, 2**64]
SCRAPS = [
    b"",
    b" ",
    b"\n",
    b"\r\n",
    b"\t",
    b"\v",
    b"\0",
    b"-",
    b"+",
    b"0",
    b"-0",
    b".",
    b"e",
    codecs.BOM_UTF8,
]
Verdict = tuple[int, int] | str


def integers(text: bytes) -> Iterator[int]:
    for token in re.findall(rb"[^ \t\r\n]+", text.removeprefix(codecs.BOM_UTF8)):
        if not INTEGER.fullmatch(token):
            raise ValueError(token)
        yield int(token)


def within(number: int, low: int, high: int) -> int:
    if not low <= number <= high:
        raise ValueError(number)
    return number


def read_pieces(instance: bytes) -> list[list[tuple[int, int]]]:
    numbers = integers(instance)
    pieces = [
        [(next(numbers), next(numbers)) for _ in range(within(next(numbers), 1, 10))]
        for _ in range(within(next(numbers), 1, 10_000))
    ]
    within(len(list(numbers)), 0, 0)
    return pieces


def turned(piece: list[tuple[int, int]], turns: int, mirrored: int) -> list[tuple[int, int]]:
    cells = [(-x if mirrored else x, y) for x, y in piece]
    for _ in range(turns):
        cells = [(y, -x) for x, y in cells]
    return cells


def model(instance: bytes, answer: bytes) -> Verdict:
    try:
        pieces = read_pieces(instance)
    except (ValueError, StopIteration):
        return "bad instance"
    numbers, taken = integers(answer), []
    try:
        width, height = within(next(numbers), 1, LIMIT), within(next(numbers), 1, LIMIT)
        for piece in pieces:
            dx, dy = within(next(numbers), -LIMIT, LIMIT), within(next(numbers), -LIMIT, LIMIT)
            for x, y in turned(piece, within(next(numbers), 0, 3), within(next(numbers), 0, 1)):
                taken.append((within(x + dx, 0, width - 1), within(y + dy, 0, height - 1)))
        within(len(list(numbers)) + len(taken) - len(set(taken)), 0, 0)
        return len(taken), within(width * height, 1, 2**63 - 1)
    except (ValueError, StopIteration):
        return "bad answer"


def in_a_row(instance: bytes, rng: random.Random) -> bytes:
    """A valid answer, tight enough that a small change makes pieces collide."""
    lines, used = [], 0
    for piece in read_pieces(instance):
        turns, mirrored = rng.randrange(4), rng.randrange(2)
        xs, ys = zip(*turned(piece, turns, mirrored), strict=True)
        lines.append(b"%d %d %d %d\n" % (used - min(xs), -min(ys), turns, mirrored))
        used += max(xs) - min(xs) + 1
    return b"%d %d\n" % (used, rng.choice([10, 10, 10**9])) + b"".join(lines)


def mutate(text: bytes, rng: random.Random) -> bytes:
    start = rng.randint(0, len(text))
    end, kind = start + rng.randrange(3), rng.randrange(7)
    tokens = list(re.finditer(rb"-?[0-9]+", text))
    if kind < 3 and tokens:
        token = rng.choice(tokens)
        near = int(token[0]) if kind else rng.choice(EDGES) * rng.choice([1, -1])
        return text[: token.start()] + b"%d" % (near + rng.randint(-2, 2)) + text[token.end() :]
    if kind == 3:
        return rng.choice([text[:start], text.rstrip(), text + text[start:], text.replace(b"\n", b"\r\n")])
    return text[:start] + (rng.randbytes(1) if kind == 4 else rng.choice(SCRAPS)) + text[end:]


def verdicts(seed: int) -> Iterator[str]:
    """Yield the kind of each verdict on which checker and model agree. Raise where they do not."""
    from coral_kernels import polyomino  # only now, since numba reads its settings on import

    rng = random.Random(seed)
    while True:
        original = polyomino.generate(rng.randint(1, 6), rng.getrandbits(32))
        solved = in_a_row(original, rng)
        for _ in range(100):
            texts = [original, solved]
            for side in rng.choices([0, 1], [1, 3], k=rng.randint(1, 3)):
                texts[side] = mutate(texts[side], rng)
            verdict: Verdict
            try:
                verdict = polyomino.check(*texts)
            except polyomino.InvalidInstance:
                verdict = "bad instance"
            except polyomino.InvalidPacking:
                verdict = "bad answer"
            except Exception as error:
                raise AssertionError(f"the checker failed on {texts}") from error
            if verdict != model(*texts):
                raise AssertionError(f"the checker gives {verdict} and the model {model(*texts)} for {texts}")
            yield verdict if isinstance(verdict, str) else "valid"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=60)
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    # numba's cache does not tell checked code from unchecked, so this run gets its own.
    with tempfile.TemporaryDirectory() as cache:
        os.environ.update(NUMBA_BOUNDSCHECK="1", NUMBA_CACHE_DIR=cache)
        stream, deadline = verdicts(args.seed), time.monotonic() + args.seconds
        counts = Counter(islice(stream, 100))
        while time.monotonic() < deadline:
            counts.update(islice(stream, 100))
    print(f"{counts.total():,} cases, no disagreement: {dict(counts)}")


if __name__ == "__main__":
    main()
