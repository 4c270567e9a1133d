"""What lenders call a decision and its results. Patterns match `bare` names and words.

Beside English, they have the usual German, Dutch, French, Spanish, Italian and Portuguese, and a little more.
"""

import re

_LOAN = (
    "(application|appl?|loan|credit|facility|deal|final|underwriting|uw|antrags?|kredit|aanvraag"
    "|demande|dossier|pret|solicitud|prestamo|credito|richiesta|pratica|proposta|申请|审批|贷款)"
)
_STATUS = "status|statut|estado|estatus|stato|situacao|situacion|статус|状态"
_DECISION = "decision|decn|dcsn|entscheid(ung)?|besluit|beslissing|resolucion|esito|decisao|decyzja|решение"
_OF_A_LOAN = f"((de|dela|del|du|di|della|da|do)?{_LOAN})?(code|cd|desc|id)?"

# Names of columns.
STATUS = re.compile(f"{_STATUS}|{_DECISION}|outcome|result|stage|disposition|actiontaken|^state$")
OWN_STATUS = re.compile(f"{_LOAN}?({_STATUS}|stat|sts){_OF_A_LOAN}")
PLAIN_STATUS = re.compile(f"{OWN_STATUS.pattern}|{_LOAN}?(outcome|result|stage|state)")
DECISION = re.compile(
    f"{_LOAN}?({_DECISION})(status)?{_OF_A_LOAN}|(application|app|approval|booking)(status|outcome)"
)
YES = re.compile(
    f"(is|was)?{_LOAN}?(approved|accepted|granted|booked|drawn|funded|disbursed"
    "|genehmigt|bewilligt|ausgezahlt|goedgekeurd|accordee?|apro[bv]ad[oa]|concedid[oa]|erogat[oa])(flag|flg|ind)?"
)
NO = re.compile(
    f"(is|was)?{_LOAN}?(declined|rejected|refused|denied"
    "|abgelehnt|afgewezen|refusee?|rechazad[oa]|denegad[oa]|rifiutat[oa]|recusad[oa])(flag|flg|ind)?"
)
ANOTHER = re.compile("prev|prior|last|past|earlier|histor|other")
CLOSING = re.compile("clos|end|settle|matur|status|terminat|resol|exit|final|schluss|clotur|cierre|chius")

# Words in them.
DECLINED = re.compile(
    ".*(declined|reject|refused|denied|turneddown).*|decline|not(approved|booked|granted)"
    "|abgelehnt|ablehnung|afgewezen|refus(ee?)?|rejetee?|(rechaz|deneg|recus|rejeit|reprov)ad[oa]"
    "|(rifiutat|respint|declinat)[oa]|odrzucon[aey]|отказ.*|拒绝"
)
UNUSED = re.compile(
    "withdrawn|cancell?ed|lapsed|expired|abandoned|ntu|not(takenup|drawn)|undrawn|pending"
    "|zuruckgezogen|storniert|ingetrokken|annulee?|sanssuite|desistid[oa]|anulad[oa]|(ritir|rinunci)at[oa]"
)
DRAWN = re.compile(
    "drawn(down)?|booked|funded|disbursed|originated"
    "|ausgezahlt|valutiert|verstrekt|(decaiss|debloqu)ee?|(formaliz|desembols|contrat)ad[oa]|erogat[oa]"
)
APPROVED = re.compile(
    "approved?|accept(ed|ee?)?|granted"
    "|genehmigt|bewilligt|goedgekeurd|accordee?|apro[bv]ad[oa]|concedid[oa]|approvat[oa]"
)
REPAID = re.compile(
    "(fully)?(p?re)?paid(off|infull|early)?|pif|matured|redeemed|getilgt|afgelost|rembourse|pagad[oa]|estint[oa]"
)
LOST = re.compile(
    "writ(ten|e)off|charged?off|chgoff|default(ed)?|bankrupt(cy)?|insolven(t|cy|z)|(in)?liquidation|unlikelytopay|utp"
    "|abgeschrieben|ausgefallen|afgeschreven|failliet|contentieux|fallid[oa]|castigad[oa]|sofferenza"
)
CLOSED = re.compile(
    f"{REPAID.pattern}|closed|settled|cancell?ed|refinanced|sold|writ(ten|e)off|charged?off|chgoff"
    "|geschlossen|abgeschrieben|gesloten|afgeschreven|cloturee?|(cerr|cancel)ad[oa]|chius[oa]"
)
NEGATION = re.compile("not?|non|never|nicht|niet|pas|nao")
LATER = re.compile(
    "active|live|open|current|closed|(non)?performing|settled|(fully)?(re)?paid.*|pif"
    "|default(ed)?|charged?off|chgoff|writtenoff|(in)?arrears|delinquent|pastdue|overdue|late.*"
)
