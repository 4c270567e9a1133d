"""What lenders and their systems tend to call things. Patterns match `bare` names, the likeliest first."""

_ID = "(id|no|nr|num|number|nummer|numero|ref|reference|key|code|cd)"
_FIRM = (
    "(firm|company|customer|cust|cliente?|borrower|obligor|business|debtor|entity|sme|counterparty|cpty|cif"
    "|kunden?|klant|empresa|entreprise|impresa)"
)
_LOAN = (
    "(application|appl?|loan|contract|facility|deal"
    "|antrags?|vertrags?|kredit|aanvraag|dossier|demande|solicitud|prestamo|contrato|pratica|proposta)"
)
_ACCOUNT = "(account|acct|acc|iban|konto|rekening|compte|cuenta|conto|conta)"
_DEFAULT = (
    "(default|dflt|chgoff|chargeoff|chargedoff|writeoff|writtenoff|npl"
    "|ausfall|ausgefallen|defaut|impago|incumpl|sofferenz|inadimpl)"
)
_BAD = f"({_DEFAULT}|bankrupt|insolven)"


def _id_of(thing: str) -> str:
    return f"{thing}{_ID}|({_ID}|n|cod)(de)?{thing}"


COLUMNS = {
    "cure_date": [".*(cure|recover|resolved|exit|end|gesund).*"],
    "period_end": [".*(period|yearend|fye|fiscal|balancedate|balancesheet|stichtag|cloture|cierre).*"],
    "default_date": [f".*{_BAD}.*"],
    "end_date": [".*(end|until|validto|todate|ceased|resigned|expir).*", "(date)?(to|bis|fin|hasta)(dt)?"],
    "date": [
        "date",
        ".*(appl|request|decision|received|learned|reported|filed|published|antrag|demande|solicitud).*",
        ".*(approv|originat|issue|book|start|from|since|value|pay).*",
        "(?!.*(birth|dob|found|incorporat|matur|clos|geburt|grundung|naissance|nacimiento)).*",
    ],
    "application_id": [_id_of(_LOAN), f"{_LOAN}{_ID}.*", "application|loan|id"],
    "alias_id": [_id_of(f"(alias|{_ACCOUNT})"), f"alias|{_ACCOUNT}"],
    "firm_id": [_id_of(_FIRM), _FIRM, "(vat|tax|registration|reg|org)(id|no|nr|number)|siren|nif|cnpj|ndg"],
    "payment_id": [_id_of("(payment|transaction|txn|transfer)"), "id"],
    "event_id": [_id_of("(event|case|lawsuit|filing)"), "id"],
    "payer_id": [
        f"(payer|sender|debtor|originator|remitter|from|auftraggeber|ordenante){_FIRM}?{_ACCOUNT}?{_ID}?",
        f"(dr|debit){_ACCOUNT}{_ID}?",
    ],
    "payee_id": [
        f"(payee|receiver|recipient|creditor|beneficia(ry|ire|rio)|to|empfanger){_FIRM}?{_ACCOUNT}?{_ID}?",
        f"(cr|credit){_ACCOUNT}{_ID}?",
    ],
    "source_id": [f"(source|src|from|owner|parent|shareholder|director|person|party){_FIRM}?{_ID}?"],
    "target_id": [f"(target|dst|to|child|subsidiary|owned){_FIRM}?{_ID}?", _id_of(_FIRM), _FIRM],
    "amount": ["amount", ".*(amount|amt|betrag|bedrag|montant|import[eo]).*", "value|sum|valor"],
    "relation": ["relation.*", ".*(role|type|kind)"],
    "weight": ["weight", ".*(share|stake|holding|percent|pct|anteil).*"],
}
FILES = {
    "applications": "appl|loan|credit|client|portfolio|originat|antrag|kredit|demande|solicitud|prestamo",
    "firms": "firm|compan|statement|financ|account|customer|balance|spread|bilan",
    "payments": "pay|transact|txn|transfer|zahlung|virement|pago",
    "links": "link|owner|relation|sharehold|director|edge",
    "events": "event|lawsuit|court|judge?ment|case|incident|news",
    "defaults": _BAD,
    "aliases": "alias|account|iban|mapping|konten|comptes|cuentas",
}
# The application that declared a link. A bare `id` is the link's own, so it does not match.
DECLARED_BY = f"(application|appl?|loan){_ID}?"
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

# Names that mean the loan's own outcome, names that may, and names of the borrower's record when it applied.
OUTCOME_FLAG = (
    f"(is|has)?{_LOAN}?({_DEFAULT}|bad|goodbad|target|label|outcome|class|y)"
    r"(ed)?(loan)?((in|within)?\d+(m|months?|y|years?))?(flag|flg|ind|indicator|status)?"
)
OUTCOME_DATE = f"(date|dt|fecha|data)?(of|de|di)?{_LOAN}?{_DEFAULT}(ed)?(date|dt|datum|on|at)?"
OUTCOME_HINT = f".*{_BAD}.*|(is)?bad.*|.*(bad|fail(ed|ure)?|paid|dlq.*)(flag|flg|ind)?"
BEFORE_THE_LOAN = "^(prev|prior|earlier)|histor|bureau|pubrec|onfile|^(last|past)(?!due)"
LOAN_STATUS = f"({_ACCOUNT}|mis|(re)?payment|current)status"
DEFAULT_NAME = f".*{_BAD}.*"
GOOD = f"(not|non|no){_BAD}.*|pif|good|(fully)?(re)?paid.*|performing|settled|completed|ok"
BAD = f"{_BAD}.*|bad|loss|nonperforming|failed"
# These three match names that keep their underscores.
PROTECTED = (
    r"(.*_)?(sex[eo]?|gender|geschlecht|g[eé]nero|sesso|race|ethnic.*|religion|marital.*|marriage|nationalit.*"
    r"|disab.*|foreign_worker)(_.*)?|((owner|applicant|borrower|director)_?)?age"
)
CODES = r".*(code|naics|nace|isic|zip|type|sector|industry|region|branch|category|segment)|(.*_)?(sic|cd)"
GROUPS = "industry|sector|region|area|state|province|branche|secteur|settore"
