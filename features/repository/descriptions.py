"""What Feast's users are told about each view and feature."""

from spillover.features import names
from spillover.features.accounts.wording import account_words

VIEWS = {
    "firm": "The lender's own columns, from the firm's latest row of each feed that was known on the day.",
    "history": "The firm's own applications, defaults, events, facilities and cash flows before the month's first day.",
    "network": "Figures over all of the firm's neighbours in each relation, before the month's first day.",
    "group": "Figures of the groups, such as its sector, that the firm's latest rows put it in.",
    "neighbours": "Means over the firm's largest neighbours in each family, by share and on the asinh scale.",
}
FIGURES = {
    names.STATEMENT_AGE: "Days since the end of the period that the latest `firms` row describes.",
    names.IS_FIRM: "1 if the party has had an application or a `firms` row.",
    names.APPLICATIONS: "Applications in the last 12 months.",
    names.DEFAULTED: "1 if the firm is known to have defaulted.",
    names.DEFAULT_RECENCY: "1 for a default just now, halving every 6 months.",
    names.EVENTS: "Events on record, each halving every 12 months.",
    names.EVENT_RECENCY: "1 for an event just now, halving every 12 months.",
    names.DEGREE: "Neighbours over all relations but `co_owned`.",
}
MEASURES = {
    "degree": "Number of {}.",
    "volume": "Value of six months' payments, or summed weight of the links, with {}.",
    "payments": "Number of payments in six months with {}.",
    "last_two_months": "The last two months' share of six months' payments with {}.",
    "concentration": "Herfindahl index of the shares of {}.",
    "defaults": "Number of {} that are known to have defaulted.",
    "defaulted_share": "Share of {} that are known to have defaulted.",
    "recently_defaulted_share": "Share of {} that have defaulted, each default halving every 6 months.",
}
FAMILIES = {
    names.PAYER: "parties that pay the firm",
    names.PAYEE: "parties that the firm pays",
    names.CO_OWNED: "firms that share an owner or another linked party with it",
    names.LINK_IN: "sources of {}links to the firm",
    names.LINK_OUT: "targets of the firm's {}links",
}
GROUP_FIGURES = {
    "share": "Share of all firms that have the firm's `{}`.",
    "default_rate": "Default rate over 12 months of the firms with its `{}`, shrunk towards the book's.",
    "excess_defaults": "Default rate over 12 months of the firms with its `{}`, beyond the book's.",
    "events": "Mean events of the firms with its `{}`.",
}


def describe(view: str, feature: str) -> str:
    rest = feature.removeprefix(f"{view}.")
    if view == "firm":
        return f"The lender's column `{feature}`."
    if feature.startswith(names.AGE):
        return FIGURES[names.STATEMENT_AGE].replace("firms", feature.removeprefix(names.AGE))
    if feature.startswith((names.TAPE, names.CASH)):
        return f"The firm's {account_words(feature)}, before the month's first day."
    if view == "group":
        column, _, figure = rest.rpartition(".")
        return GROUP_FIGURES[figure].format(column)
    if view == "neighbours":
        family, _, column = rest.partition(".")
        return f"Mean of asinh(`{column}`) over the {_parties(family)}."
    if feature.startswith(kind := names.event_kind("")):
        return f"Events of the kind `{feature.removeprefix(kind)}`, each halving every 12 months."
    if view == "network" and (relation := names.relation_of(feature)):
        measure = names.measure_of(feature)
        return MEASURES.get(measure, f"`{measure}` of {{}}.").format(_parties(relation))
    return FIGURES.get(feature, f"The firm's `{rest}` before the month's first day.")


def _parties(relation: str) -> str:
    family, _, label = relation.partition(":")
    return FAMILIES.get(family, f"`{family}` neighbours").format(label and f"`{label}` ")
