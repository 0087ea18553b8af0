"""The experiment itself, on programs whose answer is known. They are graded in this process."""

import json
import random

import pytest

from coral_plugin.core.errors import UserError
from coral_plugin.core.records import File
from coral_plugin.explain.gradings import journal_at
from coral_plugin.explain.hunks import Diff
from support.planted import InProcess, diff_of, experiment, intervals_that_hold, planted


def spaced(*lines):
    """Each line is a hunk of its own when it changes."""
    return "".join(f"{line}\n# {place}\n" for place, line in enumerate(lines))


def without(results, *hunks):
    return results.search.without[frozenset(hunks)]


@pytest.mark.parametrize(
    "seeds", [range(15), pytest.param(range(15, 200), marks=[pytest.mark.slow, pytest.mark.long])]
)
def test_of_30_changes_it_finds_exactly_the_four_in_at_most_80_gradings(seeds):
    for seed in seeds:
        program, grader = planted(seed), InProcess()
        results = experiment(diff_of(program.seed, program.result), grader)
        assert len(results.search.changes) == 30
        assert (results.kept, results.minimal.score, results.is_complete) == (program.needed, 110, True)
        assert grader.count <= 80
        assert {place: 110 - without(results, place).score for place in program.gains} == program.gains
        assert results.dependents == {frozenset({program.helper}): [frozenset({program.user})]}


@pytest.mark.parametrize(
    "seeds", [range(3), pytest.param(range(3, 40), marks=[pytest.mark.slow, pytest.mark.long])]
)
def test_with_noise_it_keeps_the_four_and_drops_most_of_the_rest(seeds):
    covered = []
    for seed in seeds:
        program = planted(seed)
        results = experiment(diff_of(program.seed, program.result), InProcess(0.5, seed))
        assert results.is_noisy and results.is_complete
        assert program.needed <= results.kept and len(results.kept) <= 7
        covered += intervals_that_hold(program, results)
    assert len(covered) == 29 * len(seeds) and sum(covered) >= 0.93 * len(covered)


def test_a_machine_that_drifts_gives_no_change_credit():
    program = planted(1)
    results = experiment(diff_of(program.seed, program.result), InProcess(0.2, drift=0.05))
    assert results.kept == program.needed


def test_one_of_two_changes_that_stand_in_for_each_other_is_kept():
    seed, result = (spaced(f"a = {n}", f"idle = {n}", f"b = {n}") + "X = max(a, b)" for n in (0, 1))
    assert experiment(diff_of(seed, result), InProcess()).kept in ({0}, {2})


def test_a_harmful_change_goes_and_does_not_pay_for_dropping_a_useful_one():
    total = "X = a + b + c"
    diff = diff_of(spaced("a = 0", "b = 0", "c = 0", total), spaced("a = 9", "b = -5", "c = 1", total))
    results = experiment(diff, InProcess())
    assert (results.kept, results.whole.score, results.minimal.score) == ({0, 2}, 5, 10)


def test_where_lower_is_better():
    diff = diff_of(spaced("a = 5", "b = 0", "X = a + b"), spaced("a = 1", "b = 2", "X = a + b"))
    assert experiment(diff, InProcess(), goal="minimize").kept == {0}


def test_a_rename_across_files_goes_as_one():
    def program(name, gain):
        return {
            "a.py": spaced(f"{name} = 0", gain),
            "b.py": f"b = {name}\n",
            "c.py": f"X = gain + b + {name}\n",
        }

    diff = diff_of(program("old", "gain = 0"), program("new", "gain = 1"))
    results = experiment(diff, InProcess())
    assert diff.program(results.kept) == diff_of(program("old", "gain = 1"), {}).seed
    assert results.dependents[frozenset({0})] == [frozenset({2}), frozenset({3})]


@pytest.mark.parametrize("gain", [0, 1])
def test_a_renamed_file_is_one_change_and_never_stays_under_both_names(gain):
    seed, result = (
        {name: f"a = 1\nb = 2\nX = {value}\n"} for name, value in (("old.py", 0), ("new.py", gain))
    )
    diff = diff_of(seed, result)
    assert len(diff.hunks) == 1
    assert diff.program(experiment(diff, InProcess()).kept) == (diff.result if gain else diff.seed)


def test_changes_that_need_each_other_go_together_with_no_name_to_link_them():
    seed = spaced("a = 1", "gain = 0", "idle = 0", "assert a == 1", "X = gain")
    result = spaced("a = 2", "gain = 1", "idle = 1", "assert a == 2", "X = gain")
    assert experiment(diff_of(seed, result), InProcess()).kept == {1}


def test_a_rename_goes_where_a_broken_program_gets_a_bad_score_and_does_not_fail():
    def program(name, gain):
        return spaced(f"{name} = 5", f"gain = {gain}", f"X = gain + globals().get('{name}', -100)")

    assert experiment(diff_of(program("old", 0), program("new", 1)), InProcess()).kept == {1}


def test_a_rewritten_file_stays_whole_and_is_weighed_as_one():
    def chain(name, first):
        steps = [f"{name}{step + 1} = {name}{step}" for step in range(12)]
        return spaced(f"{name}0 = {first}", *steps, f"X = {name}12")

    diff = diff_of(
        {"a.py": "idle = 0\n", "b.py": chain("old", 0)}, {"a.py": "idle = 1\n", "b.py": chain("new", 7)}
    )
    results = experiment(diff, InProcess())
    assert results.is_complete and diff.files_in(results.kept) == ["b.py"] and len(results.kept) == 14
    assert without(results, *range(1, 15)).score == 0


def test_too_many_hunks_are_grouped_and_only_the_groups_that_matter_are_split():
    lines = [f"v{place} = 0" for place in range(400)]
    changed = [f"{line} + {int(place in (17, 301))}" for place, line in enumerate(lines)]
    grader = InProcess()
    results = experiment(
        diff_of(spaced(*lines, "X = v17 + v301"), spaced(*changed, "X = v17 + v301")), grader
    )
    assert results.kept == {17, 301} and len(results.search.changes) < 80 and grader.count < 120
    assert sorted(place for change in results.search.changes for place in change) == list(range(400))


def test_a_seed_that_fails_is_no_obstacle():
    results = experiment(diff_of(spaced("X = nothing", "a = 0"), spaced("X = 1", "a = 1")), InProcess())
    assert (results.kept, results.whole.over_seed) == ({0}, None)


@pytest.mark.parametrize("noise", [0, 0.5])
def test_an_attempt_that_is_no_better_needs_no_change(noise):
    diff = diff_of(spaced("X = 5", "a = 0"), spaced("X = 5.0", "a = 1"))
    fooled = [seed for seed in range(50) if experiment(diff, InProcess(noise, seed)).kept]
    assert len(fooled) <= (5 if noise else 0)


@pytest.mark.parametrize(("noise", "limit"), [(0, 6), (0, 12), (0, 25), (0.5, 60), (0.5, 150)])
def test_the_limit_holds_and_what_is_kept_still_has_the_gain(noise, limit):
    program, grader = planted(2), InProcess(noise)
    results = experiment(diff_of(program.seed, program.result), grader, limit)
    assert grader.count <= limit and program.needed <= results.kept
    assert not results.is_complete or results.kept == program.needed


def test_a_limit_too_small_for_anything_is_refused():
    program = planted(2)
    with pytest.raises(UserError, match="too few"):
        experiment(diff_of(program.seed, program.result), InProcess(), 3)


@pytest.mark.parametrize("noise", [0, 0.5])
def test_it_continues_after_interruptions_and_repeats_at_most_half_a_pair(tmp_path, noise):
    class Interrupted(InProcess):
        def submit(self, job):
            future = super().submit(job)
            if self.count in (3, 40):
                future.result = lambda: (_ for _ in ()).throw(KeyboardInterrupt)
            return future

    program, grader, path = planted(4), Interrupted(noise), tmp_path / "journal"
    diff = diff_of(program.seed, program.result)
    for _ in range(2):
        with pytest.raises(KeyboardInterrupt), journal_at(path, "subject") as journal:
            experiment(diff, grader, journal=journal)
        with path.open("a") as file:
            file.write('{"programs": [[1, ')
    with journal_at(path, "subject") as journal:
        assert program.needed <= (kept := experiment(diff, grader, journal=journal).kept)
    made = grader.count
    with journal_at(path, "subject") as journal:
        assert made - journal.earlier_gradings <= 4
        assert (experiment(diff, grader, journal=journal).kept, grader.count) == (kept, made)
    with journal_at(path, "another grader") as journal:
        assert journal.earlier_gradings == 0


def test_no_more_gradings_are_queued_than_can_run_so_that_few_are_lost(tmp_path):
    path, unsaved = tmp_path / "journal", []

    class Watched(InProcess):
        def submit(self, job):
            saved = sum(len(json.loads(line)["programs"]) for line in path.read_text().splitlines()[1:])
            unsaved.append(self.count + 1 - saved)
            return super().submit(job)

    program = planted(4)
    with journal_at(path, "subject") as journal:
        experiment(diff_of(program.seed, program.result), Watched(), journal=journal, side_by_side=3)
    assert max(unsaved) == 3


def test_hunks_rebuild_both_ends_byte_for_byte():
    chance = random.Random(0)
    pieces = [b"a\n", b"b\r\n", b"\n", b"c", b"\r", b"\xff\n", b"d\n", b"e\n"] * 6 + [b"\0"]

    def tree():
        names = chance.sample(["x", "y", "z/inner", chance.choice(["w", "w/inner"])], 3)
        return {
            name: File(b"".join(chance.choices(pieces, k=chance.randrange(12))), chance.random() < 0.2)
            for name in names
        }

    for _ in range(300):
        diff = Diff(tree(), tree())
        assert (diff.program(frozenset()), diff.program(diff.whole)) == (diff.seed, diff.result)
        some = diff.program(frozenset(place for place in diff.whole if chance.random() < 0.5))
        assert not {"w", "w/inner"} <= some.keys()
