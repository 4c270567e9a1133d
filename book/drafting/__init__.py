"""`spillover init`: a first `spillover.toml`, guessed from the files in a folder."""

from book.drafting.draft import Draft, write_draft

__all__ = ["Draft", "write_draft"]
