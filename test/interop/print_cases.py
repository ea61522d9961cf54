"""Writes arrays, each with what NumPy 2.3 or later prints for it.

Without an argument the output is printed.txt. With a count, it is that many random arrays, and
every float16 alone. A case is a line with the type and the shape, a line of values that repeat to
fill the shape, NumPy's text, and "end".
"""

import math
import sys
from collections.abc import Iterator, Sequence

import numpy as np

Case = tuple[str, Sequence[int], Sequence[float]]

REALS = ("float16", "float32", "float64")
INF = math.inf
NAN = math.nan


def chosen_cases() -> Iterator[Case]:
    vectors: list[list[float]] = [
        [1, 2, 3],
        [0.1, -2.5, 100],
        [1 / 3, 2 / 3, 0.001234567891],
        [0, -0.0],
        [1, 1000],
        [1, 1001],
        [1e-4, 1e-3],
        [9e-5, 1.2345e-3],
        [999, 1000],
        [NAN, 1.5, -INF],
        [NAN, INF],
        [1e-5, NAN, -1],
    ]
    for kind in REALS:
        for values in vectors:
            yield kind, [len(values)], values
        for value in (1, 0.1, -0.0, 1e-4, 1e-5, 1234.5, 2**-6, NAN, -INF):
            yield kind, [], [value]
    for kind in REALS[1:]:
        for value in (999999, 1e6, 1e8, 1e16, 1 / 3):
            yield kind, [], [value]
            yield kind, [2], [value, value / 2]
    yield "float64", [3], [1e-300, 1, 1.7e308]
    yield "float32", [2], [1e-45, 3.4e38]
    yield "bool", [], [True]
    yield "bool", [2], [True]
    yield "bool", [2, 2], [True, False, False]
    yield "int8", [3], [-128, 0, 127]
    yield "uint8", [2], [65, 255]
    yield "int32", [], [-7]
    yield "int64", [2], [-(2**63), 2**63 - 1]
    for shape in ([0], [2, 0], [0, 3, 2], [1, 1, 1], [2, 2, 3], [2, 1, 2, 2], [40], [2, 30]):
        yield "int32", shape, [5, -20, 300]
    for shape in ([1001], [7, 200], [6, 200], [200, 6], [7, 3, 50], [2, 7, 1, 80]):
        yield "int32", shape, list(range(23))
    yield "int32", [1000], [1]
    yield "float32", [2, 2, 12], [0.5, 1 / 3, -12]
    yield "float64", [1002], [-1 / 3e100, 1e100 / 7]
    # What is not shown has no say in the format.
    yield "float32", [1008], [1, 2, 3, 1e20, 5, 6, 7]


def random_cases(count: int) -> Iterator[Case]:
    random = np.random.default_rng(0)
    for value in np.arange(2**16, dtype=np.uint16).view(np.float16).tolist():
        yield "float16", [], [value]
    for _ in range(count):
        rank = int(random.integers(0, 5))
        shape = random.integers(1, [0, 1300, 60, 16, 9][rank], rank).tolist()
        length = int(random.integers(1, 12))
        if random.random() < 0.2:
            limit = 10 ** int(random.integers(1, 19))
            yield "int64", shape, random.integers(-limit, limit, length).tolist()
            continue
        powers = random.integers(-7, 10) + random.uniform(0, random.choice([1, 3, 40]), length)
        values = random.standard_normal(length) * 10.0**powers
        if random.random() < 0.4:
            values = np.array([float(f"{v:.{random.integers(0, 9)}e}") for v in values])
        if random.random() < 0.1:
            values = 2.0 ** np.floor(np.log2(np.abs(values)))
        if random.random() < 0.2:
            values[0] = random.choice([0, NAN, INF, -INF])
        yield str(random.choice(REALS)), shape, values.tolist()


def main() -> None:
    for kind, shape, given in random_cases(int(sys.argv[1])) if sys.argv[1:] else chosen_cases():
        with np.errstate(over="ignore"):
            values = np.array(given, dtype=kind)
        print(kind, *shape)
        print(*(value + 0 if kind == "bool" else value for value in values.tolist()))
        print(np.resize(values, shape))
        print("end")


if __name__ == "__main__":
    main()
