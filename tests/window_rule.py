"""The sliding window's rule, spelled out, for tests to compare with."""


def windows_of(text, windows):
    length, stride = windows.length, windows.stride
    starts = [start for start in range(0, len(text), stride) if start == 0 or start - stride + length < len(text)]
    return [list(text[start : start + length]) for start in starts]
