"""The error that every reader raises for a malformed file."""


class FormatError(ValueError):
    """A file breaks its format. `line` counts from 1, and is None if no one line is at fault."""

    def __init__(self, file: str, line: int | None, cause: str) -> None:
        super().__init__(file, line, cause)
        self.file, self.line, self.cause = file, line, cause

    def __str__(self) -> str:
        place = self.file if self.line is None else f"{self.file}, line {self.line}"
        return f"{place}: {self.cause}"
