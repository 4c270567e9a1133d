"""Loads at the server's start what its first visitor would otherwise wait for."""

from contextlib import suppress

from spillover.core.errors import InputError
from spillover.core.project import Project
from spillover.serving.firms.directory import Directory
from spillover.serving.firms.history import applications_of, ratings_of
from spillover.serving.ratings.movement import explain
from spillover.serving.ratings.stored import Ratings
from spillover.workbench.app import vega_script


def warm_up(project: Project) -> None:
    """Looking one borrower up opens the files that every firm's screens read, and loads the model."""
    vega_script()
    # Nothing may be rated yet. Any other cause is for a screen to tell.
    with suppress(InputError):
        stored = Ratings(project)
        for firm in stored.read(stored.get(), ["firm_id", "previous_pd"]).dropna()["firm_id"].head(1):
            if party := (directory := Directory(project)).find(firm):
                applications_of(directory, party, ratings_of(directory, party))
            explain(project, firm)
