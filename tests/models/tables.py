from spillover.models.own.invented import tabular  # noqa: F401
