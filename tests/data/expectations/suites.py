"""Suites as a lender would write them by hand."""

import json


def at_most(column, most, **more):
    kwargs = {"column": column, "max_value": most, **more}
    return {"type": "expect_column_values_to_be_between", "kwargs": kwargs}


def write_suite(project, name, *expectations):
    path = project.root / "gx/expectations" / f"{name.replace('.', '/')}.json"
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps({"name": name, "expectations": expectations}))
    return path
