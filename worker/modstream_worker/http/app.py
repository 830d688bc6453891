"""The routes of `modstream serve`."""

from dataclasses import dataclass
from http import HTTPStatus
from importlib.resources import files
from time import perf_counter

from aiohttp import web
from aiohttp.typedefs import Handler

from modstream.errors import ScorerUnavailableError
from modstream.failure import Cause, Failure
from modstream.fields import Fields
from modstream.json_codec import to_json
from modstream_worker.http.access import check_key
from modstream_worker.http.batcher import Batcher
from modstream_worker.http.limits import bounded_app, read_body
from modstream_worker.http.openapi import openapi_document
from modstream_worker.http.responses import (
    RETRY_SOON,
    RefusalError,
    add_page,
    json_response,
    static_handler,
)
from modstream_worker.http.schema import MAX_BODY_BYTES, parse_request
from modstream_worker.telemetry import metrics
from modstream_worker.telemetry.health import Dependency

_MODERATE = "/v1/moderate"
_FAILURE_STATUS = {
    Cause.TOO_LONG: HTTPStatus.REQUEST_ENTITY_TOO_LARGE,
    Cause.MODEL_FAILED: HTTPStatus.UNPROCESSABLE_ENTITY,
}


def build_app(
    batcher: Batcher, fields: Fields, api_key: str | None, model: Dependency
) -> web.Application:
    routes = _Routes(batcher, fields, api_key, model)
    app = bounded_app(outer=[_timed])
    app.router.add_post(_MODERATE, routes.moderate)
    app.router.add_get("/v1/surfaces", routes.surfaces)
    app.router.add_get("/healthz", static_handler(b"", "text/plain"))
    app.router.add_get("/readyz", routes.ready)
    document = to_json(openapi_document(needs_key=bool(api_key)))
    app.router.add_get("/openapi.json", static_handler(document, "application/json"))
    add_page(app, *files(__package__).joinpath("page").iterdir())
    return app


@dataclass
class _Routes:
    batcher: Batcher
    fields: Fields
    api_key: str | None
    model: Dependency

    async def moderate(self, request: web.Request) -> web.Response:
        check_key(request, self.api_key)
        parsed = parse_request(await read_body(request, MAX_BODY_BYTES), self.fields)
        try:
            results = await self.batcher.moderate(parsed.items, parsed.extras)
        except ScorerUnavailableError:
            problem = "the model is unavailable"
            raise RefusalError(HTTPStatus.SERVICE_UNAVAILABLE, problem, RETRY_SOON) from None
        if parsed.is_list:
            return json_response({"results": results})
        [result] = results
        if isinstance(result, Failure):
            return json_response(result, _FAILURE_STATUS.get(result.cause, HTTPStatus.BAD_REQUEST))
        return json_response(result)

    async def surfaces(self, request: web.Request) -> web.Response:
        check_key(request, self.api_key)
        return json_response({"surfaces": sorted(self.batcher.moderator.policy.surfaces)})

    async def ready(self, _: web.Request) -> web.Response:
        status = HTTPStatus.OK if self.model.up else HTTPStatus.SERVICE_UNAVAILABLE
        return web.Response(status=status)


@web.middleware
async def _timed(request: web.Request, handler: Handler) -> web.StreamResponse:
    started = perf_counter()
    response = await handler(request)
    if request.path == _MODERATE:
        metrics.HTTP_REQUEST.labels(int(response.status)).observe(perf_counter() - started)
    return response
