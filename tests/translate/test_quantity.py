import pytest

from berth.manifest.quantity import LARGEST, thousandths, whole_units

SPELLINGS = [
    ("1", 1000),
    ("+1", 1000),
    ("-0", 0),
    ("007", 7000),
    (" 2 ", 2000),
    ("250m", 250),
    (".5", 500),
    ("5.", 5000),
    ("1.1", 1100),
    ("0.0001", 1),
    ("1n", 1),
    ("1500u", 2),
    ("1e-999", 1),
    ("1e3", 10**6),
    ("1E3", 10**6),
    ("12e-1", 1200),
    ("1.5Gi", 1536 * 2**20 * 1000),
    ("9007199254740993", 9007199254740993000),
    *[(f"1{suffix}", 1000 * 1000**power) for power, suffix in enumerate(["k", "M", "G", "T", "P", "E"], 1)],
    *[
        (f"1{suffix}", 1000 * 1024**power)
        for power, suffix in enumerate(["Ki", "Mi", "Gi", "Ti", "Pi", "Ei"], 1)
    ],
    (2, 2000),
    (1.1, 1100),
    (1e-05, 1),
    (None, 0),
]
NONSENSE = ["", ".", "1K", "1gi", "1GB", "1 Gi", "1e", "1e3Mi", "0x10", "1_000", "٣", True, [], float("inf")]


@pytest.mark.parametrize(("value", "expected"), SPELLINGS)
def test_spelling(value, expected):
    assert thousandths(value) == expected


@pytest.mark.parametrize("value", [*NONSENSE, "1e999999999", pytest.param("9" * 100_000, id="endless")])
def test_not_a_quantity(value):
    with pytest.raises(ValueError, match="should be a quantity"):
        thousandths(value)


def test_negative():
    with pytest.raises(ValueError, match="negative"):
        thousandths("-1m")


@pytest.mark.parametrize(
    ("text", "expected"), [("100m", 1), ("1001m", 2), ("8Ei", LARGEST), ("1e999", LARGEST)]
)
def test_whole_units_round_up_and_are_capped(text, expected):
    assert whole_units(thousandths(text)) == expected
