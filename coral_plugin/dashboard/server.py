"""Serves the page and its documents on loopback. It answers only GET and HEAD, and no address names a file."""

import functools
import re
import socket
from collections.abc import Callable
from pathlib import Path
from typing import Any

from flask import Flask, Response, abort, request
from werkzeug.serving import BaseWSGIServer, WSGIRequestHandler, make_server

from coral_plugin.core.errors import CoralError, UserError
from coral_plugin.dashboard import shell
from coral_plugin.dashboard.documents import RunDocuments
from coral_plugin.dashboard.site import Site
from coral_plugin.store.layout import RunFolder

HOST = "127.0.0.1"
# Any port, so that `ssh -L` works. Another name would be a web page's own, made to resolve to this machine.
_OWN_NAME = re.compile(r"(127\.0\.0\.1|localhost|\[::1\])(:[0-9]{1,5})?", re.IGNORECASE)
_OF_THE_SITE: dict[str, Callable[[Site, str], Any]] = {
    "outline": lambda site, _: site.outline(),
    "listing": lambda site, _: site.listing(),
    "comparison": Site.comparison,
}
_OF_A_RUN: dict[str, Callable[[RunDocuments, str], Any]] = {
    "summary": lambda run, _: run.summary(),
    "doubts": lambda run, _: run.doubts(),
    "task": lambda run, _: run.task(),
    "location": lambda run, _: run.location(),
    "attempts": lambda run, _: run.attempts(),
    "ids": lambda run, _: run.ids(),
    "causes": lambda run, _: run.causes(),
    "mentions": RunDocuments.mentions,
    "attempt": lambda run, item: run.details.attempt(item),
    "progress": lambda run, item: run.details.progress(item),
    "files": lambda run, item: run.details.files(item),
    "file": lambda run, item: run.details.file(item),
    "artifact": lambda run, item: run.details.artifact(item),
    "explanation": lambda run, item: run.details.explanation(item),
    "board": lambda run, _: run.board(),
    "direction": lambda run, item: run.directions.direction(item),
    "knowledge": lambda run, _: run.hub.knowledge(),
    "page": lambda run, item: run.hub.page(item),
    "skill-file": lambda run, item: run.hub.skill_file(item),
    "transcript": RunDocuments.transcript,
}
_KEPT = (
    *("doubts", "attempts", "ids", "causes", "mentions", "attempt", "progress"),
    *("files", "file", "board", "direction", "comparison"),
)
"""These are costly, and change only when a record does."""


def create_app(site: Site) -> Flask:
    app = Flask(__name__, static_folder=None)

    def build(kind: str, run: str, item: str, _stamp: object = None) -> str:
        if kind in _OF_THE_SITE:
            return shell.encoded(_OF_THE_SITE[kind](site, item))
        with site.open(run) as documents:
            return shell.encoded(_OF_A_RUN[kind](documents, item))

    kept = functools.lru_cache(maxsize=16)(build)

    @app.get("/")
    def page() -> str:
        return shell.page(site.outline()["name"])

    @app.get("/data/<kind>")
    def document(kind: str) -> Response:
        if kind not in _OF_THE_SITE and kind not in _OF_A_RUN:
            abort(404)
        run, item = request.args.get("run", ""), request.args.get("item", "")
        try:
            if kind in _KEPT:
                paths = site.runs().values() if kind in _OF_THE_SITE else [site.path_of(run)]
                text = kept(kind, run, item, (site.root.stat().st_mtime_ns, *map(_stamp, paths)))
            else:
                text = build(kind, run, item)
        except (CoralError, OSError) as error:
            # A stale link or a run still starting is an ordinary state of the page, which keeps asking.
            text = shell.encoded({"problem": str(error)})
        return Response(text, mimetype="application/json")

    app.before_request(_check_host)
    app.after_request(_protect)
    return app


def _stamp(path: Path) -> tuple[object, ...]:
    """Differs after any write to a run's record, and when its supervisor dies."""
    folder = RunFolder(path)
    found = [file.stat() for file in (folder.record, Path(f"{folder.record}-wal")) if file.exists()]
    return (path, folder.is_live(), *((each.st_mtime_ns, each.st_size) for each in found))


def _check_host() -> None:
    if not _OWN_NAME.fullmatch(request.headers.get("Host", "")):
        abort(403, f"Open this page as localhost or {HOST}.")


def _protect(response: Response) -> Response:
    response.headers.update(
        {
            "Content-Security-Policy": f"{shell.policy(served=True)}; frame-ancestors 'none'",
            "Cross-Origin-Resource-Policy": "same-origin",
            "X-Content-Type-Options": "nosniff",
            "Cache-Control": "no-store",
        }
    )
    return response


class _Quiet(WSGIRequestHandler):
    def log_request(self, *_: Any, **__: Any) -> None:
        """An open page asks every two seconds."""


def listen(site: Site, port: int) -> BaseWSGIServer:
    # Left to bind the socket itself, Werkzeug would print its own advice and exit.
    try:
        listener = socket.create_server((HOST, port))
    except OSError as error:
        cause = str(error.strerror).partition(" (")[0]
        raise UserError(f"Cannot listen on port {port}: {cause}. `--port 0` picks a free one.") from error
    with listener:
        bound = listener.getsockname()[1]
        return make_server(HOST, bound, create_app(site), True, request_handler=_Quiet, fd=listener.fileno())
