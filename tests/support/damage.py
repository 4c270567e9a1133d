"""What a failing disk or a careless restore does to stored files."""


def flip(path, at=None, bit=0):
    """Flip one bit in place, by default in the middle of the file."""
    with path.open("r+b") as file:
        file.seek(at := path.stat().st_size // 2 if at is None else at)
        byte = file.read(1)[0]
        file.seek(at)
        file.write(bytes([byte ^ 1 << bit]))


def stored_files(project):
    """The names of the books, features and models that a project holds."""
    folders = (project.state / name for name in ("book", "features", "mlflow/artifacts"))
    return {path for folder in folders for path in folder.rglob("*")}
