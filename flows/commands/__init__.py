"""One module for each group of commands. They import their work lazily, so that `--help` is instant."""
