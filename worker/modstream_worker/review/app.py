"""The console's routes. Every one needs a reviewer."""

import asyncio
import logging
from concurrent.futures import ThreadPoolExecutor
from http import HTTPStatus
from importlib.resources import files
from typing import Annotated, Any, TypeVar

import msgspec
from aiohttp import web
from aiohttp.typedefs import Handler
from sqlalchemy.exc import SQLAlchemyError

from modstream.errors import InputError, ScorerUnavailableError
from modstream.json_codec import from_json
from modstream_worker.http.limits import OWN_BODY_BYTES, bounded_app, read_body
from modstream_worker.http.responses import RefusalError, add_page, json_response
from modstream_worker.review import exports, figures
from modstream_worker.review.access import Access, refuse_other_sites
from modstream_worker.review.database import Database, describe
from modstream_worker.review.evidence import Explainer
from modstream_worker.review.queue import (
    AlreadyDecidedError,
    Decision,
    NoSuchItemError,
    Number,
    Queue,
    QueueQuery,
)
from modstream_worker.review.tables import days_ago

log = logging.getLogger(__name__)

Shape = TypeVar("Shape")

_EXPORTS = {"corrections": exports.corrections, "sample": exports.sample}
_REVIEWER = web.RequestKey("reviewer", str)


class _Page(msgspec.Struct, forbid_unknown_fields=True):
    before: Number | None = None


class _Period(msgspec.Struct, forbid_unknown_fields=True):
    days: Annotated[float, msgspec.Meta(gt=0, le=3650)] = 7


def build_app(
    database: Database, queue: Queue, explainer: Explainer, access: Access
) -> web.Application:
    routes = web.RouteTableDef()
    explaining = ThreadPoolExecutor(2)  # slow texts must not take the threads that decisions need

    @web.middleware
    async def authenticate(request: web.Request, handler: Handler) -> web.StreamResponse:
        if request.path.startswith("/v1/"):  # a link from elsewhere may open the page
            refuse_other_sites(request)
        request[_REVIEWER] = await access.reviewer(request)
        return await handler(request)

    @routes.get("/v1/queue")
    async def take(request: web.Request) -> web.Response:
        query = {**request.query, "skip": request.query.getall("skip", [])}
        items = await asyncio.to_thread(queue.take, request[_REVIEWER], _parsed(query, QueueQuery))
        return json_response({"items": items})

    @routes.post("/v1/decisions")
    async def decide(request: web.Request) -> web.Response:
        if request.content_type != "application/json":  # which no other site's form can send
            raise RefusalError(HTTPStatus.UNSUPPORTED_MEDIA_TYPE, "send application/json")
        try:
            decision = _parsed(from_json(await read_body(request, OWN_BODY_BYTES)), Decision)
        except ValueError as error:
            raise InputError(f"the body is {error}") from None
        decided = await asyncio.to_thread(queue.decide, request[_REVIEWER], decision)
        return json_response({"items": decided})

    @routes.get("/v1/decisions")
    async def history(request: web.Request) -> web.Response:
        before = _parsed(dict(request.query), _Page).before
        return json_response({"items": await asyncio.to_thread(queue.history, before)})

    @routes.get(r"/v1/items/{item:\d{1,18}}")
    async def item(request: web.Request) -> web.Response:
        return json_response(await asyncio.to_thread(queue.item, int(request.match_info["item"])))

    @routes.get(r"/v1/items/{item:\d{1,18}}/evidence")
    async def evidence(request: web.Request) -> web.Response:
        text = (await asyncio.to_thread(queue.item, int(request.match_info["item"])))["text"]
        spans = await asyncio.wrap_future(explaining.submit(explainer.spans, text)) if text else []
        return json_response({"spans": spans})

    @routes.get("/v1/backlog")
    async def backlog(request: web.Request) -> web.Response:
        waiting = await asyncio.to_thread(figures.backlog, database)
        return json_response(waiting | {"reviewer": request[_REVIEWER]})

    @routes.get("/v1/accuracy")
    async def accuracy(request: web.Request) -> web.Response:
        since = days_ago(_parsed(dict(request.query), _Period).days)
        return json_response(await asyncio.to_thread(figures.accuracy, database, since))

    @routes.get("/v1/exports/{name:corrections|sample}.csv")
    async def export(request: web.Request) -> web.Response:
        content = await asyncio.to_thread(_EXPORTS[request.match_info["name"]], database)
        return web.Response(body=content, content_type="text/csv", charset="utf-8")

    app = bounded_app()
    app.middlewares.extend([_errors_as_statuses, authenticate])
    app.add_routes(routes)
    shared = files("modstream_worker.http") / "page" / "verdict.js"
    add_page(app, shared, *(files(__package__) / "page").iterdir())
    app.on_response_prepare.append(_forbid_storing)
    return app


def _parsed(values: Any, shape: type[Shape]) -> Shape:
    try:
        return msgspec.convert(values, shape, strict=False)
    except (msgspec.ValidationError, UnicodeError) as error:
        raise InputError(str(error)) from None


@web.middleware
async def _errors_as_statuses(request: web.Request, handler: Handler) -> web.StreamResponse:
    try:
        return await handler(request)
    except NoSuchItemError as error:
        raise RefusalError(HTTPStatus.NOT_FOUND, str(error)) from None
    except AlreadyDecidedError as error:
        raise RefusalError(HTTPStatus.CONFLICT, str(error)) from None
    except SQLAlchemyError as error:
        log.warning("the database failed: %s", describe(error))
        raise RefusalError(HTTPStatus.SERVICE_UNAVAILABLE, "the database is unavailable") from None
    except ScorerUnavailableError:
        raise RefusalError(HTTPStatus.SERVICE_UNAVAILABLE, "the model is unavailable") from None


async def _forbid_storing(_: web.Request, response: web.StreamResponse) -> None:
    """Or a browser's cache would keep texts past the retention limit."""
    response.headers["Cache-Control"] = "no-store"
