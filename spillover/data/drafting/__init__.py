"""`spillover init`: a first `spillover.toml`, from the names and the values of the files in a folder."""

from spillover.data.drafting.draft import write_draft
from spillover.data.drafting.text import SettingsDraft

__all__ = ["SettingsDraft", "write_draft"]
