"""A program with helpers is the same program in the workspace, in `coral test` and in grading."""

import pytest

from coral_plugin.tasks.search_path import folders_added_by
from support.folders import write
from support.runs import script

PROGRAM = "from helper import K\nfrom tools.scale import S\nX = K * S\nprint('X is', X)\n"
IN_PROCESS = """
import pathlib, runpy, sys
sys.path.insert(0, str(pathlib.Path(__file__).parent))
def evaluate(path):
    return {"combined_score": runpy.run_path(path)["X"]}
"""
IN_A_SUBPROCESS = """
import pathlib, subprocess, sys
def evaluate(path):
    code = f"import runpy, sys; sys.path.insert(0, {str(pathlib.Path(__file__).parent)!r}); runpy.run_path({path!r})"
    return {"combined_score": float(subprocess.check_output([sys.executable, "-c", code]).split()[-1])}
"""
EDITS = """
pathlib.Path("helper.py").write_text("K = 5.0\\n")
pathlib.Path("tools").mkdir(exist_ok=True)
pathlib.Path("tools/scale.py").write_text("from tools.unit import ONE\\nS = 3 * ONE\\n")
pathlib.Path("tools/unit.py").write_text("ONE = %s\\n")
report(local=sh(sys.executable, "-B", PROGRAM).stdout, test=coral("test"), result=coral("eval", "-m", "edit"))
"""


def project(folder, home, evaluator):
    files = {"src/program.py": PROGRAM, "src/helper.py": "K = 2.0\n", f"{home}/evaluator.py": evaluator}
    files |= {"src/tools/__init__.py": "", "src/tools/scale.py": "S = 1\n", "src/tools/unit.py": "ONE = 1\n"}
    write(folder, files)
    return [folder / "src/program.py", folder / home / "evaluator.py"]


PLACES = [
    pytest.param("src", IN_PROCESS, [], id="beside"),
    pytest.param("elsewhere", IN_PROCESS, [], id="elsewhere", marks=pytest.mark.slow),
    pytest.param("src", IN_A_SUBPROCESS, [], id="subprocess", marks=pytest.mark.slow),
    pytest.param("elsewhere", IN_A_SUBPROCESS, [], id="subprocess-elsewhere", marks=pytest.mark.slow),
    pytest.param("src", IN_PROCESS, ["--set=grader.isolate=true"], id="isolated", marks=pytest.mark.slow),
]


@pytest.mark.parametrize(("home", "evaluator", "more"), PLACES)
def test_the_files_that_may_change_are_graded_as_the_workspace_has_them(run, tmp_path, home, evaluator, more):
    files = "--set=files=[helper.py, src/tools/scale.py]"
    run.complete(*project(tmp_path, home, evaluator), files, *more, "-i", 1, *script(tmp_path, EDITS % 1))
    [seen] = run.reports()
    assert "X is 15.0" in seen["local"] and "X is 15.0" in seen["test"]["feedback"]
    assert [attempt["score"] for attempt in run.attempts()] == [2, 15]
    assert (run.folder / "best/workspace/helper.py").read_text() == "K = 5.0\n"
    assert (tmp_path / "src/helper.py").read_text() == "K = 2.0\n"


@pytest.mark.slow
@pytest.mark.parametrize("home", ["src", "elsewhere"])
@pytest.mark.parametrize(("files", "score"), [("[]", 2), ("[tools/scale.py]", 6)])
def test_an_edit_to_any_other_is_not_graded_and_the_agent_is_told(run, tmp_path, home, files, score):
    arguments = project(tmp_path, home, IN_PROCESS)
    run.complete(*arguments, f"--set=files={files}", "-i", 1, *script(tmp_path, EDITS % 100))
    [seen] = run.reports()
    assert seen["result"]["score"] == score and f"X is {score}.0" in seen["test"]["feedback"]
    for reply in (seen["test"], seen["result"]):
        assert "helper.py" in reply["feedback"] and "tools/unit.py" in reply["feedback"]


@pytest.mark.slow
def test_a_helper_that_the_user_changes_is_a_changed_grader(run, tmp_path):
    run.complete(*project(tmp_path, "elsewhere", IN_PROCESS), "-i", 0)
    (tmp_path / "src/helper.py").write_text("K = 9.0\n")
    assert "helper.py has changed" in run.coral("resume", "--iterations", 1).stderr
    assert run.coral("resume", "--regrade", "--iterations", 0).returncode == 0
    assert run.attempts()[0]["score"] == 9


@pytest.mark.slow
@pytest.mark.parametrize(
    ("entry", "words"),
    [("helpre.py", "no helpre.py"), ("evaluator.py", "holds the evaluator"), ("a**.py", "must stand alone")],
)
def test_a_wrong_entry_is_refused(run, tmp_path, entry, words):
    assert (
        words in run.complete(*project(tmp_path, "src", IN_PROCESS), f"--set=files={entry}", expect=2).stderr
    )


def test_an_agent_that_submits_the_same_files_again_is_told(run, tmp_path):
    code = "report(said=[submit(value)['repeat'] for value in (3, 4, 3, 2)])"
    run.complete(*project(tmp_path, "src", IN_PROCESS), "-i", 4, *script(tmp_path, code))
    said = run.reports()[0]["said"]
    assert [bool(words) for words in said] == [False, False, True, False] and "before, as #1" in said[2]


MORE_ON_THE_PATH = IN_PROCESS.replace(
    "def ", "sys.path.insert(0, str(pathlib.Path(__file__).parent / 'lib'))\ndef "
)
LATE_IMPORT = "import lib.other, sys\nsys.path.append('more')\nfrom lib.util import X\n"
CHANGE = "pathlib.Path('lib/util.py').write_text('X = 9')"


@pytest.mark.slow
@pytest.mark.parametrize(
    ("program", "files", "edit", "score"),
    [
        pytest.param(LATE_IMPORT, "lib/", CHANGE, 9, id="namespace package"),
        pytest.param("from util import X", "lib/util.py", CHANGE, 9, id="folder on the path"),
        pytest.param("from helper import X", "helper.py", "os.remove('helper.py')", None, id="removed"),
    ],
)
def test_the_original_of_a_helper_is_never_graded_in_its_place(run, tmp_path, program, files, edit, score):
    helpers = {"lib/util.py": "X = 1", "lib/other.py": "", "helper.py": "X = 1"}
    write(tmp_path / "src", helpers | {"program.py": program, "evaluator.py": MORE_ON_THE_PATH})
    given = [tmp_path / "src/program.py", tmp_path / "src/evaluator.py", f"--set=files=[{files}]"]
    run.complete(*given, "-i", 1, *script(tmp_path, f"{edit}; coral('eval', '-m', 'edit')"))
    assert [attempt["score"] for attempt in run.attempts()] == [1, score]


@pytest.mark.slow
@pytest.mark.parametrize("isolate", [False, True])
@pytest.mark.parametrize(
    ("home", "lib"), [("src", "src/lib"), ("elsewhere", "elsewhere/lib"), ("src", "common")]
)
def test_a_folder_that_only_the_evaluator_puts_on_the_path_is_found_everywhere(
    run, tmp_path, home, lib, isolate
):
    evaluator = MORE_ON_THE_PATH.replace("parent / 'lib'", f"parents[1] / {lib!r}")
    files = {"src/program.py": "from util import X\nprint('X is', X)", f"{lib}/util.py": "X = 4"}
    write(tmp_path, files | {f"{home}/evaluator.py": evaluator})
    given = [tmp_path / "src/program.py", tmp_path / home / "evaluator.py", f"--set=grader.isolate={isolate}"]
    code = """
        local = sh(sys.executable, "-B", PROGRAM).stdout
        pathlib.Path("util.py").write_text("X = 9")
        report(local=local, test=coral("test"), result=coral("eval", "-m", "edit"))
    """
    run.complete(*given, "-i", 1, *script(tmp_path, code))
    [seen] = run.reports()
    assert "X is 4" in seen["local"] and "X is 4" in seen["test"]["feedback"]
    assert seen["result"]["score"] == 4 and "util.py" in seen["result"]["feedback"]
    (tmp_path / lib / "util.py").write_text("X = 5")
    assert "util.py has changed" in run.coral("resume").stderr


@pytest.mark.slow
@pytest.mark.parametrize("home", ["src", "elsewhere"])
def test_such_a_folder_is_tested_as_the_workspace_has_it_if_agents_may_change_it(run, tmp_path, home):
    evaluator = MORE_ON_THE_PATH.replace("parent / 'lib'", "parents[1] / 'src/lib'")
    files = {"src/program.py": "from util import X\nprint('X is', X)", "src/lib/util.py": "X = 4"}
    write(tmp_path, files | {f"{home}/evaluator.py": evaluator})
    given = [tmp_path / "src/program.py", tmp_path / home / "evaluator.py", "--set=files=[lib/util.py]"]
    code = f"""
        {CHANGE}
        local = sh(sys.executable, "-B", PROGRAM).stdout
        report(local=local, test=coral("test"), result=coral("eval", "-m", "edit"))
    """
    run.complete(*given, "-i", 1, *script(tmp_path, code))
    [seen] = run.reports()
    assert "X is 9" in seen["local"] and "X is 9" in seen["test"]["feedback"]
    assert seen["result"]["score"] == 9


@pytest.mark.slow
def test_an_agents_own_scripts_import_its_copy_of_an_installed_package(run, tmp_path):
    task = {"task.yaml": "task: {description: Raise it.}\ngrader: {command: python bench.py}\n"}
    task |= {"seed/pyproject.toml": "", "seed/src/yaml/__init__.py": "X = 1"}
    write(tmp_path / "task", task | {"seed/bench.py": "import yaml; print(yaml.X)"})
    code = """
        pathlib.Path("src/yaml/__init__.py").write_text("X = 7")
        report(local=sh(sys.executable, "-B", "bench.py").stdout, result=coral("eval", "-m", "edit"))
    """
    run.complete("--task", tmp_path / "task", "-i", 1, *script(tmp_path, code))
    [seen] = run.reports()
    assert float(seen["local"]) == seen["result"]["score"] == 7


@pytest.mark.parametrize(
    "code",
    [
        "sys.path.insert(0, os.path.join(os.path.dirname(os.path.abspath(__file__)), '..', 'lib'))",
        "ROOT: Path = Path(__file__).resolve().parent.parent\ndef f(): sys.path.append(str(ROOT / 'lib'))",
        "HERE = dirname(__file__)\nsys.path.extend([HERE + '/../lib', f'{HERE}/absent', os.environ['X']])",
        "a = a\nsys.path.append(a)\nsite.addsitedir(pathlib.Path(__file__).parents[1].joinpath('lib'))",
    ],
)
def test_the_usual_ways_to_name_a_folder_are_read(tmp_path, code):
    write(tmp_path, {"src/evaluator.py": code, "lib/util.py": ""})
    assert folders_added_by(tmp_path / "src/evaluator.py") == [tmp_path / "lib"]
