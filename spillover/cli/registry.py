"""`status`, the commands that change the champion, and the evidence for them."""

from pathlib import Path
from typing import Annotated, Any

import typer

from spillover.cli.shared import HERE, JsonOption, PortfolioOption, ProjectOption, finish, open_project, table
from spillover.cli.training import AuthorOption, describe_version, describe_wait, next_step
from spillover.core.people import account, author

app = typer.Typer()

VersionArgument = Annotated[
    str, typer.Argument(help="A number, a portfolio version such as P2, `champion` or `challenger`.")
]
ByOption = Annotated[str, typer.Option(help="Who answers for it. The audit trail keeps the name.")]
ReasonOption = Annotated[
    str, typer.Option(help="Why, for the audit trail. Overriding a failed gate needs one.")
]


@app.command()
def status(project: ProjectOption = HERE, as_json: JsonOption = False) -> None:
    """Show the champion, the challenger, every version, and the days that each feed covers."""
    from spillover.flows.steps import audit

    opened = open_project(project)
    result = audit.status(opened)
    lines = ["Simulated data."] * opened.settings.simulated + _describe_status(result)
    if result["portfolio"]["versions"]:
        lines += [
            "",
            "The portfolio model:",
            *_describe_status(result["portfolio"]),
        ]
    finish(result, as_json, *lines, *_describe_coverage(result))


@app.command()
def promote(
    version: VersionArgument,
    by: ByOption,
    reason: ReasonOption = "",
    portfolio: PortfolioOption = False,
    project: ProjectOption = HERE,
    as_json: JsonOption = False,
) -> None:
    """Approve a version, and make it the champion."""
    opened = open_project(project)
    from spillover.flows.steps import promoting
    from spillover.models.registry.versions import is_portfolio

    result = promoting.promote(opened, version, by, reason, portfolio, aliases=[account()])
    lines = [f"Version {result['champion']} is the champion, approved by {result['by']}."]
    if result["gate"]:
        lines.insert(
            0, f"Gate {'overridden' if result['override'] else 'passed'}: {result['gate']['summary']}"
        )
        flag = " --portfolio" * is_portfolio(result["champion"])
        lines += [f"To go back to version {result['previous']}: spillover rollback{flag} --by NAME"] * bool(
            result["previous"]
        )
    finish(result, as_json, *lines, *["It already was, so nothing changed."] * (not result["changed"]))


@app.command()
def reject(
    by: ByOption,
    reason: Annotated[str, typer.Option(help="Why, for the audit trail.")],
    version: VersionArgument = "challenger",
    portfolio: PortfolioOption = False,
    project: ProjectOption = HERE,
    as_json: JsonOption = False,
) -> None:
    """Turn the challenger down, and end its shadow scoring. The champion stays."""
    opened = open_project(project)
    from spillover.flows.steps import promoting

    result = promoting.reject(opened, version, by, reason, portfolio)
    finish(result, as_json, f"Version {result['version']} is rejected, and is no longer the challenger.")


@app.command()
def rollback(
    by: ByOption,
    reason: Annotated[str, typer.Option(help="Why, for the audit trail.")] = "",
    portfolio: PortfolioOption = False,
    project: ProjectOption = HERE,
    as_json: JsonOption = False,
) -> None:
    """Return to the previous champion. Repeat it to go further back."""
    opened = open_project(project)
    from spillover.flows.steps import promoting

    result = promoting.rollback(opened, by, reason, portfolio)
    finish(
        result,
        as_json,
        f"Version {result['champion']} is the champion again, instead of {result['previous']}.",
    )


@app.command()
def gate(
    version: VersionArgument = "challenger",
    portfolio: PortfolioOption = False,
    project: ProjectOption = HERE,
    as_json: JsonOption = False,
) -> None:
    """Show the verdict that `promote` would act on, and the version's shadow scores, without promoting."""
    opened = open_project(project)
    from spillover.flows.steps import promoting
    from spillover.models.registry.versions import is_portfolio

    result = promoting.preview(opened, version, portfolio)
    verdict = f"Gate {'passed' if result['gate']['passed'] else 'failed'}: {result['gate']['summary']}"
    finish(
        result,
        as_json,
        *["Simulated data."] * opened.settings.simulated,
        verdict,
        *([] if is_portfolio(result["version"]) else _describe_shadow(result["shadow"])),
        f"Report: {result['report']}",
        f"Next: {next_step(result['version'], result['gate'])}",
    )


@app.command()
def recalibrate(
    version: VersionArgument = "champion",
    by: AuthorOption = None,
    default_rate: Annotated[
        float | None, typer.Option(help="The long-run default rate, such as 0.04.")
    ] = None,
    portfolio: PortfolioOption = False,
    project: ProjectOption = HERE,
    as_json: JsonOption = False,
) -> None:
    """Make a new version with a long-run default rate and the scale and floor of [rating], without retraining."""
    opened = open_project(project)
    from spillover.flows.steps import recalibrating, retraining

    result = retraining.summary(
        opened,
        *recalibrating.recalibrate(opened, version, default_rate, author(opened.settings, by), portfolio),
    )
    finish(result, as_json, *["Simulated data."] * opened.settings.simulated, *describe_version(result))


@app.command()
def audit(project: ProjectOption = HERE, as_json: JsonOption = False) -> None:
    """Show the audit trail: every change, who made it and why."""
    from spillover.flows.steps.audit import trail

    entries = trail(open_project(project))
    rows = [[entry[key] for key in ("number", "at", "by", "what")] for entry in entries]
    shown = table(["", "when", "by", "what"], rows) if rows else "Nothing has happened in this project yet."
    finish({"entries": entries}, as_json, shown)


@app.command()
def export_rows(
    version: VersionArgument = "champion",
    out: Annotated[Path | None, typer.Option(file_okay=False, help="A folder. Without it, reports/.")] = None,
    portfolio: PortfolioOption = False,
    project: ProjectOption = HERE,
    as_json: JsonOption = False,
) -> None:
    """Write the rows behind a version's validation report as CSV."""
    opened = open_project(project)
    from spillover.models.registry.versions import Registry
    from spillover.monitoring.validation.rows import export

    opened.reports.mkdir(mode=0o700, exist_ok=True)
    paths = export(opened, Registry.of(opened, version, portfolio).get(version), out or opened.reports)
    finish(paths, as_json, *(f"Wrote {path}" for path in paths.values()))


def _describe_shadow(shadow: dict[str, Any] | None) -> list[str]:
    if not shadow:
        return ["Shadow: it has scored none of the endpoint's decisions."]
    lines = []
    if shadow["scored"]:
        means, grades = shadow["mean_pd"], shadow["grades"]
        lines.append(
            f"Shadow: on {shadow['scored']:,} of the endpoint's applications, its mean PD is {means['challenger']:.2%} "
            f"against the champion's {means['champion']:.2%}. {grades['better']:,} get a better grade and "
            f"{grades['worse']:,} a worse one. From a PD of {shadow['cutoff']:.2%}, it would newly decline "
            f"{shadow['now_declined']:,} and newly accept {shadow['now_accepted']:,}."
        )
    if shadow["unscored"]:
        lines.append(
            f"Warning: in shadow, it could not score {shadow['unscored']:,} of the endpoint's applications. "
            f"The latest: {shadow['problem']}"
        )
    return lines


def _describe_status(result: dict[str, Any]) -> list[str]:
    if not result["versions"]:
        return ["There is no model yet.", "Next: spillover retrain"]
    roles = {result["champion"]: "champion", result["challenger"]: "challenger"}
    rows = []
    for found in result["versions"]:
        verdict, origin = found["gate"], found["recalibrated"]
        against = f" against {verdict['champion']}" if verdict["champion"] else ""
        rows.append(
            [
                found["version"],
                found["model"] + (f", {origin['version']} recalibrated" if origin else ""),
                found["as_of"],
                f"{found['test_auc']:.3f}",
                verdict["status"].replace("_", " ") + against + " (stale)" * verdict["stale"],
                roles.get(found["version"], "rejected" if found["rejected_by"] else ""),
                ", ".join(found["made_by"]),
                found["approved_by"] or "",
            ]
        )
    lines = [table(["version", "model", "as of", "test AUC", "gate", "role", "made by", "approved by"], rows)]
    lines += [
        f"Warning: version {found['version']} has a suspected leak. {leak['message']}"
        for found in result["versions"]
        if found["version"] in roles
        for leak in found["leaks"]
    ]
    if len({found["as_of"] for found in result["versions"]}) > 1:
        lines.append(
            "Each test AUC is of that version's own window. Only the gate compares two on the same loans."
        )
    if result["champion"] and not result["approved_by"]:
        lines.append(
            f"No person has approved the champion. To do so: spillover promote {result['champion']} --by NAME"
        )
    if not result["champion"]:
        latest = result["versions"][-1]
        why = "" if latest["leaks"] else latest["gate"]["summary"]
        lines.append(
            f"There is no champion, since version {latest['version']} did not pass the gate. {why}".strip()
        )
        lines.append(f"Next: {next_step(latest['version'], latest['gate'])}")
    elif result["challenger"]:
        lines.append(f"To see whether the challenger should take over: spillover gate {result['challenger']}")
    return lines


def _describe_coverage(result: dict[str, Any]) -> list[str]:
    if not result["coverage"]:
        return []
    rows = [
        [name, feed["complete_from"], feed["complete_through"], feed["basis"]]
        for name, feed in result["coverage"].items()
    ]
    lines = ["", table(["feed", "complete from", "through", "basis"], rows)]
    if outcomes := result["outcomes"]:
        end = outcomes["complete_through"] or "the end of each loan's horizon"
        lines.append(
            f"Outcomes are known from {outcomes['complete_from'] or 'the first loan'} through {end}."
        )
    return [*lines, f"The online snapshot is that of {result['online_month']}.{describe_wait(result)}"]
