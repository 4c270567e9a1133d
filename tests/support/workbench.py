"""Serves the workbench in this process, and opens its screens in a browser."""

import socket
import threading
from contextlib import contextmanager

import uvicorn
from starlette.testclient import TestClient

from spillover.workbench import reports
from spillover.workbench.access.guard import guarded
from spillover.workbench.app import application
from spillover.workbench.visit import User
from tests.support.browser import open_page


def signed_in(project, role="approver", name="approver-1"):
    app = application(project, {})
    app.include_router(reports.router)

    async def with_user(scope, receive, send):
        await app({**scope, "user": User(name, frozenset([role]))}, receive, send)

    return guarded(with_user, ["127.0.0.1", "testserver"])


def client(project, role="approver", name="approver-1"):
    """For a test that needs no browser."""
    return TestClient(signed_in(project, role, name))


@contextmanager
def open_screen(project, path="/", role="approver", name="approver-1", width=1400):
    """Gives Playwright's page, whose charts are drawn. See `open_page` for what fails the block."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        app = signed_in(project, role, name)
        config = uvicorn.Config(app, lifespan="off", log_config=None, timeout_graceful_shutdown=1)
        server = uvicorn.Server(config)
        thread = threading.Thread(target=server.run, args=([listener],))
        thread.start()
        try:
            with open_page(f"http://127.0.0.1:{listener.getsockname()[1]}{path}", width) as page:
                yield drawn(page)
        finally:
            server.should_exit = True
            thread.join()


def drawn(page):
    """Waits for the charts of the screen that the page is on."""
    page.wait_for_load_state()
    page.locator(".chart:not(.drawn)").first.wait_for(state="detached")
    return page
