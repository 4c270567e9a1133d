"""A fitted model with all that scoring needs, as a folder of plain files."""

from collections.abc import Collection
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
            )
        }
        parts = {
            "options": self.model.options,
            "layout": self.spec,
            "calibration": self.calibration,
            "schema": self.schema,
            "inputs": self.inputs,
        }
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
        }
        return cls(model=model, **stored | parts)


def folder_checksum(folder: Path) -> str:
    # File managers leave hidden files in folders that a person has opened.
    files = [path for path in folder.rglob("*") if path.is_file() and not path.name.startswith(".")]
    return digest({path.relative_to(folder).as_posix(): checksum(path) for path in files})
