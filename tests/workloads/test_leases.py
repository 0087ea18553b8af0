"""Pretend GPUs: a process that has one locks a file named after it."""

import os
import signal
import textwrap

import psutil
import pytest

from coral_plugin.config.section import checked
from coral_plugin.config.settings import Settings
from coral_plugin.core.errors import UserError
from coral_plugin.grading.leases import divided_cores, gpus_of
from support.runs import make_project, script, wait_until

USES_A_GPU = """
import fcntl, os, time

def use(devices, seconds, kind):
    gpu = os.environ["CUDA_VISIBLE_DEVICES"]
    with open(f"{devices}/{gpu}", "a") as device, open(f"{devices}/log", "a", buffering=1) as log:
        try:
            fcntl.flock(device, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            print("SHARED", gpu, file=log)
        print(kind, gpu, os.getpid(), file=log)
        time.sleep(seconds)
"""


def project_on_gpus(tmp_path, gpus):
    devices = tmp_path / "devices"
    devices.mkdir()
    evaluator = f"""
        import gpu, runpy
        def evaluate(path):
            gpu.use({str(devices)!r}, 0.1, "grading")
            return {{"combined_score": runpy.run_path(path)["X"]}}
    """
    project = make_project(tmp_path, evaluator=evaluator)
    (tmp_path / "project/gpu.py").write_text(USES_A_GPU)
    settings = [f"gpus={gpus}", "grader.workers=2", f"allow.write={devices}"]

    def experiment(seconds):
        return ["python", "-c", f"import gpu; gpu.use({str(devices)!r}, {seconds}, 'experiment')"]

    def uses():
        return [line.split() for line in (devices / "log").read_text().splitlines()]

    return [*project, *(word for setting in settings for word in ("--set", setting))], experiment, uses


@pytest.mark.slow
def test_four_agents_and_two_graders_never_share_a_gpu_through_kills_and_a_resume(run, tmp_path):
    project, experiment, uses = project_on_gpus(tmp_path, [0, 1])
    agent = f"""
        report(gpus=os.environ["CUDA_VISIBLE_DEVICES"])
        while True:
            sh("coral", "exec", "--background", "--", *{experiment(0.4)!r})
            if "error" in submit(time.time()):
                break
            sh("coral", "exec", "--wait")
    """

    def kill_the_next(kind, whom):
        seen = len(uses())
        pid = wait_until(lambda: [int(use[2]) for use in uses()[seen:] if use[0] == kind])[-1]
        try:
            whom(psutil.Process(pid)).send_signal(signal.SIGKILL)
        except psutil.NoSuchProcess:
            kill_the_next(kind, whom)

    with run.started(*project, "-i", 24, *script(tmp_path, agent, agents=4)) as supervisor:
        kill_the_next("experiment", lambda process: process)
        kill_the_next("experiment", psutil.Process.parent)
        kill_the_next("grading", psutil.Process.parent)
        kill_the_next("experiment", lambda _: supervisor)
    assert run.json("resume")["evaluations"] == 24
    assert {tuple(use[:2]) for use in uses()} == {
        (kind, gpu) for kind in ("grading", "experiment") for gpu in "01"
    }
    assert run.reports()[0] == {"gpus": ""} and not run.processes()


def test_a_grading_goes_before_an_experiment_that_asked_first(run, tmp_path):
    project, experiment, uses = project_on_gpus(tmp_path, [3])
    with run.seated(*project):
        for seconds in (60, 0):
            run.as_agent("agent-1", "exec", "--background", "--", *experiment(seconds))
        wait_until(lambda: len(uses()) == 2)
        assert run.submit(1, wait=0.2)["status"] == "pending"
        assert [job["state"] for job in run.ask("agent-1", "exec")] == ["running", "queued"]
        assert run.ask("agent-1", "exec", "--kill", 1)["state"] == "ended"
        assert run.ask("agent-1", "exec", "--wait", 2)["exit_status"] == 0
    assert [use[0] for use in uses()] == ["grading", "experiment", "grading", "experiment"]


@pytest.mark.slow
def test_a_job_is_confined_outlives_its_command_and_can_be_read_and_ended(run, tmp_path):
    _, evaluator = project = make_project(tmp_path)
    with run.seated(*project, "--set", "limits.exec_time=3"):
        failed = run.as_agent(
            "agent-1", "exec", "--", "sh", "-c", f"echo -n out; cat {evaluator} 2>&-; exit 7"
        )
        assert (failed.returncode, failed.stdout.splitlines()[0]) == (7, "out")
        (run.workspace() / "inner").mkdir()
        in_folder = run.as_agent("agent-1", "exec", f"--folder={run.workspace()}/inner", "--", "pwd")
        assert in_folder.stdout.startswith(f"{run.workspace()}/inner\n")
        assert run.as_agent("agent-1", "exec", "--background", "echo early; sleep 60").returncode == 0
        wait_until(lambda: run.ask("agent-1", "exec", "--output")["output"] == "early\n")
        assert run.ask("agent-1", "exec", "--wait", wait=0.1)["state"] == "running"
        ended = run.as_agent("agent-1", "exec", "--wait", 3)
        assert ended.returncode and "limits.exec_time" in ended.stdout
        assert "no such job" in run.ask("agent-1", "exec", "--kill", 9)["error"]
        run.as_agent("agent-1", "exec", "--background", "sleep 60")
    assert not run.processes()


@pytest.mark.skipif(len(os.sched_getaffinity(0)) < 2, reason="It takes two cores to divide them")
def test_gradings_get_cores_that_agents_are_kept_off(run, tmp_path):
    evaluator = (
        "import os\ndef evaluate(path): return {'combined_score': 1, 'cores': str(os.sched_getaffinity(0))}"
    )
    agent = "report(cores=list(os.sched_getaffinity(0))); submit(1)"
    run.complete(
        *make_project(tmp_path, evaluator=evaluator),
        "-i",
        1,
        "--set",
        "grader.cores=1",
        *script(tmp_path, agent),
    )
    graded_on, agents_on = int(run.attempts()[1]["metrics"]["cores"].strip("{}")), run.reports()[0]["cores"]
    assert sorted([graded_on, *agents_on]) == sorted(os.sched_getaffinity(0))


@pytest.mark.parametrize(("paired", "cores", "kept"), [(True, 8, 4), (True, 3, 0), (False, 8, 0)])
def test_cores_are_divided_unasked_only_for_paired_timing_on_a_large_enough_machine(paired, cores, kept):
    gradings, agents = divided_cores(checked(Settings, {"grader": {"paired": paired}}, ""), range(cores))
    assert len(gradings) == len(agents) == kept and not set(gradings) & set(agents)


def test_gpus_as_people_write_them(monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "2,5")
    for written in ([2, 5], ["2", "5"], "2, 5", "auto", "Auto"):
        assert gpus_of(checked(Settings, {"gpus": written}, "")) == ["2", "5"]
    for written in (2, [0, 0], ["cuda:0"], True):
        with pytest.raises(UserError, match="gpus"):
            checked(Settings, {"gpus": written}, "The config")
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    with pytest.raises(UserError, match="names a GPU"):
        gpus_of(checked(Settings, {"gpus": "auto"}, ""))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("work", "words"), [("time.sleep(9)", "mostly waiting"), ("while True: pass", "of processor time")]
)
def test_a_timeout_gives_the_clock_and_the_processor_time(run, tmp_path, work, words):
    with run.seated(*make_project(tmp_path), "--set", "grader.timeout=1"):
        feedback = run.submit(textwrap.dedent(f"import time\n{work}"))["feedback"]
    assert "limit of 1 s on the clock" in feedback and words in feedback
