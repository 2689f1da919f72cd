"""The benchmark runner.

`workloads` says what to fit and `datasets` makes its rows. `race` gives each of the `contenders` a
process (`host`) in which to `measure` the fit and recompute its gap (`kkt`). The `results` are
shown by `report` and `chart`.
"""
