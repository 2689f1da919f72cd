"""Seeded fuzzing of the parser and formatter against plain Python."""

import io
import math
import random
import re

import numpy as np
import pytest

from widemargin.core.sparse import Csr
from widemargin.io import FormatError, load_data, rows, save_data

NUMBER = rb"[-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?"
ROW = re.compile(rb"(%b)(?:\s+qid:\S*)?((?:\s+\+?\d+:\s*%b)*)" % (NUMBER, NUMBER))
SEED_TEXT = b"1 1:0.5 3:-2e3 # c\n-1 qid:2 7:.25 0:12345678.901234567\r\n\n+2.5\t20:1\n3"
PIECES = [bytes([byte]) for byte in b"0123456789 \t\n\r\f:.+-eE#,x\0\xff"]
PIECES += [b"qid:", b"nan", b"e308", b"e-330", b"2147483647", b"0" * 20, b" 3:1"]


def reference(text):
    """The rows as (label, sorted pairs), or the number of the first bad line."""
    result = []
    for number, line in enumerate(text.splitlines(), 1):
        if not (line := line.partition(b"#")[0].strip()):
            continue
        if not (match := ROW.fullmatch(line)):
            return number
        label = float(match[1])
        pairs = sorted((int(i), float(v)) for i, v in re.findall(rb"(\d+):\s*(\S+)", match[2]))
        valid = all(index < 2**31 and math.isfinite(value) for index, value in pairs)
        if not (valid and math.isfinite(label) and len(dict(pairs)) == len(pairs)):
            return number
        result.append((label, pairs))
    return result


def parsed(text):
    try:
        X, y = load_data(io.BytesIO(text))
    except FormatError as error:
        return error.line if str(error).isprintable() else error
    pairs = list(zip(X.indices.tolist(), X.data.tolist(), strict=True))
    return [(label, pairs[X.indptr[i] : X.indptr[i + 1]]) for i, label in enumerate(y)]


@pytest.mark.parametrize("seed", range(3))
def test_mutated_files_are_read_or_refused_as_the_grammar_says(seed, monkeypatch):
    rng = random.Random(seed)
    accepted = 0
    for _ in range(3000):
        monkeypatch.setattr(rows, "BLOCK_BYTES", rng.randint(1, 100))
        text = bytearray(SEED_TEXT)
        for _ in range(rng.randint(1, 4)):
            at = rng.randrange(len(text) + 1)
            text[at : at + rng.choice([0, 0, 1, 1, 3, 99])] = rng.choice([b"", *PIECES])
        expected = reference(bytes(text))
        assert parsed(text) == expected, text
        accepted += isinstance(expected, list)
    assert 500 < accepted < 2500


def test_decimals_are_rounded_correctly():
    rng = random.Random(0)
    numbers = ["5e-324", "2e-324", "1e-999", "1.7976931348623157e308", "9007199254740993", "-0"]
    for _ in range(20000):
        digits = "".join(rng.choices("0123456789", k=rng.randint(1, 22)))
        point = rng.randint(0, len(digits))
        exponent = rng.choice(["", "", f"e{rng.randint(-340, 280)}"])
        numbers.append(f"{rng.choice('+-')}{digits[:point]}.{digits[point:]}{exponent}")
    _, y = load_data(io.BytesIO("\n".join(numbers).encode()))
    assert [value.hex() for value in y] == [float(number).hex() for number in numbers]


@pytest.fixture
def doubles():
    rng = np.random.default_rng(0)
    any_bits = np.frombuffer(rng.bytes(8 * 5000))
    whole = np.round(rng.normal(size=3000) * 10.0 ** rng.integers(0, 20, 3000))
    edges = [0.0, -0.0, 5e-324, -2.2250738585072014e-308, 999999, 999999.5, 1e6, 1e15, 1e-5]
    return np.concatenate([any_bits[np.isfinite(any_bits)], whole, rng.random(2000), edges])


def test_saved_numbers_are_short_and_keep_their_bits(doubles):
    stream = io.BytesIO()
    save_data(stream, doubles[:, np.newaxis], doubles)
    X, y = load_data(io.BytesIO(stream.getvalue()))
    assert y.tobytes() == doubles.tobytes()
    assert X.data.tobytes() == doubles[doubles != 0].tobytes()
    for line, value in zip(stream.getvalue().splitlines(), doubles.tolist(), strict=True):
        assert len(line.split()[0]) <= len(repr(value))


@pytest.mark.parametrize("digits", [1, 6, 8, 16, 17])
def test_fixed_digits_match_printf(doubles, digits):
    stream = io.BytesIO()
    no_pairs = Csr.from_dense(np.zeros((len(doubles), 0)))
    rows.write_rows(stream, no_pairs, doubles[:, np.newaxis], style=rows.Style(digits))
    assert stream.getvalue().decode().split() == [f"{value:.{digits}g}" for value in doubles]
