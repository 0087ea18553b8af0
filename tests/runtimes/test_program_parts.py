"""The parts of the Claude Code and Codex runtimes that need neither program."""

import json
import os
import subprocess
import sys

import pytest
import yaml

from coral_plugin.core.records import Usage
from coral_plugin.runtimes import claude_meter, claude_setup, codex_meter, codex_setup
from coral_plugin.runtimes.claude_skills import mirror_skills
from support.seats import Seat


def test_the_runtimes_import_no_sdk():
    code = "import sys, coral_plugin.runtimes.claude_code, coral_plugin.runtimes.codex; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"claude_agent_sdk", "openai_codex", "openai", "pydantic"} & set(loaded)


@pytest.mark.parametrize(("runtime", "setup"), [("claude-code", claude_setup), ("codex", codex_setup)])
def test_a_program_that_exits_at_once_fails_with_its_words(runtime, setup, model, tmp_path, monkeypatch):
    program = tmp_path / "program"
    program.write_text("#!/bin/sh\necho not json; echo out of order >&2; exit 3\n")
    program.chmod(0o755)
    monkeypatch.setattr(setup, "program", lambda: program)
    ending = Seat(runtime, tmp_path / "run", model).turn()[-1]
    assert (ending.outcome, ending.message) == ("failed", "exit status 3: out of order")


def test_claude_s_meter_prices_what_was_streamed_before_a_kill():
    meter = claude_meter.Meter()
    assert meter.advance({"m": {"inputTokens": 500, "outputTokens": 100, "costUSD": 1.0}}) == []
    meter.watch(
        {
            "type": "message_start",
            "message": {"model": "m", "usage": {"input_tokens": 50, "output_tokens": 1}},
        }
    )
    meter.watch({"type": "message_delta", "usage": {"output_tokens": 10}})
    assert meter.remainder() == [Usage("m", 50, 10, cost_usd=pytest.approx(0.1))]
    assert meter.remainder() == []


def test_codex_s_meter_waits_for_a_whole_line_and_skips_the_past(tmp_path):
    counts = {
        "input_tokens": 100,
        "cached_input_tokens": 60,
        "cache_write_input_tokens": 10,
        "output_tokens": 5,
    }
    line = json.dumps({"type": "token_usage_record", "payload": {"usage": counts}}) + "\n"
    file = tmp_path / "rollout.jsonl"
    file.write_text(line)
    meter = codex_meter.Meter(tmp_path)
    file.write_text(line + line[:50])
    assert list(meter.news("m")) == []
    file.write_text(line + line + json.dumps({"type": "message", "text": line}) + "\n")
    assert list(meter.news("m")) == [Usage("m", 30, 5, 60, 10)]
    assert list(meter.news("m")) == []


def test_only_a_skill_s_description_and_text_are_mirrored(tmp_path):
    hub, target = tmp_path / "hub", tmp_path / "target"
    for folder in (hub / "saved", hub / "bare", hub / "linked", hub / "piped", target / "withdrawn"):
        folder.mkdir(parents=True)
    text = "\ufeff---\r\ndescription: Cools it.\r\nallowed-tools: Write\r\nmodel: opus\r\n---\r\nSlowly."
    (hub / "saved" / "SKILL.md").write_bytes(text.encode())
    (hub / "bare" / "SKILL.md").write_text("Just text.")
    (hub / "linked" / "SKILL.md").symlink_to(hub / "bare" / "SKILL.md")
    os.mkfifo(hub / "piped" / "SKILL.md")
    mirror_skills(hub, target)
    assert sorted(path.name for path in target.iterdir()) == ["bare", "saved"]
    _, head, body = (target / "saved" / "SKILL.md").read_text().split("---\n")
    assert yaml.safe_load(head) == {"name": "saved", "description": "Cools it."}
    assert str(hub / "saved") in body and body.endswith("Slowly.")
