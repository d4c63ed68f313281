"""The functions of `calculate`. A Fraction is exact; a Decimal or a float that one returns was rounded."""

import math
import statistics
from collections.abc import Callable
from decimal import Context, Decimal
from fractions import Fraction

from agentcli.errors import ToolError

MAX_DIGITS = 4000
Number = Fraction | int | Decimal | float

_PRECISE = Context(prec=60)
_LARGEST_ANGLE = 10**6  # beyond it a float has too few digits left for the angle's remainder


def check_digits(digits: float | Fraction) -> None:
    if digits > MAX_DIGITS:
        raise ToolError(f"that takes a number of over {MAX_DIGITS} digits. Work with its logarithm instead.")


def digits_of(value: Fraction) -> float:
    return math.log10(max(abs(value.numerator), value.denominator))


def decimal(value: Fraction, context: Context = _PRECISE) -> Decimal:
    return context.divide(value.numerator, value.denominator)


def whole(value: Fraction) -> int:
    if value.denominator != 1:
        raise ValueError("it needs whole numbers")
    return value.numerator


def power(base: Fraction, exponent: Fraction) -> Number:
    if base == 0 or (abs(base) == 1 and exponent.denominator == 1):
        return base ** (whole(exponent) if base else (exponent > 0) - (exponent < 0))
    if base < 0 and exponent.denominator % 2 == 0:
        raise ValueError("it has no real value")
    sign = -1 if base < 0 and exponent.numerator % 2 else 1
    root = _exact_root(abs(base), exponent.denominator)
    if root is not None and Fraction(digits_of(root)) * abs(exponent.numerator) <= MAX_DIGITS:
        return sign * root**exponent.numerator
    # 1.0001 ** 100000 is of a modest size, though its exact digits are too many.
    check_digits(abs(exponent * Fraction(_PRECISE.log10(decimal(abs(base))))))
    return _PRECISE.multiply(sign, _PRECISE.power(decimal(abs(base)), decimal(exponent)))


def _exact_root(value: Fraction, degree: int) -> Fraction | None:
    if degree == 1 or value == 1:
        return value
    if degree > 100:
        return None
    root = Fraction(_whole_root(value.numerator, degree), _whole_root(value.denominator, degree))
    return root if root**degree == value else None


def _whole_root(number: int, degree: int) -> int:
    root: int = 1 << -(-number.bit_length() // degree)
    while (nearer := ((degree - 1) * root + number // root ** (degree - 1)) // degree) < root:
        root = nearer
    return root


def shift(value: Fraction, places: Fraction) -> int:
    check_digits(places * Fraction(3, 10))
    return whole(value) << whole(places)


def _log(value: Fraction, base: Fraction | None = None) -> Number:
    if value <= 0 or (base is not None and (base <= 0 or base == 1)):
        raise ValueError("it has no real value")
    if value == 1:
        return 0
    if base is None:
        return _PRECISE.ln(decimal(value))
    found = _PRECISE.divide(_PRECISE.ln(decimal(value)), _PRECISE.ln(decimal(base)))
    nearest = round(found)
    return (
        nearest
        if abs(nearest) * Fraction(digits_of(base)) <= MAX_DIGITS and base**nearest == value
        else found
    )


def _exp(value: Fraction) -> Number:
    check_digits(abs(value) / Fraction(math.log(10)))
    return _PRECISE.exp(decimal(value)) if value else 1


def _arrangements(number: Fraction, chosen: Fraction | None = None) -> int:
    """Without `chosen`, the factorial."""
    count = whole(number if chosen is None else chosen)
    if 1 < count <= number:
        check_digits(count * Fraction(math.log10(whole(number)) - math.log10(math.e)))
    return math.perm(whole(number), count)


def _combinations(number: Fraction, chosen: Fraction) -> int:
    if (fewer := whole(min(chosen, number - chosen))) > 0:
        check_digits(fewer * Fraction(digits_of(Fraction(number // fewer))))
    return math.comb(whole(number), whole(chosen))


def _round(value: Fraction, places: Fraction = Fraction(0)) -> Fraction:
    """Halves go away from zero, as on paper."""
    check_digits(abs(places))
    scale: Fraction = Fraction(10) ** whole(places)
    return (1 if value > 0 else -1) * math.floor(abs(value) * scale + Fraction(1, 2)) / scale


def _of_angle(function: Callable[[float], float]) -> Callable[[Fraction], float]:
    def apply(angle: Fraction) -> float:
        if abs(angle) > _LARGEST_ANGLE:
            raise ValueError("the angle is too large")
        value = function(float(angle))
        if abs(value) > 1e15:
            raise ValueError("it has no value there")
        # What is left at a multiple of pi is only the float's error.
        return 0.0 if abs(value) < 1e-15 * abs(angle) else value

    return apply


def _of_wholes(function: Callable[..., int]) -> Callable[..., int]:
    return lambda *values: function(*map(whole, values))


PI = Decimal("3.14159265358979323846264338327950288419716939937510582097494")
CONSTANTS = {"pi": PI, "tau": _PRECISE.multiply(2, PI), "e": _PRECISE.exp(1)}
FUNCTIONS: dict[str, Callable[..., Number]] = {
    "sqrt": lambda value: power(value, Fraction(1, 2)),
    "cbrt": lambda value: power(value, Fraction(1, 3)),
    "pow": power,
    "exp": _exp,
    "ln": lambda value: _log(value),
    "log": _log,
    "log2": lambda value: _log(value, Fraction(2)),
    "log10": lambda value: _log(value, Fraction(10)),
    "abs": abs,
    "round": _round,
    "floor": math.floor,
    "ceil": math.ceil,
    "int": math.trunc,
    "min": lambda *values: min(values),
    "max": lambda *values: max(values),
    "sum": lambda *values: sum(values),
    **dict.fromkeys(("mean", "avg", "average"), lambda *values: statistics.mean(values)),
    "median": lambda *values: statistics.median(values),
    "stdev": lambda *values: power(statistics.variance(values), Fraction(1, 2)),
    "factorial": lambda number: _arrangements(number),
    "perm": _arrangements,
    "comb": _combinations,
    "gcd": _of_wholes(math.gcd),
    "lcm": _of_wholes(math.lcm),
    "xor": _of_wholes(int.__xor__),
    **{name: _of_angle(getattr(math, name)) for name in ("sin", "cos", "tan")},
    **{
        name: getattr(math, name)
        for name in ("asin", "acos", "atan", "atan2", "sinh", "cosh", "tanh", "hypot")
    },
    "radians": lambda angle: decimal(angle * Fraction(PI) / 180),
    "degrees": lambda angle: decimal(angle * 180 / Fraction(PI)),
}
