"""The review page's server. It listens on loopback, and answers only its own page."""

import logging
import secrets
import socket
from typing import get_args

import msgspec
from flask import Flask, Response, abort, request
from werkzeug.serving import BaseWSGIServer, make_server

from guard1.errors import Guard1Error, InputError
from guard1.logbook.labels import Missed
from guard1.shore.pictures import frame_jpeg, shown_jpeg
from guard1.shore.review.session import Mode, Session

PAGE_SIZES = {"random": 20, "uncertain": 20, "frames": 1}

_MODE = f"<any({', '.join(get_args(Mode))}):mode>"
_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src 'self' data:; frame-ancestors 'none'; form-action 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    # An address names a place in this review's queue, which the next review fills with other pictures.
    "Cache-Control": "no-store",
}


def review_app(session: Session) -> Flask:
    app = Flask(__name__)
    # Naming the hosts stops a site that points its own name at 127.0.0.1.
    app.config.update(TRUSTED_HOSTS=["127.0.0.1", "localhost"], MAX_CONTENT_LENGTH=1_000_000)
    # A page left open from an earlier session would label by places in another queue.
    token = secrets.token_urlsafe()

    @app.before_request
    def refuse_other_sites() -> None:
        opened = request.path == "/" and request.headers.get("Sec-Fetch-Mode") == "navigate"
        if not opened and request.headers.get("Sec-Fetch-Site", "none") not in ("same-origin", "none"):
            abort(403)
        if request.origin not in (None, f"http://{request.host}"):
            abort(403)
        if request.method == "POST" and request.headers.get("X-Session") != token:
            abort(Response("This page is from an earlier session. Reload it.", 403, mimetype="text/plain"))

    @app.after_request
    def add_headers(response: Response) -> Response:
        response.headers.update(_HEADERS)
        return response

    @app.errorhandler(Guard1Error)
    @app.errorhandler(msgspec.DecodeError)
    def explain(error: Exception) -> Response:
        return Response(str(error), 400, mimetype="text/plain")

    @app.get("/")
    def home() -> Response:
        return app.send_static_file("review.html")

    @app.get(f"/api/{_MODE}")
    def page(mode: Mode) -> Response:
        """The page asked for, or else the first with work left."""
        size, total = PAGE_SIZES[mode], len(session.queues[mode])
        answers = [session.answer(mode, index) for index in range(total)]
        last = max(total - 1, 0) // size
        unfinished = answers.index(None) // size if None in answers else last
        number = min(max(request.args.get("page", unfinished, type=int), 0), last)
        items = [
            {
                "index": index,
                "caption": item.caption,
                "size": item.size_px,
                "boxes": item.boxes,
                "answer": answers[index],
            }
            for index, item in enumerate(session.queues[mode][number * size : (number + 1) * size], number * size)
        ]
        about = {"title": session.title, "animals": session.animals, "session": token}
        progress = {"page": number, "lastPage": last, "done": total - answers.count(None), "total": total}
        return Response(msgspec.json.encode({**about, **progress, "items": items}), mimetype="application/json")

    @app.post(f"/api/{_MODE}")
    def save(mode: Mode) -> tuple[str, int]:
        """The body gives answers by their place in the queue."""
        if mode == "frames":
            for index, missed in msgspec.json.decode(request.data, type=dict[int, tuple[Missed, ...] | None]).items():
                session.mark(index, missed)
        else:
            session.label(mode, msgspec.json.decode(request.data, type=dict[int, str | None]))
        return "", 204

    @app.get(f"/<any(crop, frame):kind>/{_MODE}/<int:index>")
    def picture(kind: str, mode: Mode, index: int) -> Response:
        item = session.item(mode, index)
        jpeg = shown_jpeg(item.sighting) if kind == "crop" and item.sighting else frame_jpeg(item.photo)
        return Response(jpeg, mimetype="image/jpeg") if jpeg else abort(404)

    return app


def listen(session: Session, port: int) -> BaseWSGIServer:
    """Call `serve_forever` on the result."""
    logging.getLogger("werkzeug").setLevel(logging.ERROR)
    try:
        listener = socket.create_server(("127.0.0.1", port))
    except OSError as error:
        raise InputError(f"Port {port} is in use or not allowed. Give another --port, or leave it out.") from error
    with listener:
        return make_server("127.0.0.1", port, review_app(session), threaded=True, fd=listener.fileno())
