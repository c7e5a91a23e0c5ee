#!/usr/bin/env python3
"""Prints the constants of the mathematical functions in include/strata/core/numeric/.

Each polynomial equals its function at the Chebyshev points of its range, which is nearly the best fit. The
coefficients are printed from the constant term up, after the largest error of the fit.
"""

import math
import struct
from collections.abc import Callable
from decimal import Decimal, getcontext

Function = Callable[[Decimal], Decimal]
getcontext().prec = 120


def series(term: Callable[[int], Decimal]) -> Function:
    """The power series with these coefficients."""
    terms = [term(n) for n in range(90)]
    return lambda z: evaluate(terms, z)


def evaluate(coefficients: list[Decimal], z: Decimal) -> Decimal:
    total = Decimal(0)
    for c in reversed(coefficients):
        total = total * z + c
    return total


def atan_over_x(z: Decimal) -> Decimal:
    """atan(x) / x for z = x * x, by Euler's series."""
    term, total = 1 / (1 + z), Decimal(0)
    for n in range(1, 400):
        total += term
        term *= 2 * n * z / ((2 * n + 1) * (1 + z))
    return total


def fit(f: Function, low: float, high: float, count: int) -> list[Decimal]:
    points = [Decimal((low + high + (high - low) * math.cos(math.pi * (i + 0.5) / count)) / 2) for i in range(count)]
    differences = [f(z) for z in points]
    for level in range(1, count):
        for i in reversed(range(level, count)):
            differences[i] = (differences[i] - differences[i - 1]) / (points[i] - points[i - level])
    result: list[Decimal] = []
    for z, difference in zip(reversed(points), reversed(differences)):
        result = [a - z * b for a, b in zip([difference, *result], [*result, Decimal(0)])]
    return result


def literal(value: Decimal, is_float: bool = False) -> str:
    rounded: float = struct.unpack("f", struct.pack("f", float(value)))[0] if is_float else float(value)
    digits, exponent = rounded.hex().split("p")
    return f"{digits.rstrip('0').rstrip('.')}p{int(exponent)}{'f' if is_float else ''}"


def pieces(value: Decimal, widths: list[int], is_float: bool) -> str:
    """Numbers that add up to the value. All but the last have the given numbers of bits."""
    parts = []
    for width in widths:
        unit = Decimal(2) ** (math.frexp(float(value))[1] - width)
        parts.append(round(value / unit) * unit)
        value -= parts[-1]
    return ", ".join(literal(part, is_float) for part in [*parts, value])


def inverse_factorial(n: int) -> Decimal:
    return 1 / Decimal(math.factorial(n))


LOG_TWO = Decimal(2).ln()
EXP = series(lambda n: inverse_factorial(n + 2))
LOG = series(lambda n: Decimal(2) / (2 * n + 3))
ASIN = series(lambda n: Decimal(math.comb(2 * n + 2, n + 1)) / (4 ** (n + 1) * (2 * n + 3)))

# The name, the function, its range, and the numbers of coefficients for float and for double.
FITS: list[tuple[str, Function, float, float, int, int]] = [
    ("exp", EXP, -0.347, 0.347, 5, 11),
    ("exp2 for pow of floats", series(lambda n: LOG_TWO ** (n + 1) * inverse_factorial(n + 1)), -0.5, 0.5, 0, 6),
    ("log", LOG, 0, 0.0295, 3, 7),
    ("log2 for pow of floats", series(lambda n: 2 / ((2 * n + 1) * LOG_TWO)), 0, 0.0295, 0, 5),
    ("log for pow of doubles", series(lambda n: Decimal(2) / (2 * n + 5)), 0, 0.0295, 0, 8),
    ("sinh", series(lambda n: inverse_factorial(2 * n + 3)), 0, 1, 3, 7),
    ("sin", series(lambda n: (-1) ** (n + 1) * inverse_factorial(2 * n + 3)), 0, 0.617, 3, 6),
    ("cos", series(lambda n: (-1) ** (n + 1) * inverse_factorial(2 * n + 2)), 0, 0.617, 4, 7),
    ("asin", ASIN, 0, 0.25, 5, 13),
    ("atan", lambda z: (atan_over_x(z) - 1) / z, 0, 1, 9, 21),
]


def main() -> None:
    for name, f, low, high, *counts in FITS:
        for count, is_float in zip(counts, [True, False]):
            if count > 0:
                coefficients = fit(f, low, high, count)
                samples = [Decimal(low + (high - low) * i / 50) for i in range(1, 51)]
                error = max(abs(evaluate(coefficients, z) - f(z)) for z in samples)
                print(f"{name} ({error:.1e}):", ", ".join(literal(c, is_float) for c in coefficients))
    half_pi = 2 * atan_over_x(Decimal(1))
    for name, value in [("log(2)", LOG_TWO), ("log10(2)", Decimal(2).log10())]:
        print(f"{name}: {pieces(value, [15], True)}; {pieces(value, [41], False)}")
    print(f"pi / 2: {pieces(half_pi, [24], True)}; {pieces(half_pi, [53], False)}")
    print("pi / 2 in four:", pieces(half_pi, [33, 33, 33], False))
    print("2 / pi:", pieces(1 / half_pi, [29], False))
    print(f"bits of 2 / pi: {int(2**192 / half_pi):x}")


if __name__ == "__main__":
    main()
