import codecs
import json
import runpy
import subprocess
import sys
import tracemalloc
from collections import Counter
from itertools import islice
from pathlib import Path

import pytest

from coral_kernels import polyomino
from coral_kernels.polyomino.generator import free_polyominoes

ROOT = Path(__file__).parents[2]
FUZZER = ROOT / "benchmarks" / "fuzz_polyomino.py"
VECTORS = [
    pytest.param(group["instance"].encode(), case["answer"].encode(), case["expected"], id=case["name"])
    for group in map(json.loads, (ROOT / "tests/vectors/polyominoes.jsonl").read_text().splitlines())
    for case in group["cases"]
]
DOT_AND_CORNER = b"2\n1\n0 0\n3\n0 0\n1 0\n0 1\n"
SQUARE = b"2 2\n1 1 0 0\n0 0 0 0\n"


@pytest.fixture(scope="module")
def fuzzer():
    return runpy.run_path(str(FUZZER))


@pytest.mark.parametrize(("instance", "answer", "expected"), VECTORS)
def test_official_verdicts(instance, answer, expected):
    if expected is None:
        with pytest.raises(polyomino.InvalidPacking):
            polyomino.check(instance, answer)
    else:
        assert polyomino.check(instance, answer)._asdict() == expected


def test_mutations_agree_with_a_plain_model(fuzzer):
    counts = Counter(islice(fuzzer["verdicts"](seed=1), 3000))
    assert min(counts["valid"], counts["bad answer"], counts["bad instance"]) > 200


@pytest.mark.slow
def test_no_mutation_takes_a_kernel_out_of_bounds():
    done = subprocess.run([sys.executable, FUZZER, "--seconds", "15"], capture_output=True, text=True)
    assert "no disagreement" in done.stdout, done.stderr


@pytest.mark.parametrize(
    ("answer", "message"),
    [
        (b"2 2 0 1 0 0 0 0 0 0", "cell 2 of piece 1 lands on (0, 1), where it overlaps piece 0"),
        (b"1000000000 2 0 1 0 0 0 0 0 0", "cell 2 of piece 1 lands on (0, 1), where it overlaps piece 0"),
        (b"2 2 1 1 0 0 0 0 1 0", "cell 1 of piece 1 lands on (0, -1), outside the 2 x 2 box"),
        (b"2 2 1 1 0 0 0 0 4 0", "R of piece 1 is 4, but must be from 0 to 3"),
        (b"2 2 1 1 0 -1 0 0 0 0", "F of piece 0 is -1, but must be from 0 to 1"),
        (b"2 2 4000000000001 1 0 0 0 0 0 0", "X of piece 0 is 4000000000001, but must be"),
        (b"2 0 1 1 0 0 0 0 0 0", "H is 0, but must be from 1"),
        (b"3037000500 3037000500 1 1 0 0 0 0 0 0", "does not fit a signed 64-bit integer"),
        (b"2 2 1 1 0 0 0", "ends before Y of piece 1: it has 7 of 10 numbers"),
        (b"2 2 1 +1", "Y of piece 0 is '+1', not a plain integer"),
        (b"2 2 01", "X of piece 0 is '01', not a plain integer"),
        (b"2 2 -0", "X of piece 0 is '-0', not a plain integer"),
        (b"\x1b[2J\xff", r"W is '\x1b[2J\xff', not a plain integer"),
        (SQUARE + b"done", "more output after the last of the 2 pieces: 'done'"),
    ],
)
def test_a_fault_is_named(answer, message):
    with pytest.raises(polyomino.InvalidPacking) as caught:
        polyomino.check(DOT_AND_CORNER, answer)
    assert message in str(caught.value)


def test_the_largest_square_box_is_scored():
    answer = b"3037000499 3037000499 3037000498 3037000498 0 0 0 0 0 0"
    assert polyomino.check(DOT_AND_CORNER, answer) == (4, 3037000499**2)


def test_text_saved_on_windows_reads_the_same():
    texts = [codecs.BOM_UTF8 + text.replace(b"\n", b"\r\n") for text in (DOT_AND_CORNER, SQUARE)]
    assert polyomino.check(*texts) == (4, 4)


@pytest.mark.parametrize(("filler", "valid"), [(b"0 ", False), (b"99", False), (b" \n", True)])
def test_100_mb_of_output_needs_no_memory(filler, valid):
    polyomino.check(DOT_AND_CORNER, SQUARE)
    answer = b"2 2 1 1 0 0 0 0 0 ".ljust(20) + filler * 50_000_000 + b"0"
    tracemalloc.start()
    try:
        verdict = polyomino.check(DOT_AND_CORNER, answer)
    except polyomino.InvalidPacking as error:
        verdict = str(error)
    finally:
        _, peak = tracemalloc.get_traced_memory()
        tracemalloc.stop()
    assert verdict == (4, 4) if valid else len(verdict) < 200
    assert peak < 100_000


@pytest.mark.parametrize(
    ("instance", "message"),
    [
        (b"", "must begin with its number of pieces"),
        (b"10001 1 0 0", "must begin with its number of pieces"),
        (b"2 1 0 0 11", "piece 1 of 2 must be a cell count"),
        (b"1 2 0 0 1", "piece 0 of 1 must be a cell count"),
        (b"1 1 0 0 7", "more text after"),
        (b"2 1 0 0 3 0 0 1 0 0 0", "piece 1 lists a cell twice"),
    ],
)
def test_a_bad_instance_is_not_blamed_on_the_answer(instance, message):
    with pytest.raises(polyomino.InvalidInstance, match=message):
        polyomino.count_pieces(instance)


def test_layout_mirrors_then_turns_then_moves():
    layout = polyomino.lay_out(b"1 3 0 0 1 0 1 2", b"9 8 4 5 1 1")
    assert (layout.width, layout.height) == (9, 8)
    assert layout.cells.tolist() == [[4, 5, 0], [4, 6, 0], [6, 6, 0]]


def free_form(fuzzer, piece):
    images = [sorted(fuzzer["turned"](piece, turns, mirrored)) for turns in range(4) for mirrored in (0, 1)]
    return min(tuple((x - image[0][0], y - image[0][1]) for x, y in image) for image in images)


def test_instances_draw_evenly_from_all_free_polyominoes(fuzzer):
    assert [len(shapes) for shapes in free_polyominoes()] == [1, 1, 2, 5, 12, 35, 108, 369, 1285, 4655]
    known = {free_form(fuzzer, shape) for shapes in free_polyominoes() for shape in shapes.tolist()}
    drawn = [free_form(fuzzer, piece) for piece in fuzzer["read_pieces"](polyomino.generate(10_000, 0))]
    assert len(known) == 6473
    assert set(drawn) <= known
    # 10,000 even draws from 6,473 hit 5,092 different ones on average, with a deviation of 25.
    assert len(set(drawn)) == pytest.approx(5092, abs=100)


def test_a_seed_fixes_the_instance_for_ever():
    assert polyomino.generate(3, 1).startswith(b"3\n9\n2 -1\n3 0\n2 0\n5 1\n4 1\n6 1\n2 -2\n2 1\n4 0\n10\n")
    assert polyomino.generate(3, 2) != polyomino.generate(3, 1)
