"""`reasons`."""

from typing import Annotated

import typer

from spillover.cli.shared import HERE, JsonOption, ProjectOption, finish, open_project, table

app = typer.Typer()


@app.command()
def reasons(
    export: Annotated[
        str | None,
        typer.Option(
            metavar="LANGUAGE", help="Write reasons/LANGUAGE.toml to reword, or add the codes that it lacks."
        ),
    ] = None,
    version: Annotated[
        str | None, typer.Option(help="A number, or `challenger`. The champion by default.")
    ] = None,
    project: ProjectOption = HERE,
    as_json: JsonOption = False,
) -> None:
    """List the reasons that applicants can get, and check the catalogues that word them."""
    opened = open_project(project)
    from spillover.serving.files import file_scorer
    from spillover.serving.reasons import export as catalogues

    scorer = file_scorer(opened, version)
    if export is not None:
        done = catalogues.export(scorer, export)
        return finish(
            done,
            as_json,
            f"Wrote {done['codes']:,} reasons, {done['added']:,} of them new, to {done['out']}.",
        )
    found = catalogues.codes(scorer)
    codes = (
        (of["code"], f"(replaced by {of['replaced_by']})" if of["replaced_by"] else of["text"])
        for of in found["codes"]
    )
    languages = (
        (language, *(f"{len(some)}, such as {some[0]}" if some else "0" for some in parts.values()))
        for language, parts in found["languages"].items()
    )
    return finish(
        found,
        as_json,
        table(["code", "built-in wording"], codes),
        "",
        table(
            ["language", "codes that it lacks", "not reworded", f"not in version {scorer.version}"], languages
        ),
    )
