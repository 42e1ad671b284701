from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from archscout.runs.settings.quantities import format_duration, parse_count, parse_duration, parse_latency, parse_size


@pytest.mark.parametrize(
    ("text", "seconds"),
    [("90s", 90), ("10m", 600), ("10 Min", 600), ("1h30m", 5400), ("1 hour 2 minutes", 3720), (" 0.5H ", 1800)],
)
def test_durations(text, seconds):
    assert parse_duration(text) == seconds


@pytest.mark.parametrize("text", ["", "10", "m", "-5m", "10ms", "1,5h", "1h30", "1e3s", "10m!"])
def test_unclear_durations_are_refused(text):
    with pytest.raises(ValueError, match="with a unit"):
        parse_duration(text)


@given(st.integers(0, 3599))
def test_a_printed_duration_reads_back(seconds):
    assert parse_duration(format_duration(seconds)) == seconds


@pytest.mark.parametrize(
    ("text", "size"),
    [("800kB", 800_000), ("100M", 10**8), ("100 mb", 10**8), ("1.5GB", 15 * 10**8), ("2MiB", 2**21), ("999B", 999)],
)
def test_sizes(text, size):
    assert parse_size(text) == size


@pytest.mark.parametrize(("text", "seconds"), [("2ms", 0.002), ("500 us", 0.0005), ("50µs", 5e-5), (".1S", 0.1)])
def test_latencies(text, seconds):
    assert parse_latency(text) == pytest.approx(seconds)


@pytest.mark.parametrize("parse", [parse_size, parse_latency])
@pytest.mark.parametrize("text", ["", "5", "MB", "-5MB", "-2ms", "1,5MB", "1,000ms", "1e3kB", "5 min", "5MB 3"])
def test_unclear_sizes_and_latencies_are_refused(parse, text):
    with pytest.raises(ValueError, match="with a unit"):
        parse(text)


@pytest.mark.parametrize("text", ["1500000", "1,500,000", "1_500_000", "1500k", " 1.5 M"])
def test_counts(text):
    assert parse_count(text) == 1_500_000


@pytest.mark.parametrize("text", ["", "1,5M", "1.500", "15,00", "-5k", "5MB"])
def test_unclear_counts_are_refused(text):
    with pytest.raises(ValueError, match="a count, such as"):
        parse_count(text)


@given(st.integers(1, 10**6))
def test_a_quantity_is_the_same_in_any_unit(count):
    assert parse_size(f"{count}MB") == parse_size(f"{count}000 kb") == parse_size(f"{count / 1000}GB") == count * 10**6
    assert parse_latency(f"{count}ms") == pytest.approx(parse_latency(f"{count}000us"))
    assert parse_duration(f"{count}h") == parse_duration(f"{60 * count}m")


@given(
    st.sampled_from([parse_count, parse_duration, parse_latency, parse_size]),
    st.text() | st.text("019. -eMmskB", max_size=8),
)
def test_any_text_gives_a_finite_quantity_or_a_value_error(parse, text):
    with suppress(ValueError):
        assert 0 <= parse(text) < float("inf")
