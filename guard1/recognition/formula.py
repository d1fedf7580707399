"""The formulas that genetic programming evolves, held as data: tokens in prefix order, never text to evaluate."""

from collections.abc import Callable, Iterator, Mapping

import numpy as np

from guard1.records import FEATURE_NAMES
from guard1.vision.arrays import Floats

# A token is a primitive's name, a feature's name or a constant: ("+", "solidity", 2.0) is solidity + 2.
Formula = tuple[str | float, ...]

MAX_TOKENS = 255
TINY = 1e-6


def _divide(top: Floats, bottom: Floats) -> Floats:
    return np.where(np.abs(bottom) > TINY, top / bottom, 1.0)


# Table 4 of the GUARD1 paper. Division, root and logarithm are protected, so that they are defined everywhere.
BINARY: dict[str, Callable[[Floats, Floats], Floats]] = {"+": np.add, "-": np.subtract, "*": np.multiply, "/": _divide}
UNARY: dict[str, Callable[[Floats], Floats]] = {
    "sqrt": lambda x: np.sqrt(np.abs(x)),
    "log": lambda x: np.log(np.maximum(np.abs(x), TINY)),
    "sin": np.sin,
    "cos": np.cos,
    "tan": np.tan,
    "atan": np.arctan,
}


def check_formula(formula: Formula) -> None:
    """Raises ValueError unless the tokens make exactly one expression."""
    wanted = 1
    for token in formula:
        known = not isinstance(token, str) or token in BINARY or token in UNARY or token in FEATURE_NAMES
        if not wanted or not known:
            raise ValueError(f"unexpected {token!r} in a formula")
        wanted += 1 if token in BINARY else 0 if token in UNARY else -1
    if wanted or len(formula) > MAX_TOKENS:
        raise ValueError("a formula is incomplete or too long")


def evaluate(formula: Formula, columns: Mapping[str, Floats]) -> Floats:
    """The formula's value for each row of the named features. Call it under `np.errstate(all="ignore")`."""
    stack: list[Floats] = []
    for token in reversed(formula):
        if not isinstance(token, str):
            stack.append(np.array(token))
        elif token in BINARY:
            stack.append(BINARY[token](stack.pop(), stack.pop()))
        elif token in UNARY:
            stack.append(UNARY[token](stack.pop()))
        else:
            stack.append(columns[token])
    return stack[0]


def readable(formula: Formula) -> str:
    def spell(tokens: Iterator[str | float], outermost: bool) -> str:
        token = next(tokens)
        if token in BINARY:
            text = f"{spell(tokens, False)} {token} {spell(tokens, False)}"
            return text if outermost else f"({text})"
        if token in UNARY:
            return f"{token}({spell(tokens, True)})"
        return token if isinstance(token, str) else f"{token:.3g}"

    return spell(iter(formula), True)
