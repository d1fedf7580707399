"""The review page's server. It listens on loopback, and answers only its own page."""

import logging
import socket
import threading
from typing import get_args

import msgspec
from flask import Flask, Response, abort, request
from werkzeug.serving import BaseWSGIServer, make_server

from guard1.errors import Guard1Error, InputError
from guard1.records import Box
from guard1.shore.pictures import shown_jpeg, view_jpeg
from guard1.shore.review.label_file import NotSavedError
from guard1.shore.review.queues import Tab
from guard1.shore.review.session import Change, Session

_BOX = "<int(signed=True):left>,<int(signed=True):top>,<int:width>,<int:height>"
_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src 'self' data:; frame-ancestors 'none'; form-action 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}


class _NewName(msgspec.Struct):
    name: str
    gelatinous: bool


def review_app(session: Session) -> Flask:
    app = Flask(__name__)
    # Naming the hosts stops a site that points its own name at 127.0.0.1.
    app.config.update(TRUSTED_HOSTS=["127.0.0.1", "localhost"], MAX_CONTENT_LENGTH=1_000_000)
    # A fit takes much memory, so there is one at a time.
    estimating = threading.Lock()

    @app.before_request
    def refuse_other_sites() -> None:
        opened = request.path == "/" and request.headers.get("Sec-Fetch-Mode") == "navigate"
        if not opened and request.headers.get("Sec-Fetch-Site", "none") not in ("same-origin", "none"):
            abort(403)
        if request.origin not in (None, f"http://{request.host}"):
            abort(403)
        # No other site's page can send this type without the server's leave.
        if request.method == "POST" and not request.is_json:
            abort(415)

    @app.after_request
    def add_headers(response: Response) -> Response:
        response.headers.update(_HEADERS)
        return response

    @app.errorhandler(Guard1Error)
    @app.errorhandler(msgspec.DecodeError)
    def explain(error: Exception) -> Response:
        # The page tries again after a 503.
        return Response(str(error), 503 if isinstance(error, NotSavedError) else 400, mimetype="text/plain")

    @app.get("/")
    def home() -> Response:
        return app.send_static_file("review.html")

    @app.get(f"/api/<any({', '.join(get_args(Tab))}):tab>")
    def page(tab: Tab) -> Response:
        missing = sorted(map(str, session.catalogue.missing))
        return _json(
            title=session.title,
            names=list(session.names().items()),
            missing={"images": len(missing), "example": missing[:1]},
            page=session.page(tab, request.args.get("back", 0, type=int)),
        )

    @app.get("/api/outlook")
    def outlook() -> Response:
        with estimating:
            return _json(outlook=session.outlook())

    @app.post("/api/changes")
    def save() -> Response:
        session.save(msgspec.json.decode(request.data, type=list[Change]))
        return _json()

    @app.post("/api/names")
    def add_name() -> Response:
        new = msgspec.json.decode(request.data, type=_NewName)
        return _json(name=session.add_name(new.name, new.gelatinous), names=list(session.names().items()))

    @app.get(f"/<any(crop, view):kind>/<sha256>/{_BOX}")
    def picture(kind: str, sha256: str, **sides: int) -> Response:
        picture, box = session.picture(sha256), Box(**sides)
        if kind == "crop":
            jpeg = shown_jpeg(session.catalogue.sighting(picture, box))
        else:
            jpeg = view_jpeg(picture.photo, box, enhance="plain" not in request.args)
        if not jpeg and (kind == "crop" or box == (0, 0, *picture.size_px)):
            session.catalogue.drop(picture, box)
        return Response(jpeg, mimetype="image/jpeg") if jpeg else abort(404)

    return app


def _json(**fields: object) -> Response:
    return Response(msgspec.json.encode(fields), mimetype="application/json")


def listen(session: Session, port: int) -> BaseWSGIServer:
    """Call `serve_forever` on the result."""
    logging.getLogger("werkzeug").setLevel(logging.ERROR)
    try:
        listener = socket.create_server(("127.0.0.1", port))
    except OSError as error:
        raise InputError(f"Port {port} is in use or not allowed. Give another --port, or leave it out.") from error
    with listener:
        return make_server("127.0.0.1", port, review_app(session), threaded=True, fd=listener.fileno())
