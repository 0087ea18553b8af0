"""A person at the real Claude Code, with its default permissions. Each question that it asks is recorded."""

import contextlib
import json
import subprocess
import threading

from coral_plugin.runtimes import claude_setup

_PATIENCE = 400
_AS_A_HOST = (
    "--print",
    "--verbose",
    "--input-format=stream-json",
    "--output-format=stream-json",
    # What a terminal would show as a prompt comes to us as a request.
    "--permission-prompt-tool=stdio",
)


class ClaudeUser:
    """Says yes, once, to whatever is asked, and takes the first choice of each question."""

    def __init__(self, process):
        self._process = process
        self.asked = []
        """The tool and its command, file or skill, for each prompt of the last turn."""
        self.permission_mode = None

    def say(self, text):
        """One turn. Returns Claude's last words."""
        self.asked = []
        self._send({"type": "user", "message": {"role": "user", "content": text}})
        for line in self._process.stdout:
            match json.loads(line):
                case {"type": "system", "subtype": "init", "permissionMode": mode}:
                    self.permission_mode = mode
                case {"type": "control_request", "request_id": name, "request": request}:
                    response = {"subtype": "success", "request_id": name, "response": self._allow(request)}
                    self._send({"type": "control_response", "response": response})
                case {"type": "result"} as result:
                    assert not result["is_error"], result
                    return result["result"]
        raise AssertionError(f"Claude Code ended in mid-turn, with status {self._process.wait()}")

    def _allow(self, request):
        given = request["input"]
        subject = next((given[key] for key in ("command", "file_path", "skill") if key in given), "")
        self.asked.append((request["tool_name"], subject))
        if questions := given.get("questions"):
            given = given | {"answers": {each["question"]: each["options"][0]["label"] for each in questions}}
        return {"behavior": "allow", "updatedInput": given}

    def _send(self, message):
        print(json.dumps(message), file=self._process.stdin, flush=True)


@contextlib.contextmanager
def claude_code(folder, environment, *options):
    argv = [claude_setup.program(), *_AS_A_HOST, *options]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(argv, cwd=folder, env=environment, text=True, **pipes) as process:
        deadline = threading.Timer(_PATIENCE, process.kill)
        deadline.start()
        try:
            yield ClaudeUser(process)
        finally:
            deadline.cancel()
            process.terminate()
