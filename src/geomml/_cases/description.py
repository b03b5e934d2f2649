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
    """Name the columns of the time and the groups, and give the members' weights in each situation."""
    if (fitted := model.predictor.situations if model.members else None) is None:
        return {"time": None, "group": None, "situations": {}}
    time, group = (None if each is None else model.schema.feature_names[each] for each in (fitted.time, fitted.group))
    names, weights = [*(each.name for each in model.members), "mean", *(each.name for each in fitted.backups)], {}
    for each in fitted.situations:
        own = [*(each.weights[0] * member.weight for member in model.members), *each.weights[1:]]
        weights[each.name] = {name: float(weight) for name, weight in zip(names, own, strict=True) if weight}
    return {"time": time or model.schema.time, "group": group, "situations": weights}
