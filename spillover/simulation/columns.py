"""The lender's own columns: the economy's factors as figures in a file, and each in words."""

import numpy as np
import pandas as pd
import pyarrow as pa
from scipy.special import expit

from spillover.simulation import firms as factor
from spillover.simulation.economy import CAUSES, VERDICTS, Rows
from spillover.simulation.firms import Firms

Figures = dict[str, np.ndarray | pd.arrays.ArrowStringArray]

GROUPS = ["region", "sector"]
PROTECTED = "owner_sex"
LABELS = {
    "amount": "amount requested",
    "term_months": "length of the loan",
    "product": "type of credit",
    "purpose": "purpose of the loan",
    "collateral": "security offered",
    "channel": "way of applying",
    "overdraft_use": "share of the overdraft in use",
    "days_past_due": "days in arrears",
    "grant_amount": "public grant for the project",
    "sector": "line of business",
    "region": "region",
    "legal_form": "legal form",
    "years_trading": "years in business",
    "employees": "number of employees",
    "revenue": "annual sales",
    "total_assets": "total assets",
    "leverage": "debt relative to assets",
    "current_ratio": "short-term assets relative to short-term debts",
    "profit_margin": "profit relative to sales",
    "revenue_growth": "growth in sales",
    "interest_cover": "earnings relative to interest due",
    "receivable_days": "time that customers take to pay",
    "export_share": "share of sales abroad",
    "audit_opinion": "auditor's opinion",
    "agency_rating": "rating from a credit agency",
    "cause": "subject of a lawsuit",
    "court": "court that heard a lawsuit",
    "verdict": "outcome of a lawsuit",
    "claim": "amount claimed in a lawsuit",
}

CORE_BANKING_LABELS = {
    "account_balance": "balance of the firm's accounts",
    "overdraft_limit": "overdraft limit",
    "days_over_limit": "days over the overdraft limit",
    "amount_to_sales": "amount requested relative to sales",
    "balance_to_limit": "balance of the firm's accounts relative to its overdraft limit",
}


def extra_labels(count: int) -> dict[str, str]:
    return {f"indicator_{number:02}": f"account indicator {number}" for number in range(1, count + 1)}


def words(values: list[str] | pa.Array, codes: np.ndarray) -> pd.arrays.ArrowStringArray:
    """The value at each code, and a blank where the code is negative."""
    return pd.arrays.ArrowStringArray(
        pa.array(values, pa.large_string()).take(pa.array(codes, mask=codes < 0))
    )


def overdraft_log_odds(conduct: np.ndarray) -> np.ndarray:
    return 1.1 * conduct - 0.4


def days_in_arrears(conduct: np.ndarray) -> np.ndarray:
    return np.minimum(np.ceil(30 * np.maximum(conduct - factor.ARREARS_FROM, 0)), 89)


def yearly_sales(size: np.ndarray) -> np.ndarray:
    return np.exp(13.3 + 1.1 * size)


def application_figures(rows: Rows, parties: int, extras: int, rng: np.random.Generator) -> Figures:
    size, conduct, count = rows["size"], rows["conduct"].T, len(rows["size"])
    amount = np.maximum(rng.lognormal(10.6 + 0.8 * size, 0.6), 1000).round(-2)
    arrears = np.maximum(conduct[factor.ARREARS] - factor.ARREARS_FROM, 0)
    figures: Figures = {
        "amount": amount,
        "term_months": rng.choice([12.0, 24.0, 36.0, 60.0], count, p=[0.35, 0.25, 0.25, 0.15]),
        "product": _pick(rng, count, {"credit line": 0.35, "lease": 0.15, "term loan": 0.5}),
        "purpose": _pick(rng, count, {"equipment": 0.3, "premises": 0.1, "refinancing": 0.13, "stock": 0.45}),
        "collateral": _pick(rng, count, {"guarantee": 0.3, "property": 0.2, "unsecured": 0.35}),
        "channel": _pick(rng, count, {"branch": 0.45, "broker": 0.2, "online": 0.35}),
        "overdraft_use": expit(overdraft_log_odds(conduct[factor.OVERDRAFT])).round(3),
        "days_past_due": days_in_arrears(conduct[factor.ARREARS]),
        "grant_amount": np.where(rng.random(count) < 0.02, (0.2 * amount).round(), np.nan),
        PROTECTED: _pick(rng, parties, {"female": 0.35, "male": 0.65})[rows["firm"]],
    }
    # Each is a blurred copy of something that the application already shows, or only noise.
    sources = [conduct[factor.OVERDRAFT], size, arrears, np.zeros(count)]
    for place, name in enumerate(extra_labels(extras)):
        figures[name] = (0.5 * sources[place % len(sources)] + rng.standard_normal(count)).round(3)
    return figures


def statement_figures(rows: Rows, firms: Firms, parties: int, rng: np.random.Generator) -> Figures:
    seat, firm, figure = rows["seat"], rows["firm"], rows["statement"].T
    size = firms.size[seat]
    revenue = yearly_sales(size)
    forms = {"limited company": 0.65, "partnership": 0.1, "sole trader": 0.25}
    exports = np.where(rng.random(parties) < 0.3, rng.beta(1.5, 4, parties), np.nan)
    return {
        "sector": words(list(factor.SECTORS), firms.sector[seat]),
        "region": words(list(factor.REGIONS), firms.region[seat]),
        "legal_form": _pick(rng, parties, forms)[firm],
        "years_trading": rows["years"].round(1),
        "employees": np.ceil(np.exp(1.7 + 0.9 * size + rng.normal(0, 0.4, parties)[firm])),
        "revenue": (revenue * rng.lognormal(0, 0.05, len(seat))).round(-2),
        "total_assets": (revenue * rng.lognormal(-0.3, 0.3, parties)[firm]).round(-2),
        "leverage": np.exp(-0.65 + 0.35 * figure[factor.DEBT]).round(3),
        "current_ratio": np.exp(0.35 - 0.4 * figure[factor.CASH]).round(2),
        "profit_margin": (0.05 - 0.05 * np.sinh(0.8 * figure[factor.LOSS])).round(4),
        "revenue_growth": np.expm1(0.04 - 0.13 * figure[factor.DECLINE]).round(3),
        "interest_cover": np.exp(1.3 - 0.7 * figure[factor.INTEREST]).round(2),
        "receivable_days": np.exp(3.7 + 0.35 * figure[factor.SLOW]).round(),
        "export_share": exports[firm].round(2),
        "audit_opinion": _pick(rng, parties, {"clean": 0.22, "qualified": 0.03})[firm],
        "agency_rating": _pick(rng, parties, {"investment": 0.008, "speculative": 0.012})[firm],
    }


def lawsuit_figures(rows: Rows, rng: np.random.Generator) -> Figures:
    return {
        "cause": words(list(CAUSES), rows["cause"]),
        "court": _pick(rng, len(rows["size"]), {"appeal": 0.08, "district": 0.67, "regional": 0.25}),
        "verdict": words(list(VERDICTS), rows["verdict"]),
        "claim": np.ceil(rng.lognormal(9.3 + 0.6 * rows["size"], 1.1)),
    }


def _pick(rng: np.random.Generator, count: int, shares: dict[str, float]) -> pd.arrays.ArrowStringArray:
    """Values at random. What their shares leave over is blank."""
    codes = np.searchsorted(np.cumsum(list(shares.values())), rng.random(count))
    return words(list(shares), np.where(codes < len(shares), codes, -1))
