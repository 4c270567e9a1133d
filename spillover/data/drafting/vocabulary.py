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
_PERSON = "(person|persoon|personne|persona|owner|ubo|shareholder|director|holder|inhaber|eigenaar|socio)"
_OTHER_PARTY = (
    "(counterparty|counterpart|cpty|cp|contra|other|partner|gegen|tegen|contrepartie|contraparte|controparte)"
)
_AMOUNT = "(amount|amt|betrag|bedrag|montant|import[eo])"
_BALANCE = "(balance|bal|saldo|solde|outstanding|exposure|ead|encours|obligo|restschuld|uitstaand|utilizzato)"
_ARREARS = "(arrear|pastdue|overdue|delinq|verzug|ruckst|uberfall|achterstand|impaye|retard|mora|atraso|vencid|scadut)"
_DAYS = "(days|tage|dagen|jours|dias|giorni)"
_SCORE = "(score|scoring|rating|pd|grade|punkte|note|puntuacion|punteggio)"


def _id_of(thing: str) -> str:
    return f"{thing}{_ID}|({_ID}|n|cod)(de)?{thing}"


NOT_A_ROWS_DATE = ".*(birth|dob|found|incorp|matur|clos|geburt|grundung|naissance|nacimiento).*"
COLUMNS = {
    "cure_date": [".*(cure|recover|resolved|exit|end|gesund).*"],
    "period_end": [".*(period|yearend|fye|fiscal|balancedate|balancesheet|stichtag|cloture|cierre).*"],
    "default_date": [f".*{_BAD}.*"],
    "end_date": [".*(end|until|validto|todate|ceased|resigned|expir).*", "(date)?(to|bis|fin|hasta)(dt)?"],
    "date": [
        "date",
        ".*(appl|request|decision|received|learned|reported|filed|published|antrag|demande|solicitud).*",
        ".*(approv|originat|issue|book|start|from|since|value|pay).*",
        f"(?!{NOT_A_ROWS_DATE}).*(date|dt|datum|fecha|data|day|month|period).*",
    ],
    "application_id": [_id_of(_LOAN), f"{_LOAN}{_ID}.*", "application|loan|id"],
    "alias_id": [_id_of(f"(alias|{_ACCOUNT})"), f"alias|{_ACCOUNT}"],
    "firm_id": [_id_of(_FIRM), _FIRM, "(vat|tax|registration|reg|org)(id|no|nr|number)|siren|nif|cnpj|ndg"],
    "facility_id": [_id_of(_LOAN), f"{_LOAN}{_ID}.*", _LOAN],
    "account_id": [f"(own|our|{_FIRM})?{_ACCOUNT}{_ID}?", _id_of(_ACCOUNT)],
    "counterparty_id": [f"{_OTHER_PARTY}({_ACCOUNT}|{_FIRM})?{_ID}?", f"{_ACCOUNT}{_OTHER_PARTY}"],
    "transaction_id": [
        _id_of("(transaction|transaktions?|txn?|trx|trn|entry|booking|buchungs?|umsatz)"),
        "id",
    ],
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
    "source_id": [f"(source|src|from|parent|party|{_PERSON}(en)?){_FIRM}?{_ID}?", _id_of(_PERSON)],
    "target_id": [f"(target|dst|to|child|subsidiary|owned){_FIRM}?{_ID}?", _id_of(_FIRM), _FIRM],
    "amount": ["amount", f".*{_AMOUNT}.*", "value|sum|valor"],
    "debit": [f"{_AMOUNT}?(debits?|debet|dr|soll|af|cargo|dare|(paid|money)?out|withdrawals?){_AMOUNT}?"],
    "credit": [f"{_AMOUNT}?(credits?|cr|haben|bij|abono|avere|(paid|money)?in|deposits?){_AMOUNT}?"],
    "direction": [
        "(direction|dc|cd|drcr|crdr|debitcredit|creditdebit|cdtdbt|sollhaben|sh|afbij|sign|sens)(flag|ind)?"
    ],
    "code": [".*(code|type|category|purpose|art|soort|tipo|causale).*"],
    "days_past_due": [f".*dpd.*|.*{_DAYS}.*({_ARREARS}|late).*|.*{_ARREARS}.*{_DAYS}.*"],
    "arrears": [f"(?!.*(month|count|num|bucket|flag|{_DAYS})).*{_ARREARS}.*"],
    "limit": [".*(limit|limiet|commit|sanction|rahmen|plafond|accordato).*"],
    "lgd": [".*(lgd|lossgivendefault).*"],
    "balance": [
        f"(current|curr?|total|gross|loan|principal|os)?{_BALANCE}+{_AMOUNT}?",
        f".*{_BALANCE}.*|principal",
    ],
    "status": [f"({_LOAN}|{_ACCOUNT})?(status|stat|sts|state|statut|estado|stato)(code|cd)?"],
    "relation": ["relation.*", ".*(role?|rolle|type|kind)"],
    "weight": ["weight", ".*(share|stake|holding|percent|pct|anteil).*"],
}
FILES = {
    "applications": "appl|loan|credit|client|portfolio|originat|antrag|kredit|demande|solicitud|prestamo",
    "firms": "firm|compan|statement|financ|account|customer|balance|spread|bilan",
    "payments": "pay|transa[ck]t|txn|transfer|zahlung|virement|pago|umsatz|umsaetz|buchung|mutatie|movim|mouvem",
    "links": "link|owner|relation|sharehold|director|edge|ubo",
    "events": "event|lawsuit|court|judge?ment|case|incident|news",
    "defaults": _BAD,
    "aliases": "alias|account|iban|mapping|konten|comptes|cuentas",
}
IDS = [_id_of(f"({_FIRM}|{_LOAN}|{_ACCOUNT}|{_PERSON}|alias)"), "id|cif|iban"]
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
GOOD = f"(not|non|no){_BAD}.*|pif|good|(fully)?(p?re)?paid.*|matured|performing|settled|completed|ok"
BAD = f"{_BAD}.*|bad|loss|nonperforming|failed"
OPEN = "active|live|open|current|running"
SAMPLE_WEIGHT = "sampl(e|ing)(weight|wgt|wt)"
WRITE_OFF = ".*(chgoff|charged?off|writ(e|ten)off).*"
# The words of a tie between a person and a firm.
ROLES = f".*({_PERSON}|officer|manager|partner|guarantor|gesellschaft|geschaftsfuhr|bestuurder|gerant|administra).*"
NAMES = (
    f"({_FIRM}|{_PERSON}|first|last|sur|full|contact|legal|trading|rm|manager)?(name|naam|nom|nombre|nome)"
    "|e?mail|phone"
)
SEXES = "(fe)?male|(wo)?man|mannlich|weiblich|homme|femme|hombre|mujer"
# What a loan's record gains with the decision or after it.
AFTER_DECISION = (
    f"(interest|int|loan|nominal|effective|agreed|contract)?rate(pct)?|apr|zins(satz)?|rente|taux|tasa|tasso"
    "|.*(overrid|overrul|disburs|chgoff|recover(y|ies|ed)|paidtodate|repaid).*|clos(e|ed|ing|ure)(?!bal).*"
    f"|(decline|reject(ion)?|decision)reason.*|(current|curr|outstanding){_BALANCE}|last(payment|pymnt).*"
)
SCORE = f".*{_SCORE}(value|points)?"
OWN_SCORE = (
    f"(legacy|intern(al|er?)?|appl?|application|old|current|own|our|model|bank|scorecard){_SCORE}|score|pd"
)
OUTSIDE_SCORE = ".*(bureau|extern|fico|experian|equifax|schufa|dnb|vantage|creditreform).*"
# Ratios that credit analysts use: the names of the numerator and of the denominator.
_DEBT, _ASSETS = (
    "(total)?(debt|liabilities|verbindlichkeiten|schulden|dettes|deuda)",
    "(total)?assets|bilanzsumme",
)
_SALES, _EARNINGS = (
    "(annual|net|total)?(turnover|revenues?|sales)|umsatz|omzet|ventas|fatturato",
    "ebitda|ebit",
)
_LENT = f"({_LOAN}|requested)?{_AMOUNT}"
RATIOS = {
    "leverage": (_DEBT, _ASSETS),
    "earnings_margin": (_EARNINGS, _SALES),
    "interest_cover": (_EARNINGS, "interest(exp|expenses?|paid|costs?)|zinsaufwand"),
    "loan_to_sales": (_LENT, _SALES),
    "collateral_cover": ("collateral(val|value|amount)?|sicherheiten(wert)?", _LENT),
    "overdraft_use": (_BALANCE, "(od|overdraft)limit"),
}
# These three match names that keep their underscores.
PROTECTED = (
    r"(.*_)?(sex[eo]?|gender|geschlecht|g[eé]nero|sesso|race|ethnic.*|religion|marital.*|marriage|nationalit.*"
    r"|disab.*|foreign_worker)(_.*)?|((owner|applicant|borrower|director)_?)?age"
)
CODES = r".*(code|naics|nace|isic|zip|type|sector|industry|region|branch|category|segment)|(.*_)?(sic|cd)"
GROUPS = "industry|sector|region|area|state|province|branche|secteur|settore"
