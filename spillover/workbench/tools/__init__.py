"""Evidently, MLflow and Prefect, read-only, behind the workbench's sign-in.

Each has a port of its own. To a browser that is another site, so no tool's script can act in the workbench.
"""
