"""The figures of the tape and of cash flows in plain words, for reasons, reports and Feast."""

from collections.abc import Callable

from spillover.features import names

# `{span}` is the window, as in "the last 3 months", and `{subject}` a code or a column of the lender's.
WORDS = {
    names.TAPE: {
        "facilities": "number of open facilities",
        "balance": "amount owed to the lender",
        "limit": "total of credit limits",
        "limit_use": "use of credit limits",
        "arrears": "amount in arrears",
        "arrears_share": "arrears as a share of the amount owed",
        "days_past_due": "days past due",
        "balance_change": "rise in the amount owed over {span}",
        "limit_use_change": "rise in the use of credit limits over {span}",
        "arrears_change": "rise in arrears over {span}",
        "days_past_due_change": "rise in days past due over {span}",
        "worst_days_past_due": "worst days past due in {span}",
        "worst_arrears": "largest arrears in {span}",
        "months_late": "number of months in arrears in {span}",
        "closed": "number of facilities closed in {span}",
        "total": "total {subject} of open facilities",
        "mean": "average {subject} of open facilities",
        "count": "number of facilities ({subject})",
    },
    names.CASH: {
        "money_in": "money received in {span}",
        "money_out": "money paid out in {span}",
        "trend_in": "money received in {span} against the year's average",
        "trend_out": "money paid out in {span} against the year's average",
        "net": "surplus of money received over money paid out in {span}",
        "volatility": "variation in monthly receipts over {span}",
        "days_since_receipt": "days since money was last received",
        "value": "value of {subject} transactions in {span}",
        "count": "number of {subject} transactions in {span}",
    },
}


def account_words(name: str, named: Callable[[str], str] = str) -> str:
    """For a name that begins with one of `WORDS`. `named` gives the lender's words for a code or a column."""
    prefix, measure, months, subject = names.account_parts(name)
    span = "the last month" if months == 1 else f"the last {months} months"
    parts = subject.split("=", 1) if prefix == names.TAPE else [subject]
    return WORDS[prefix][measure].format(span=span, subject=": ".join(map(named, parts)))
