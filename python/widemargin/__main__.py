"""`python -m widemargin` is the `widemargin` command."""

from widemargin.cli import run_program

run_program()
