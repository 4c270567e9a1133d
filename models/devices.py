"""Where models train. They always score on a CPU."""

from spillover.core.errors import InputError


def resolve(asked: str) -> str:
    """`cpu` or `cuda` on this machine, for a value of `[training] device`. Asking for `cpu` never touches CUDA."""
    if asked == "cpu":
        return "cpu"
    import torch

    if torch.cuda.is_available():
        return "cuda"
    if asked == "auto":
        return "cpu"
    cause = "finds no GPU that it can use" if torch.version.cuda else "was built without CUDA"
    raise InputError(
        f'[training] device is "cuda", but PyTorch {torch.__version__} here {cause}. '
        'Train on a machine with a GPU, or set device = "auto".'
    )
