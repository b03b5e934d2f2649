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
        **{kind: list(getattr(schema, kind)) for kind in ("numeric", "categorical", "dates", "text", "places")},
        **_situations(model),
        "identifier": schema.identifier,
        "outputs": model.n_outputs,
        "k": model.n_neighbors,
        "rule": model.rule_name,
        "scoring": model.scoring,
        "training_rows": model.training_rows,
        "stored_rows": len(model.rows) if model.members else 0,
        "importances": {} if shares is None else dict(zip(schema.feature_names, shares.tolist(), strict=True)),
    }


def _situations(model: Model) -> dict[str, Any]:
    """Name the columns of the time and the main groups. For each situation, give its new columns and its members."""
    if (fitted := model.predictor.situations if model.members else None) is None:
        return {"time": None, "group": None, "situations": []}
    names, situations = model.schema.feature_names, []
    members = [*(each.name for each in model.members), "mean", *(each.name for each in fitted.backups)]
    for each in fitted.situations:
        weights = [*(each.weights[0] * member.weight for member in model.members), *each.weights[1:]]
        situations.append(
            {
                "name": each.name,
                "columns": [names[position] for position in fitted.new_columns(each)],
                "members": {name: float(weight) for name, weight in zip(members, weights, strict=True) if weight},
            }
        )
    time = model.schema.time if fitted.time is None else names[fitted.time]
    return {"time": time, "group": names[fitted.groups[0]] if fitted.groups else None, "situations": situations}
