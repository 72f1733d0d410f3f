"""Writing one figure to the file that a user names."""

from pathlib import Path
from typing import TYPE_CHECKING

from cosim.errors import OutputError
from cosim_adapters.files import write_atomically

if TYPE_CHECKING:
    from matplotlib.figure import Figure

PICTURES = (".png", ".svg", ".pdf")


def check_picture_name(path: Path) -> None:
    if path.suffix.lower() not in PICTURES:
        raise OutputError(f"cannot write {path}: a plot's name must end in {', '.join(PICTURES)}")


def save_picture(figure: "Figure", path: Path, *, overwrite: bool) -> None:
    check_picture_name(path)
    with write_atomically(path, overwrite=overwrite) as draft:
        figure.savefig(draft)
