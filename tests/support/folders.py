"""Small task folders, written as their authors would."""

import json
import textwrap
import zipfile

from support.runs import command

MIT_GRADER = """
from coral.grader import TaskGrader

class Grader(TaskGrader):
    def evaluate(self):
        ended = self.run_program("solution.py")
        if ended.returncode:
            return self.fail(ended.stderr)
        return self.score(float(ended.stdout), "as printed")
"""


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(text if isinstance(text, bytes) else textwrap.dedent(text).encode())
    return folder


def mit_folder(parent, yaml="", grader=MIT_GRADER, program="print(1.5)\n", files=None):
    own = {"task.yaml": yaml, "seed/solution.py": program} | ({"eval/grader.py": grader} if grader else {})
    return write(parent / "tâche à faire", own | (files or {}))


def contents(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


def wheel(folder, name, files, requires=()):
    """A distribution that can be installed with no index and no build."""
    folder.mkdir(parents=True, exist_ok=True)
    needs = "".join(f"Requires-Dist: {other}\n" for other in requires)
    about = {
        "METADATA": f"Metadata-Version: 2.1\nName: {name}\nVersion: 1.0\n{needs}",
        "WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
        "RECORD": "",
    }
    with zipfile.ZipFile(folder / f"{name}-1.0-py3-none-any.whl", "w") as archive:
        for path, text in (files | {f"{name}-1.0.dist-info/{key}": about[key] for key in about}).items():
            archive.writestr(path, textwrap.dedent(text))


def graded(*arguments, **how):
    ended = command("coral", "grade", *arguments, "--json", **how)
    assert ended.stdout, ended.stderr
    return json.loads(ended.stdout)
