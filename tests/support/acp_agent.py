"""A small Agent Client Protocol program that obeys the lines of its prompt.

`run: COMMAND` and `fetch: COMMAND` ask for permission and then run it. `error: CODE` fails the turn, and
`exit: STATUS` ends the program. Its last words tell how many prompts the session has had.
"""

import json
import subprocess
import sys
import uuid
from pathlib import Path


def send(**message):
    print(json.dumps({"jsonrpc": "2.0", **message}), flush=True)


def update(session, kind, /, **fields):
    send(method="session/update", params={"sessionId": session, "update": {"sessionUpdate": kind, **fields}})


def say(session, text):
    for piece in (text[:3], text[3:]):
        update(session, "agent_message_chunk", content={"type": "text", "text": piece})


def use_tool(session, kind, command):
    call = {"toolCallId": uuid.uuid4().hex}
    update(session, "tool_call", **call, title=kind, kind=kind, rawInput={"command": command})
    options = [
        {"optionId": name, "name": name, "kind": name}
        for name in ("allow_always", "allow_once", "reject_once")
    ]
    send(
        id="ask",
        method="session/request_permission",
        params={"sessionId": session, "toolCall": call, "options": options},
    )
    choice = json.loads(input())["result"]["outcome"]["optionId"]
    output = subprocess.getoutput(f"exec </dev/null; {command}") if choice == "allow_once" else choice
    content = [{"type": "content", "content": {"type": "text", "text": output}}]
    update(session, "tool_call_update", **call, status="completed", content=content)


def prompt(session, text):
    with open(f".{session}", "a") as past:
        print(json.dumps(text), file=past)
    for line in text.splitlines():
        order, _, rest = line.partition(": ")
        if order in ("run", "fetch"):
            use_tool(session, "execute" if order == "run" else "fetch", rest)
        elif order == "error":
            return {"error": {"code": int(rest), "message": "scripted error"}}
        elif order == "exit":
            print("scripted exit", file=sys.stderr)
            sys.exit(int(rest))
    say(session, f"prompt {len(Path(f'.{session}').read_text().splitlines())}")
    return {"result": {"stopReason": "end_turn"}}


def answer(method, params):
    if method == "initialize":
        return {"result": {"protocolVersion": 1, "agentCapabilities": {"loadSession": True}}}
    if method == "session/new":
        return {"result": {"sessionId": uuid.uuid4().hex}}
    if method == "session/prompt":
        return prompt(params["sessionId"], params["prompt"][0]["text"])
    if not Path(f".{params['sessionId']}").exists():
        return {"error": {"code": -32002, "message": "no such session"}}
    say(params["sessionId"], "replayed")
    return {"result": {}}


if __name__ == "__main__":
    for received in map(json.loads, sys.stdin):
        if "method" in received and "id" in received:
            send(id=received["id"], **answer(received["method"], received["params"]))
