"""Is anything wrong?"""

from fastapi import APIRouter
from fastapi.responses import HTMLResponse

from spillover.workbench.visit import Viewer

router = APIRouter()


@router.get("/")
def overview(visit: Viewer) -> HTMLResponse:
    return visit.page("overview.html")
