# Leaves the root logger, and so the project's log file, in charge of Prefect's messages.
version: 1
disable_existing_loggers: false
loggers:
  prefect:
    level: INFO
  httpx:
    level: WARNING
