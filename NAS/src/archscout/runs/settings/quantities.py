"""Lengths of time, sizes and counts as people write them."""

import re

_SECONDS: dict[str, float] = {"s": 1, "sec": 1, "second": 1, "m": 60, "min": 60, "minute": 60}
_SECONDS |= {"h": 3600, "hr": 3600, "hour": 3600, "d": 86_400, "day": 86_400}
_SECONDS |= {f"{unit}s": seconds for unit, seconds in _SECONDS.items() if len(unit) > 1}
_LATENCIES = {"us": 1e-6, "\N{MICRO SIGN}s": 1e-6, "\N{GREEK SMALL LETTER MU}s": 1e-6, "ms": 1e-3, "s": 1.0}
_BYTES: dict[str, float] = {"b": 1, "k": 1e3, "kb": 1e3, "m": 1e6, "mb": 1e6, "g": 1e9, "gb": 1e9}
_BYTES |= {"kib": 2**10, "mib": 2**20, "gib": 2**30}
_COUNTS = {"k": 1e3, "m": 1e6, "g": 1e9}
_BARE_COUNT = re.compile(r"[0-9]{1,15}|[0-9]{1,3}(?:[,_][0-9]{3}){1,4}")
_PART = re.compile(r"([0-9]{1,12}(?:\.[0-9]{1,9})?|\.[0-9]{1,9}) ?([^\W\d_]+) ?")


def parse_duration(text: str) -> float:
    """Seconds in `90s`, `10m` or `1h30m`. A bare number is refused, because it could be either seconds or minutes."""
    return _parse(text, _SECONDS, "a length of time with a unit, such as 90s, 10m or 1h30m")


def parse_latency(text: str) -> float:
    """In seconds."""
    return _parse(text, _LATENCIES, "a latency with a unit, such as 2ms or 500us")


def parse_size(text: str) -> int:
    """In bytes. An MB is a million, and an MiB is 1,048,576."""
    return round(_parse(text, _BYTES, "a size with a unit, such as 800kB or 5MB"))


def parse_count(text: str) -> int:
    """`50000`, `50,000`, `50k` or `1.5M`."""
    if _BARE_COUNT.fullmatch(text.strip()):
        return int(text.replace(",", ""))
    return round(_parse(text, _COUNTS, "a count, such as 50000, 50k or 1.5M"))


def format_duration(seconds: float) -> str:
    minutes, rest = divmod(max(0, round(seconds)), 60)
    hours, minutes = divmod(minutes, 60)
    return f"{hours}h{minutes:02}m" if hours else f"{minutes}m{rest:02}s" if minutes else f"{rest}s"


def _parse(text: str, units: dict[str, float], wanted: str) -> float:
    spelling = " ".join(text.lower().split())
    parts = _PART.findall(spelling)
    if not parts or _PART.sub("", spelling) or any(unit not in units for _, unit in parts):
        raise ValueError(f"{text[:80]!r} is not {wanted}")
    return sum(float(amount) * units[unit] for amount, unit in parts)
