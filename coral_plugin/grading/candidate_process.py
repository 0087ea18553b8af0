"""Runs inside the candidate's process and answers the checker's calls. Nothing here is trusted."""

import contextlib
import importlib
import importlib.machinery
import importlib.util
import os
import pickle
import socket
import sys
import traceback
from pathlib import Path
from types import ModuleType
from typing import Any

from coral_plugin.grading import wire_format

LOAD = "\0load"


def serve(channel: socket.socket, program: str | None) -> int:
    module: ModuleType | None = None
    server = os.getpid()
    buffer = bytearray()
    while True:
        while (request := wire_format.take_frame(buffer)) is None:
            if not (received := channel.recv(1 << 20)):
                return 0
            buffer += received
        try:
            # Pickle is safe in this direction: it comes from the checker.
            function, args, kwargs = pickle.loads(request)
            if function == LOAD:
                module = load_module(Path(program)) if program else None
                reply = wire_format.encode(["value", None])
            else:
                reply = wire_format.encode(["value", _call(module, function, args, kwargs)])
        except wire_format.NotPlain as error:
            reply = wire_format.encode(["invalid", str(error)])
        except BaseException as error:
            reply = wire_format.encode(["raised", describe_error(error)])
        for stream in (sys.stdout, sys.stderr):
            with contextlib.suppress(Exception):
                stream.flush()
        if os.getpid() != server:
            return 0  # A fork that the candidate made has come back here too.
        channel.sendall(wire_format.frame(reply))


def load_module(path: Path, name: str | None = None, source: Any = None) -> ModuleType:
    """`source`, a text or a syntax tree, is run in place of the file's own."""
    name = name or (path.stem if path.stem not in sys.modules else "candidate")
    loader = importlib.machinery.SourceFileLoader(name, str(path))
    spec = importlib.util.spec_from_file_location(name, path, loader=loader)
    assert spec is not None
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    # No bytecode is read or written: beside a grader it would be a copy that agents can read or replace.
    exec(loader.source_to_code(source or path.read_bytes(), str(path)), vars(module))
    return module


def _call(module: ModuleType | None, function: str | tuple[str, ...], args: Any, kwargs: Any) -> Any:
    if isinstance(function, str) and ":" in function:
        harness, name = function.split(":")
        return getattr(importlib.import_module(harness), name)(module, *args, **kwargs)
    names = (function,) if isinstance(function, str) else function
    for name in names:
        if hasattr(module, name):
            return getattr(module, name)(*args, **kwargs)
    raise AttributeError(f"the program must define {names[0]}()")


def describe_error(error: BaseException) -> str:
    report = traceback.TracebackException.from_exception(error)
    ours = (os.path.dirname(__file__), "<frozen ")
    report.stack[:] = [entry for entry in report.stack if not entry.filename.startswith(ours)]
    return "".join(report.format())[-20_000:]
