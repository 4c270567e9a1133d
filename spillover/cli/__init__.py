"""The `spillover` command, one module for each group. They import their work lazily, so `--help` is instant."""
