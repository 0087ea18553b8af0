"""`coral ui` and `coral report`."""

import contextlib
import gc
import json
import threading
import webbrowser
from argparse import ArgumentParser, Namespace
from pathlib import Path

from coral_plugin import client
from coral_plugin.core.commands import Command, Reply, whole_number
from coral_plugin.core.errors import UserError
from coral_plugin.core.text import one_line

USUAL_PORT = 8470
DEFAULT_MB, MOST_MB = 20, 400


def _ui_options(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--port", type=whole_number, help=f"0 picks a free one (default: {USUAL_PORT} if it is free)"
    )
    parser.add_argument("--open", action="store_true", help="open the page in a browser")


def _ui(options: Namespace) -> Reply:
    from coral_plugin.dashboard.server import HOST, listen
    from coral_plugin.dashboard.site import Site

    if (options.port or 0) > 65535:
        raise UserError(f"--port takes 0 to 65535, not {options.port}.")
    site, server = Site.find(options.run), None
    if options.port is None:
        with contextlib.suppress(UserError):
            server = listen(site, USUAL_PORT)
    server = server or listen(site, options.port or 0)
    url = f"http://{HOST}:{server.port}/"
    told = f"{url}\nShowing {one_line(str(site.root), 400)}. Ctrl-C ends the dashboard, not the run."
    client.write((json.dumps({"url": url, "folder": str(site.root)}) if options.json else told) + "\n")
    if options.open:
        # A browser in the terminal returns only when it is closed.
        threading.Thread(target=webbrowser.open, args=(url,), daemon=True).start()
    # Reading a large run makes many objects and no cycles, so frequent collections only cost time.
    gc.set_threshold(100_000)
    server.serve_forever()
    return Reply()


def _report_options(parser: ArgumentParser) -> None:
    parser.add_argument("--output", "-o", default="report.html", metavar="FILE", help="default: report.html")
    parser.add_argument(
        "--max-mb",
        type=whole_number,
        default=DEFAULT_MB,
        metavar="N",
        help=f"room for details, shared evenly by the runs (default {DEFAULT_MB}, at most {MOST_MB})",
    )
    parser.add_argument("--no-transcripts", action="store_true", help="leave out what agents said and ran")


def _report(options: Namespace) -> Reply:
    from coral_plugin.dashboard import shell
    from coral_plugin.dashboard.report import gather
    from coral_plugin.dashboard.site import Site

    if options.max_mb > MOST_MB:
        raise UserError(f"--max-mb takes at most {MOST_MB}. For more, use `coral ui`.")
    site, output = Site.find(options.run), Path(options.output).expanduser()
    if output.is_dir():
        raise UserError(f"{output} is a folder. Give --output a file's name, such as report.html.")
    if output.is_file() and output.stat().st_size and output.suffix.lower() not in (".html", ".htm"):
        raise UserError(f"{output} exists and is not a web page. Give --output a name that ends in .html.")
    report = gather(site, options.max_mb, transcripts=not options.no_transcripts)
    content = shell.page(site.outline()["name"], report.documents).encode()
    output.parent.mkdir(parents=True, exist_ok=True)
    text = f"Wrote {output} ({len(content) / 1e6:.1f} MB)."
    if report.left_out:
        missing = ", ".join(f"{what} ({count:,})" for what, count in report.left_out.items())
        text += f" Left out: {missing}. --max-mb makes more room, and `coral ui` shows everything."
    data = {"output": str(output), "bytes": len(content), "left_out": dict(report.left_out)}
    return Reply(text, data, files={str(output): content})


UI = Command(
    "ui", "Serve a live dashboard of a run, a folder of runs or a comparison.", "local", _ui, _ui_options
)
REPORT = Command(
    "report", "Write the dashboard as one HTML file to share.", "local", _report, _report_options
)
