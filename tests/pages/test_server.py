"""`coral ui`: what it serves, and what it refuses."""

import socket
import urllib.request

import psutil
import pytest

from coral_plugin.dashboard.server import create_app
from coral_plugin.dashboard.site import Site
from coral_plugin.run.opening import sole_writer
from coral_plugin.store.layout import RunFolder
from support.pages import document, served
from support.runs import command

KINDS = ("outline", "summary", "task", "attempts", "board", "knowledge")


@pytest.fixture
def client(finished):
    return create_app(Site(finished.folder)).test_client()


def test_it_listens_on_loopback_alone_and_changes_nothing(copied):
    def files():
        return {path: path.read_bytes() for path in copied.folder.rglob("*") if path.is_file()}

    before, direct = files(), urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with served(copied.folder) as url:
        (server,) = [child for child in psutil.Process().children() if str(copied.folder) in child.cmdline()]
        assert [f"http://{each.laddr.ip}:{each.laddr.port}/" for each in server.net_connections()] == [url]
        assert url.startswith("http://127.0.0.1:")
        for kind in KINDS:
            assert b'"problem"' not in direct.open(f"{url}data/{kind}").read()
    assert files() == before


@pytest.mark.parametrize(
    ("host", "status"),
    [
        ("localhost:9000", 200),
        ("127.0.0.1", 200),
        ("[::1]:80", 200),
        ("example.invalid", 403),
        ("localhost.example.invalid", 403),
        ("", 403),
    ],
)
def test_the_host_is_checked(client, host, status):
    answers = [client.get(path, environ_overrides={"HTTP_HOST": host}) for path in ("/", "/data/summary")]
    assert [answer.status_code for answer in answers] == [status, status]


def test_it_only_reads_and_sends_a_strict_policy(client):
    assert {client.open("/data/summary", method=verb).status_code for verb in ("POST", "PUT", "DELETE")} == {
        405
    }
    assert {client.get(path).status_code for path in ("/private/record.sqlite", "/data/settings")} == {404}
    policy = client.get("/").headers["Content-Security-Policy"]
    assert "default-src 'none'" in policy and "frame-ancestors 'none'" in policy and "unsafe" not in policy


@pytest.mark.parametrize(
    ("kind", "query"),
    [
        ("summary", {"run": "../first"}),
        ("page", {"item": "notes/../../private/record.sqlite"}),
        ("transcript", {"item": "../transcripts/agent-1"}),
        ("transcript", {"item": "agent-1/-1"}),
        ("attempt", {"item": "9" * 40}),
        ("file", {"item": "../record.sqlite"}),
        ("file", {"item": f"{'0' * 40}/program.py"}),
        ("artifact", {"item": "1/../../../record.sqlite"}),
        ("skill-file", {"item": "skills/write-a-skill/../../../private/record.sqlite"}),
    ],
)
def test_an_address_never_names_a_file(finished, kind, query):
    assert list(document(finished.folder, kind, **query)) == ["problem"]


def test_a_symlink_in_the_hub_serves_nothing(copied, tmp_path):
    outside, hub = tmp_path / "outside", copied.folder / "hub"
    outside.mkdir()
    (outside / "SKILL.md").write_text("not for the page")
    (hub / "notes/file.md").symlink_to(outside / "SKILL.md")
    (hub / "notes/folder").symlink_to(outside)
    (hub / "skills/linked").symlink_to(outside)
    listed = {page["path"] for page in document(copied.folder, "knowledge")["pages"]}
    assert listed == {"notes/markup.md", "notes/plain.md", "skills/write-a-skill"}
    assert "problem" in document(copied.folder, "page", item="notes/file.md")


def test_a_kept_document_follows_the_record(copied):
    client = create_app(Site(copied.folder)).test_client()
    assert client.get("/data/attempt?item=1").json["insight"] is None
    with sole_writer(RunFolder(copied.folder)) as (record, _):
        record.annotate(1, insight="later")
        assert client.get("/data/attempt?item=1").json["insight"] == "later"


def test_a_damaged_run_is_listed_beside_the_others(copied):
    broken = RunFolder(copied.folder.with_name("broken"))
    broken.private.mkdir(parents=True)
    broken.record.write_text("not a database, though long enough to be taken for one")
    rows = document(copied.folder.parent, "listing")
    assert [(row["key"], row["state"]) for row in rows] == [("broken", "unreadable"), ("copy", "finished")]


def test_bad_options_are_named(finished, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        for options, words in [
            (("--run", finished.folder, "--port", taken.getsockname()[1]), "`--port 0` picks a free one"),
            (("--run", finished.folder, "--port", 70000), "0 to 65535"),
            (("--run", tmp_path / "missing"), "is not a folder"),
        ]:
            done = command("coral", "ui", *options)
            assert (done.returncode, words in done.stderr) == (2, True), done.stderr
