"""What lenders tend to call things. Patterns match squashed names, the likeliest first."""

_ID = "(id|no|nr|num|number|ref|key|code)"
_FIRM = "(firm|company|customer|cust|client|borrower|obligor|business|debtor|entity|sme)"
_BAD = "(default|chgoff|chargeoff|chargedoff|writeoff|writtenoff|bankrupt|insolven|npl)"

COLUMNS = {
    "cure_date": [".*(cure|recover|resolved|exit|end).*"],
    "period_end": [".*(period|yearend|fye|fiscal|balancedate|balancesheet).*"],
    "default_date": [f".*{_BAD}.*"],
    "end_date": [".*(end|until|validto|todate|ceased|expir).*"],
    "date": [
        "date",
        ".*(appl|request|decision|received|learned|filed|published).*",
        ".*(approv|originat|issue|book|start|from|since|value|pay).*",
        "(?!.*(birth|dob|found|incorporat|matur|clos)).*",
    ],
    "application_id": [f"(application|app|loan|contract|facility|deal){_ID}.*", "application|loan|id"],
    "alias_id": [f"(alias|account|acct|iban){_ID}?"],
    "firm_id": [f"{_FIRM}{_ID}", _FIRM, "(vat|tax|registration|reg|org)(id|no|nr|number)"],
    "payment_id": [f"(payment|transaction|txn|transfer){_ID}", "id"],
    "event_id": [f"(event|case|lawsuit|filing){_ID}", "id"],
    "payer_id": [f"(payer|sender|debtor|originator|from){_FIRM}?(account)?{_ID}?"],
    "payee_id": [f"(payee|receiver|recipient|creditor|beneficiary|to){_FIRM}?(account)?{_ID}?"],
    "source_id": [f"(source|src|from|owner|parent|shareholder|director|person|party){_FIRM}?{_ID}?"],
    "target_id": [f"(target|dst|to|child|subsidiary|owned){_FIRM}?{_ID}?", f"{_FIRM}{_ID}?"],
    "amount": ["amount", ".*(amount|amt).*", "value|sum"],
    "relation": ["relation.*", ".*(role|type|kind)"],
    "weight": ["weight", ".*(share|stake|percent|pct).*"],
    "default": [
        f"(is)?{_BAD}(ed|flag)?",
        f".*{_BAD}.*",
        "(is)?bad.*|target|label|outcome|class|y",
        ".*status",
    ],
}
FILES = {
    "applications": "appl|loan|credit|client|portfolio",
    "firms": "firm|compan|statement|financ|account|customer|balance",
    "payments": "pay|transact|transfer",
    "links": "link|owner|relation|sharehold|edge",
    "events": "event|lawsuit|court|case|incident|news",
    "defaults": _BAD,
    "aliases": "alias|account|iban|mapping",
}
# A link's bare `id` is its own.
DECLARED_BY = f"(application|app|loan){_ID}?"
# Enough to tell a header from the rows above it.
HEADERS = {
    "id",
    "date",
    "default",
    "status",
    "amount",
    "loanid",
    "loanno",
    "applicationid",
    "firmid",
    "customerid",
}

OUTCOME = f".*{_BAD}.*"
GOOD = f"(not|non|no){_BAD}.*|pif|good|(fully)?(re)?paid.*|performing|settled|ok"
BAD = f"{_BAD}.*|bad|loss|nonperforming|failed"
# These two match names that keep their underscores.
PROTECTED = (
    r"(.*_)?(sex|gender|race|ethnic.*|religion|marital.*|marriage|nationality|disab.*|foreign_worker)(_.*)?"
    r"|((owner|applicant|borrower|director)_?)?age"
)
CODES = r".*(code|naics|nace|isic|zip|type|sector|industry|region|branch|category|segment)|(.*_)?sic"
GROUPS = "industry|sector|region|area|state|province"
