"""A summary of what a model holds."""

from typing import Any

from geomml._cases.trends import importances
from geomml._model.model import Model


def describe(model: Model) -> dict[str, Any]:
    """Return what `geomml inspect MODEL --json` prints under "model"."""
    schema, shares = model.schema, importances(model)
    return {
        "method": model.method,
        "members": {member.name: member.weight for member in model.members},
        "label": schema.label,
        "task": schema.task,
        "classes": list(model.classes.names),
        **{kind: list(getattr(schema, kind)) for kind in ("numeric", "categorical", "dates", "text")},
        "identifier": schema.identifier,
        "outputs": model.n_outputs,
        "k": model.n_neighbors,
        "rule": model.rule_name,
        "scoring": model.scoring,
        "training_rows": model.training_rows,
        "stored_rows": len(model.rows) if model.members else 0,
        "importances": {} if shares is None else dict(zip(schema.feature_names, shares.tolist(), strict=True)),
    }
