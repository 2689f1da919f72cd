"""The argument parser that the commands share."""

import argparse
import re
from collections.abc import Sequence
from typing import Any, NoReturn


class Parser(argparse.ArgumentParser):
    """Takes options as LIBSVM's programs do, and reports a usage error in one line."""

    def __init__(self, **settings: Any) -> None:
        # Resolving conflicts lets a command give -h its LIBSVM meaning, and keep --help.
        super().__init__(
            formatter_class=argparse.RawDescriptionHelpFormatter,
            conflict_handler="resolve",
            **settings,
        )
        # Left alone, argparse takes the number in "-r -1e-3" for an option.
        self._negative_number_matcher = re.compile(r"-\.?\d")

    def parse_command(self, words: Sequence[str]) -> argparse.Namespace:
        """Options may stand between file names, and "-w1 5" is "-w 1 5"."""
        separated: list[str] = []
        for word in words:
            separated += ["-w", word[2:]] if re.match(r"-w[-+]?\d", word) else [word]
        return self.parse_intermixed_args(separated)

    def error(self, message: str) -> NoReturn:
        self.exit(2, f"{self.prog}: error: {message} (see {self.prog} --help)\n")
