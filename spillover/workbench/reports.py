"""The files of `reports/`, under their own names."""

import re
from pathlib import Path
from tempfile import TemporaryDirectory

from fastapi import APIRouter, HTTPException
from fastapi.responses import HTMLResponse, Response
from fastapi.staticfiles import StaticFiles

from spillover.monitoring.pages.home import HOME, write_home_page
from spillover.workbench.access.guard import POLICY
from spillover.workbench.visit import Analyst, Viewer

DATA_DOCS = "data-docs/index.html"
# These hold only totals. Any other file may name a firm or quote a row, and needs the analyst role.
FOR_VIEWERS = re.compile(r"monitor-[\w.-]+\.html|compare\.html")
HEADERS = {
    # Evidently's reports run scripts over the lender's text. No script may call, open or submit to the workbench.
    POLICY: "sandbox allow-same-origin allow-scripts allow-downloads allow-modals; default-src 'none'; "
    "script-src 'unsafe-inline' 'unsafe-eval'; style-src 'self' 'unsafe-inline'; img-src 'self' data: blob:; "
    "font-src 'self' data:; frame-ancestors 'none'",
    "Cache-Control": "no-store",
}

router = APIRouter()


@router.get(f"/{HOME}")
def index(visit: Analyst) -> HTMLResponse:
    # Made on each visit, so that a promotion shows at once.
    with TemporaryDirectory(dir=visit.project.state) as scratch:
        page = write_home_page(visit.project, Path(scratch, HOME), visit.request.app.state.tools)
        return HTMLResponse(page.read_bytes(), headers=HEADERS)


@router.api_route("/{name:path}", methods=["GET", "HEAD"])
async def report(visit: Viewer, name: str) -> Response:
    # Before looking for the file, since its name alone may tell of a firm.
    if not FOR_VIEWERS.fullmatch(name):
        visit.require("analyst")
    if name == DATA_DOCS and not (visit.project.reports / name).exists():
        raise HTTPException(404, "There are no Data Docs yet. `spillover refresh` writes them.")
    files, scope = StaticFiles(directory=visit.project.reports, check_dir=False), visit.request.scope
    response = await files.get_response(files.get_path(scope), scope)
    response.headers.update(HEADERS)
    return response
