"""The most that the endpoint takes. Past these it refuses at once."""

BODY_BYTES = 4 * 2**20
APPLICATIONS = 1000
# Explaining scores a copy of the application for each of its edges.
EXPLAINED = 20
# Declared links, in one application and in one request.
LINKS = 50
REQUEST_LINKS = 5000
TEXT_CHARACTERS = 1000
KEY_CHARACTERS = 255
# Months without applications have no stored snapshot, and each takes a pass over the book.
COMPUTED_MONTHS = 24
# In each of a worker's two queues.
WAITING_REQUESTS = 64
WAITING_APPLICATIONS = 5000
# How many faults one refusal lists.
FAULTS = 20


class Refusal(Exception):
    """A request that is not answered, with the HTTP status that says why."""

    def __init__(self, status: int, code: str, message: str, faults: list[dict] | None = None) -> None:
        super().__init__(message)
        self.status, self.body = status, {"code": code, "error": message, "errors": faults or []}
