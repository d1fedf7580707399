"""Words for the few lines that people read."""


def so_many(number: float, noun: str) -> str:
    """`1 packet`, `0.25 credits` or `365 packets`."""
    text = f"{number:.0f}" if number >= 10 else f"{number:.2g}"
    return f"{text} {noun}{'s' * (text != '1')}"
