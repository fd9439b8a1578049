"""The review page's server. It listens on loopback, and answers only its own page."""

from __future__ import annotations

import getpass
import logging
import os
import re
import shlex
import threading
import webbrowser
from contextlib import suppress
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from socketserver import TCPServer
from typing import Any
from urllib.parse import parse_qs, urlsplit

import orjson

from labeler.codes.vote import TRAINING, Record
from labeler.errors import InputError
from labeler.keys import text_key
from labeler.output import refuse_overwrite
from labeler.readers.values import valid_text
from labeler.report.page import render
from labeler.review.items import load_items
from labeler.review.journal import ANSWERS, Journal

log = logging.getLogger(__name__)

# Any other name is a site that pointed its own at this machine. The port may differ, as through an SSH tunnel.
_OWN_HOST = re.compile(r"(?:127\.0\.0\.1|localhost)(?::\d+)?")
_MAX_BODY = 4096
_MAX_NAME = 80
_HEADERS = {
    "Cache-Control": "no-store",
    "Content-Security-Policy": "frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


class ReviewServer(ThreadingHTTPServer):
    """Serves `items` for coding, and adds each answer to `journal`."""

    def __init__(self, title: str, items: list[Record], journal: Journal, coder: str, port: int) -> None:
        self.title, self.items, self.journal, self.coder = title, items, journal, coder
        # A tab left open from another sample must not code this one's turns by their numbers.
        self.fingerprint = text_key(repr([item["stored"] for item in items]))
        try:
            super().__init__(("127.0.0.1", port), _Handler)
        except OSError as error:
            raise InputError(f"cannot listen on port {port} ({error.strerror}); choose another with --port") from None

    def server_bind(self) -> None:
        TCPServer.server_bind(self)  # HTTPServer's own would look the machine's name up.

    @property
    def url(self) -> str:
        return f"http://127.0.0.1:{self.server_address[1]}/"

    def page(self) -> str:
        blind = not any(item["prediction"] for item in self.items)
        settings = {"total": len(self.items), "coder": self.coder, "sample": self.fingerprint}
        saved = valid_text(str(self.journal.path))
        return render(
            "review.html.j2",
            title=self.title,
            settings=settings,
            blind=blind,
            saved=saved,
            coders=self.journal.coders(),
        )

    def turn(self, number: int) -> Record:
        """What the coder sees. Model, domain and inclusion probability stay here, as each could sway the code."""
        item = self.items[number]
        shown = {name: item["stored"][name] for name in ("conversation_id", "turn", "prompt", "response")}
        return shown | {"context": item["context"], "prediction": item["prediction"]}


class _Refused(Exception):
    def __init__(self, status: HTTPStatus, message: str) -> None:
        super().__init__(message)
        self.status = status


class _Handler(BaseHTTPRequestHandler):
    server: ReviewServer
    timeout = 30

    def do_GET(self) -> None:
        self._respond(post=False)

    def do_POST(self) -> None:
        self._respond(post=True)

    def log_message(self, format: str, *args: Any) -> None:
        log.debug(format, *args)

    def _respond(self, *, post: bool) -> None:
        status = HTTPStatus.OK
        try:
            self._check_origin()
            result = self._save() if post else self._look_up()
        except _Refused as error:
            status, result = error.status, {"error": str(error)}
        html = isinstance(result, str)
        body = result.encode() if isinstance(result, str) else orjson.dumps(result)
        kind = "text/html; charset=utf-8" if html else "application/json"
        with suppress(ConnectionError):  # The tab was closed.
            self.send_response(status)
            for name, value in (_HEADERS | {"Content-Type": kind, "Content-Length": str(len(body))}).items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(body)

    def _check_origin(self) -> None:
        host, origin = self.headers.get("Host", ""), self.headers.get("Origin")
        if not _OWN_HOST.fullmatch(host) or origin not in (None, f"http://{host}"):
            raise _Refused(HTTPStatus.FORBIDDEN, "Only the review page on this machine may ask.")

    def _item(self, fields: Record) -> int:
        if fields.get("sample") != self.server.fingerprint:
            raise _Refused(HTTPStatus.CONFLICT, "This page is for another sample; reload it.")
        text = str(fields.get("item"))
        if not (text.isdecimal() and len(text) < 10 and int(text) < len(self.server.items)):
            raise _Refused(HTTPStatus.BAD_REQUEST, "There is no such turn.")
        return int(text)

    def _look_up(self) -> Record | str:
        url = urlsplit(self.path)
        query = {name: values[0] for name, values in parse_qs(url.query).items()}
        if url.path == "/":
            return self.server.page()
        if url.path == "/answers":
            return {"answers": self.server.journal.answers(query.get("coder", "").strip())}
        if url.path == "/turn":
            return self.server.turn(self._item(query))
        raise _Refused(HTTPStatus.NOT_FOUND, "There is no such page.")

    def _save(self) -> Record:
        # A form on another site cannot send JSON, and a script there would need a permission that is never given.
        if self.path != "/answers" or self.headers.get_content_type() != "application/json":
            raise _Refused(HTTPStatus.FORBIDDEN, "Answers are JSON, sent to /answers.")
        try:
            fields = orjson.loads(self.rfile.read(min(max(int(self.headers["Content-Length"]), 0), _MAX_BODY)))
            coder, answer = fields["coder"].strip(), fields["answer"]
            valid = answer in ANSWERS and 0 < len(coder) <= _MAX_NAME
        except (ValueError, TypeError, KeyError, AttributeError):
            valid = False
        if not valid:
            raise _Refused(HTTPStatus.BAD_REQUEST, "An answer needs a coder's name and a known code.")
        try:
            self.server.journal.add(coder, self._item(fields), answer)
        except OSError as error:
            raise _Refused(HTTPStatus.INSUFFICIENT_STORAGE, f"The file of codes cannot be written: {error}") from None
        self.server.coder = coder
        return {"saved": True}


def _login_name() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):
        return "coder"


def open_review(
    sample: str | os.PathLike[str],
    output: str | os.PathLike[str] | None = None,
    coder: str | None = None,
    port: int = 0,
) -> ReviewServer:
    """A server that is listening but not yet answering."""
    source = Path(sample)
    items = load_items(sample)
    path = source.with_name(f"{source.stem}.codes.jsonl") if output is None else Path(output)
    refuse_overwrite(path, [sample])
    if path.suffix.lower() != ".jsonl":
        raise InputError(f"{path}: codes are added a line at a time, so the name must end in .jsonl")
    name = valid_text((coder or "").strip() or _login_name())[:_MAX_NAME]
    return ReviewServer(valid_text(source.name), items, Journal(path, items), name, port)


def _next_step(server: ReviewServer) -> str:
    """What to run after the page is stopped."""
    journal, codes = server.journal, shlex.quote(str(server.journal.path))
    done = {coder: sum(answer != "skip" for _, answer in journal.answers(coder)) for coder in journal.coders()}
    lines = ["Run the same command to carry on."] * (done.get(server.coder, 0) < len(server.items))
    if not any(done.values()):
        return lines[0]
    if all(item["stored"]["purpose"] == TRAINING for item in server.items):
        return "\n".join([*lines, f"To use the codes: labeler train {codes} -o my-model"])
    return "\n".join(
        [
            *lines,
            f"To measure the labeler: labeler evaluate {codes} --predictions LABELS",
            f"To correct the rates: labeler report LABELS --codes {codes} -o report",
        ]
    )


def serve_review(
    sample: str | os.PathLike[str],
    output: str | os.PathLike[str] | None = None,
    *,
    coder: str | None = None,
    port: int = 0,
    browser: bool = True,
) -> Path:
    """Print the address of a page for coding `sample`, and serve it until interrupted. Returns the file of codes."""
    with open_review(sample, output, coder, port) as server:
        try:
            print(server.url, flush=True)
            log.info(
                "%s turns to code. Codes go to %s; stop with Ctrl+C.", f"{len(server.items):,}", server.journal.path
            )
            if browser:
                threading.Thread(target=webbrowser.open, args=[server.url], daemon=True).start()
            server.serve_forever()
        except KeyboardInterrupt:
            for name in server.journal.coders():
                coded = sum(answer != "skip" for _, answer in server.journal.answers(name))
                log.info("%s has coded %s of %s turns.", name, f"{coded:,}", f"{len(server.items):,}")
            log.info("%s", _next_step(server))
    return server.journal.path
