"""What would make a loan tape or account transactions mean something else: their signs and their statuses."""

from collections.abc import Iterator

from spillover.core.contracts import bare, nearest, squashed
from spillover.core.settings.target import DefaultRule
from spillover.data.findings import Finding, count
from spillover.data.incremental.delivered import DeliveredTable
from spillover.data.reading import statuses

# Fewer rows may all have one sign by chance.
FEWEST_ROWS = 30


def unsigned_amounts(transactions: DeliveredTable) -> Iterator[Finding]:
    amounts = transactions.statistics["amount"]
    if amounts.filled >= FEWEST_ROWS and (amounts.percentiles[0] >= 0 or amounts.percentiles[-1] <= 0):
        yield Finding(
            transactions.name,
            "one_direction",
            f"no money ever goes {'out' if amounts.percentiles[0] >= 0 else 'in'}.",
            "Name the column that tells debits from credits as `direction` in `columns`, "
            "and check `money_out` if you have set it.",
            "amount",
            key="one_direction",
        )


def negative_balances(tape: DeliveredTable) -> Iterator[Finding]:
    """A ledger may show what a customer owes as negative, and then no arrears would ever be material."""
    for name in ("balance", "arrears"):
        levels = tape.statistics[name].percentiles if name in tape else []
        if sum(level < 0 for level in levels) > sum(level > 0 for level in levels):
            yield Finding(
                tape.name,
                "owed_is_negative",
                "most amounts are negative, and what a firm owes must be positive.",
                f"Turn the sign in a `query`, as in `SELECT * REPLACE (-{name} AS {name}) FROM ...`.",
                name,
                key=f"owed_is_negative:{name}",
            )


def check_default_rule(tape: DeliveredTable, rule: DefaultRule) -> Iterator[Finding]:
    """Whether the tape has what the rule reads, and in the words that it lists."""
    under = "in `columns` under [tables.exposures]"
    if "status" not in tape and rule.statuses:
        problem = "it has no `status`, in which to find the `statuses` of [target.default]."
        yield Finding(tape.name, "default_rule", problem, f"Name that column {under}.")
    elif "days_past_due" not in tape and not rule.statuses:
        problem = (
            "it has no `days_past_due`, and [target.default] lists no `statuses`, so nobody would default."
        )
        yield Finding(tape.name, "default_rule", problem, f"Name that column {under}.")
    elif "days_past_due" not in tape:
        problem = "it has no `days_past_due`, so only the `statuses` of [target.default] count as defaults."
        yield Finding(
            tape.name, "statuses_only", problem, f"If it has one, name it {under}.", key="statuses_only"
        )
    elif "arrears" not in tape:
        problem = "it has no `arrears`, so all of a late firm's balance counts as overdue."
        yield Finding(tape.name, "no_arrears", problem, f"If it has one, name it {under}.", stops=False)
    elif tape.statistics["arrears"].filled < tape.delivered:
        yield from _late_without_arrears(tape, rule)
    if "status" in tape:
        yield from _statuses(tape, rule)


def _late_without_arrears(tape: DeliveredTable, rule: DefaultRule) -> Iterator[Finding]:
    rows = tape.read(["days_past_due", "arrears"])
    if (blank := ((rows["days_past_due"] > rule.days_past_due) & rows["arrears"].isna()).to_numpy()).any():
        problem = (
            f"no amount for a facility over {rule.days_past_due} days past due, in {count(blank.sum())}."
        )
        remedy = "A blank counts as nothing overdue, so these may be defaults that are missed. Fill them in."
        yield Finding(
            tape.name, "arrears_blank", problem, remedy, "arrears", False, tape.cite(blank, ["arrears"])
        )


def _statuses(tape: DeliveredTable, rule: DefaultRule) -> Iterator[Finding]:
    found = {squashed(word): word for word in tape.statistics["status"].commonest}
    listed = {squashed(word): word for word in rule.statuses}
    for word in sorted(listed.keys() - found.keys()):
        if guess := nearest(word, found.keys() - listed.keys(), 0.8):
            yield Finding(
                tape.name,
                "unknown_status",
                f"it has `{found[guess]}`, and never `{listed[word]}`, which [target.default] lists.",
                "Correct `statuses`.",
                "status",
                key=f"unknown_status:{word}",
            )
    if missed := [
        word for key, word in found.items() if key not in listed and statuses.LOST.fullmatch(bare(word))
    ]:
        problem = f"`{missed[0]}` looks like a default, and [target.default] does not list it."
        remedy = "Add it to `statuses` if it is one."
        yield Finding(tape.name, "status_unlisted", problem, remedy, "status", stops=False)
