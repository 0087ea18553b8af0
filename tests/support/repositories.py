"""A user's own git repository, with tests."""

import subprocess
import sys

from support.runs import clean_environment

_AUTHOR = ("-c", "user.name=user", "-c", "user.email=user@example.invalid")


def git(repo, *argv):
    argv = ["git", "-C", repo, *_AUTHOR, *argv]
    return subprocess.check_output(argv, env=clean_environment(), text=True)


def make_repository(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    git(folder, "init", "-q", "-b", "main")
    git(folder, "add", ".")
    git(folder, "commit", "-qm", "Begin")
    return folder


def git_status(repo):
    return git(repo, "status", "--porcelain", "--untracked-files=all").splitlines()


def passing_tests(repo):
    """The ids of the tests that a bare `pytest` runs there. All must pass. It leaves no cache."""
    done = subprocess.run(
        [sys.executable, "-B", "-m", "pytest", "-q", "-rp", "-p", "no:cacheprovider"],
        cwd=repo,
        env=clean_environment(PYTEST_DISABLE_PLUGIN_AUTOLOAD="1"),
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return [line.split()[1] for line in done.stdout.splitlines() if line.startswith("PASSED ")]
