"""A fitted model with all that scoring needs, as a folder of plain files."""

from collections.abc import Collection, Sequence
from dataclasses import asdict, dataclass, field
from functools import cached_property
from pathlib import Path

import numpy as np

from spillover.core.errors import InputError
from spillover.core.files import checksum, digest, read_json, write_json
from spillover.data.input_schema import InputSchema
from spillover.data.tables import Schema
from spillover.features.dataset.examples import Examples
from spillover.features.dataset.feature_spec import FeatureSpec
from spillover.models.base import Model
from spillover.models.calibration import Calibration
from spillover.models.catalogue import make_model
from spillover.models.caution import Caution, StandIns
from spillover.models.curves.hazard import Hazard
from spillover.models.own import fingerprint
from spillover.models.own.importing import is_own
from spillover.models.unknown_values import Shares, averaged

FORMAT = 1
MANIFEST = "bundle.json"


@dataclass(frozen=True)
class Bundle:
    name: str
    model: Model
    calibration: Calibration
    # Of the book that it was trained on.
    schema: Schema
    horizon_months: int
    inputs: InputSchema
    # The training rows' median of each numeric column (None when always missing) and mode of each category.
    typical: dict[str, float | str | None]
    # The values of each category that training saw.
    seen: dict[str, list[str]]
    # The applications' columns that most training rows left blank.
    usually_blank: list[str] = field(default_factory=list)
    # For each category in which an unknown value is scored as the average of the common ones, their shares.
    shares: dict[str, Shares] = field(default_factory=dict)
    # The lowest and the highest training value of each of the lender's numeric columns.
    ranges: dict[str, tuple[float, float]] = field(default_factory=dict)
    # What is tried in place of a blank. A bundle of release 0.1.0 has none.
    stand_ins: StandIns = field(default_factory=dict)
    # None in a bundle of release 0.1.0, and where the book's defaults have no dates.
    hazard: Hazard | None = None
    # By column, the values or the sides of the median that went with more defaults. A bundle of release 0.1.0 has none.
    adverse: dict[str, list[str]] = field(default_factory=dict)

    @property
    def spec(self) -> FeatureSpec:
        return self.model.spec

    @cached_property
    def caution(self) -> Caution:
        return Caution(self.spec.columns, [column.name for column in self.spec.categories], self.stand_ins)

    def logits(self, examples: Examples) -> np.ndarray:
        """Each row's log-odds of default, before calibration."""
        return self.caution.highest(self.plain_logits, examples)

    def as_scored(self, examples: Examples) -> Examples:
        """Each row as the copy from which `caution` takes its logit. The `plain_` methods read these."""
        return self.caution.riskiest(self.plain_logits, examples)

    def plain_logits(self, examples: Examples) -> np.ndarray:
        return averaged(self.model.logits, examples, self.shares)

    def pds(self, examples: Examples) -> np.ndarray:
        return self.pds_from(self.logits(examples), examples)

    def pds_from(self, logits: np.ndarray, examples: Examples) -> np.ndarray:
        """For a caller that has the `logits` already."""
        return np.where(examples.in_default, 1.0, self.calibration.pds(logits))

    @property
    def curve_months(self) -> int:
        return len(self.hazard.baseline) if self.hazard else self.horizon_months

    @property
    def observed_months(self) -> int:
        """A curve is extrapolated after this."""
        return self.hazard.observed_months if self.hazard else self.horizon_months

    def check_horizons(self, months: Sequence[int]) -> None:
        if not self.hazard and set(months) - {self.horizon_months}:
            raise InputError(
                f"This version has no PD curve, so its only horizon is {self.horizon_months} months. A curve needs "
                "a `date` for each application and a `default_date` for each default. If the book has those, the "
                "version is from release 0.1.0: retrain, and promote the new one."
            )
        if outside := [month for month in months if not 1 <= month <= self.curve_months]:
            raise InputError(
                f"A PD curve runs from 1 to {self.curve_months} months, so it has no month {outside[0]}."
            )

    def curves(self, pds: np.ndarray, months: Sequence[int]) -> np.ndarray:
        """Rows x `months`: the cumulative PDs that go with these of its own `pds`."""
        self.check_horizons(months)
        if self.hazard and len(months):
            return self.hazard.curves(pds, np.array(months))
        return np.repeat(pds[:, None], len(months), axis=1)

    def attributions(self, examples: Examples) -> np.ndarray:
        """Rows x `spec.factors`, in log-odds of the calibrated PD."""
        return self.plain_attributions(self.as_scored(examples))

    def plain_attributions(self, examples: Examples) -> np.ndarray:
        return self.calibration.slope * averaged(self.model.attributions, examples, self.shares)

    def save(self, folder: Path) -> None:
        folder.mkdir(parents=True)
        self.model.save(folder)
        if is_own(self.name):
            fingerprint.record(self.model, self.name, self.typical, folder)
        plain = {
            name: getattr(self, name)
            for name in (
                "name",
                "horizon_months",
                "typical",
                "seen",
                "usually_blank",
                "shares",
                "ranges",
                "stand_ins",
                "adverse",
            )
        }
        parts = {
            "options": self.model.options,
            "layout": self.spec,
            "calibration": self.calibration,
            "schema": self.schema,
            "inputs": self.inputs,
        } | ({"hazard": self.hazard} if self.hazard else {})
        write_json(
            folder / MANIFEST, {"format": FORMAT, **plain, **{n: asdict(part) for n, part in parts.items()}}
        )

    @classmethod
    def load(cls, folder: Path, trusted: Collection[str] = ()) -> "Bundle":
        """Importing runs code, so a user's own model is loaded only if its name is among the `trusted`."""
        stored = read_json(folder / MANIFEST)
        if (found := stored.pop("format")) != FORMAT:
            raise InputError(
                f"{folder} has format {found}, and this release reads format {FORMAT}. Upgrade Spillover."
            )
        if is_own(name := stored["name"]) and name not in trusted:
            raise InputError(
                f"This version needs the code of `{name}`, which the project's settings do not name. "
                f'If you trust that code, add the line `[models."{name}"]` to spillover.toml.'
            )
        model = make_model(name, FeatureSpec.from_json(stored.pop("layout")), stored.pop("options"))
        model.load(folder)
        if is_own(name):
            fingerprint.verify(model, name, stored["typical"], folder)
        schema = Schema.from_json(stored["schema"])
        parts = {
            "calibration": Calibration(**stored["calibration"]),
            "schema": schema,
            # A bundle of release 0.1.0 has only its columns' types.
            "inputs": InputSchema(**stored["inputs"]) if "inputs" in stored else InputSchema.of(schema),
            "hazard": Hazard(**stored["hazard"]) if "hazard" in stored else None,
        }
        return cls(model=model, **stored | parts)


def folder_checksum(folder: Path) -> str:
    # File managers leave hidden files in folders that a person has opened.
    files = [path for path in folder.rglob("*") if path.is_file() and not path.name.startswith(".")]
    return digest({path.relative_to(folder).as_posix(): checksum(path) for path in files})
