"""`spillover init`: a first `spillover.toml`, guessed from the files in a folder."""

from spillover.data.drafting.draft import SettingsDraft, write_draft

__all__ = ["SettingsDraft", "write_draft"]
