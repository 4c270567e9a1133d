"""What every section of `spillover.toml` has in common."""

from typing import Any

from pydantic import BaseModel, ConfigDict, model_validator

from spillover.core.contracts import nearest


class Section(BaseModel):
    model_config = ConfigDict(frozen=True, allow_inf_nan=False)

    @model_validator(mode="before")
    @classmethod
    def _refuse_unknown_keys(cls, given: Any) -> Any:
        known = list(cls.model_fields)
        for key in given if isinstance(given, dict) else ():
            if key not in known:
                raise ValueError(f"unknown key `{key}`. Did you mean `{nearest(key, known)}`?")
        return given
