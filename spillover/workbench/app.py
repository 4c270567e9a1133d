"""The screens, their static files and their error page, as one application."""

import pkgutil
from collections.abc import Mapping
from functools import cache
from http import HTTPStatus
from importlib import import_module, metadata
from typing import Any
from urllib.parse import urlencode

from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import HTMLResponse, Response
from fastapi.staticfiles import StaticFiles
from markupsafe import Markup
from starlette.exceptions import HTTPException

from spillover.core.charts import Spec
from spillover.core.errors import Busy, InputError
from spillover.core.pages import environment
from spillover.core.project import Project
from spillover.workbench import screens
from spillover.workbench.visit import Visit

# Named after its version, so that a browser may keep it for good.
VEGA = f"/static/vega-{metadata.version('vl-convert-python')}.js"


def application(project: Project, tools: Mapping[str, str]) -> FastAPI:
    """`tools` are the other dashboards' addresses, by name. The caller puts a `User` in each request's scope."""
    environment("workbench").globals |= {"chart": _chart, "link": link, "vega": VEGA}
    app = FastAPI(openapi_url=None)
    app.state.project, app.state.tools = project, tools
    # Read now, for the error page of a later slip in them.
    _ = project.settings
    for screen in pkgutil.iter_modules(screens.__path__):
        app.include_router(import_module(f"{screens.__name__}.{screen.name}").router)
    app.add_api_route(VEGA, vega)
    app.mount("/static", StaticFiles(packages=[(__package__, "static")]))
    for kind in (InputError, HTTPException, RequestValidationError, Exception):
        app.add_exception_handler(kind, _error_page)
    return app


def link(path: str, **query: Any) -> str:
    """An address with the values that are not None in its query."""
    given = urlencode({name: value for name, value in query.items() if value is not None}, doseq=True)
    return f"{path}?{given}" if given else path


def vega() -> Response:
    headers = {"Cache-Control": "private, max-age=31536000, immutable"}
    return Response(vega_script(), media_type="text/javascript", headers=headers)


@cache
def vega_script() -> str:
    """Vega, Vega-Lite and Vega-Embed, from the package that draws the reports. Making it takes two seconds."""
    import vl_convert

    # Its stub asks for a snippet, which is optional.
    return vl_convert.javascript_bundle()  # type: ignore[call-arg]


def _chart(spec: Spec) -> Markup:
    """static/workbench.js draws it."""
    text = environment("workbench").call_filter("tojson", spec)
    return Markup("<div class=\"chart\" data-spec='{}'></div>").format(text)


def _error_page(request: Request, error: Exception) -> HTMLResponse:
    if isinstance(error, HTTPException):
        status, cause = error.status_code, error.detail
    elif isinstance(error, RequestValidationError):
        status, cause = 422, " ".join(f"{fault['loc'][-1]}: {fault['msg']}." for fault in error.errors())
    elif isinstance(error, InputError):
        status, cause = 409 if isinstance(error, Busy) else 400, str(error)
    else:
        status, cause = 500, "The traceback is in .spillover/spillover.log."
    titles = {403: "Not allowed", 404: "There is no such page", 500: "Something failed"}
    title = titles.get(status, "That could not be done")
    cause = "" if cause == HTTPStatus(status).phrase else cause
    return Visit(request).page("error.html", status, title=title, cause=cause)
