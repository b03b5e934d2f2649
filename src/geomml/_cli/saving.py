"""Open or save the command's model, and say what the file holds."""

from pathlib import Path
from typing import TYPE_CHECKING

from geomml._cli.messages import notice

if TYPE_CHECKING:
    from geomml._predictor.table.table_model import TableModel


def open_model(path: str) -> "TableModel":
    """To apply to rows, and not to save again."""
    from geomml._predictor.table.saved import as_table_model
    from geomml._storage.model_file import read_model

    return as_table_model(read_model(path, with_learner=False))


def save_and_announce(saved: object, path: Path) -> None:
    from geomml._predictor.table.saved import as_table_model
    from geomml._storage.model_file import save

    save(saved, path)
    model = as_table_model(saved)
    notice(f"{path}: {model.method}. {holdings(model)}", "Saved")


def holdings(model: "TableModel") -> str:
    about = model.describe()
    stored, total = about["stored_rows"], about["training_rows"]
    if stored == 0:
        return "It holds no training rows, so it can only transform."
    which = f"all {total:,}" if stored == total else f"a sample of {stored:,} of the {total:,}"
    return f"It holds {which} training rows, so share it as you would the data. --metric-only leaves them out."
