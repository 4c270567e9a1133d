"""The errors that are the user's to mend."""


class InputError(Exception):
    """The user's files, settings or arguments are at fault. The message names the cause and the next step."""


class Busy(InputError):
    """Another run holds the project."""


class Damaged(InputError):
    """Something that Spillover stored is missing, or is not as it was written."""

    def __init__(self, place: object, problem: str, remedy: str) -> None:
        # All three go to the base class, so that the error can be pickled on its way back from a worker.
        super().__init__(place, problem, remedy)
        self.place, self.problem, self.remedy = place, problem, remedy

    def __str__(self) -> str:
        return f"{self.place} {self.problem}. {self.remedy}"
