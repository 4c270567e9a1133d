"""Keeps the libraries from phoning home. They read these switches when they are imported."""

import os

SWITCHES = {
    "DO_NOT_TRACK": "1",
    "BENTOML_DO_NOT_TRACK": "true",  # BentoML ignores "1"
    "GX_ANALYTICS_ENABLED": "false",
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "MLFLOW_MODEL_CATALOG_URI": "",
    "PREFECT_SERVER_ANALYTICS_ENABLED": "false",
    "PREFECT_CLOUD_ENABLE_ORCHESTRATION_TELEMETRY": "false",
    "RAY_USAGE_STATS_ENABLED": "0",
}


def switch_off_telemetry() -> None:
    os.environ.update(SWITCHES)
