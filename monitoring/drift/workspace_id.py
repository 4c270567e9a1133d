"""The id of the one project in Evidently's workspace, for code that cannot wait for Evidently's import."""

import uuid

PROJECT_ID = uuid.UUID("5b111073-0000-4000-8000-000000000001")
