"""Everything that a program can depend on, as plain data. `record.py` writes a release's to `surfaces/`."""

import inspect
import json
from pathlib import Path

import click
import numpy as np

import geomml
from geomml._cli import commands
from tests.support import (
    ORDER_LEARNERS,
    PAIR_LEARNERS,
    ROW_LEARNERS,
    blobs,
    index_pairs,
    index_tuples,
    plant_table,
    run,
)

# Under these keys, the keys are the user's own names.
USER_KEYS = {"class_sizes", "missing", "set_aside_reasons", "importances", "skipped", "values", "near", "far"}
MODULES = ["", "pairs", "spd", "plot", "datasets", "retrieval", "metric_learn"]
# These objects have other attributes too, which the manual does not offer.
DOCUMENTED = {
    "table": "describe",
    "comparison": "baselines fit_model methods recommended to_dict verdict warnings",
    "model": "add classes_ describe drift explain fit lookalikes neighbors novelty predict "
    "predict_proba remove score transform",
    "TableEncoder": "categorical categories_ feature_names_in_ fit fit_transform get_feature_names_out get_params "
    "ignore missing n_features_in_ numeric numeric_ set_aside_ set_output set_params transform",
    "metric": "__call__",
}


def parameters(function):
    """By name: the position or None, whether a keyword can pass it, and the default as text or None."""
    found = {}
    for place, each in enumerate(inspect.signature(function).parameters.values()):
        by_place = each.kind in (each.POSITIONAL_ONLY, each.POSITIONAL_OR_KEYWORD)
        default = None if each.default is each.empty else repr(each.default)
        default = "" if each.kind in (each.VAR_KEYWORD, each.VAR_POSITIONAL) else default
        found[each.name] = [place if by_place else None, each.kind != each.POSITIONAL_ONLY, default]
    return found


def samples():
    """One object of each kind that users are handed."""
    X, y = blobs(60, 4)
    index, signs = index_pairs(y, 60)
    table = geomml.read_table("plants.csv", label="kind")
    comparison = geomml.compare(table, methods=["euclidean", "gmml"], folds=2)
    return {
        **{kind.__name__: kind().fit(X, y) for kind in ROW_LEARNERS},
        **{kind.__name__: kind().fit(index_tuples(kind, y, 60), points=X) for kind in ORDER_LEARNERS},
        **{kind.__name__: kind().fit(index, signs, points=X) for kind in PAIR_LEARNERS},
        **{
            name: getattr(geomml, name)().fit(X, y) for name in ("MetricClassifier", "MetricRegressor", "NeighborIndex")
        },
        "BoostedGMML": geomml.BoostedGMML().fit(X, y),
        "MatchGMML": geomml.pairs.MatchGMML().fit(X, X + 1),
        "TableEncoder": geomml.TableEncoder().fit(plant_table()[["height", "soil"]]),
        "table": table,
        "comparison": comparison,
        "result": comparison["gmml"],
        "model": comparison.fit_model("gmml"),
        "metric": geomml.GMML().fit(X, y).get_metric(),
    }


def library():
    names, signatures = [], {}
    for module in [getattr(geomml, name) if name else geomml for name in MODULES]:
        for name in module.__all__:
            names.append(path := f"{module.__name__}.{name}")
            # Users are handed a Comparison, and never make one.
            if callable(value := getattr(module, name)) and name != "Comparison":
                signatures[path] = parameters(value)
    for label, sample in samples().items():
        for name in DOCUMENTED.get(label, "").split() or [name for name in dir(sample) if not name.startswith("_")]:
            # What scikit-learn adds to an estimator changes with its version.
            if name.endswith("_request") or name == "get_metadata_routing":
                continue
            names.append(path := f"{label}.{name}")
            value = getattr(sample, name)
            if inspect.ismethod(value) and (value.__module__.startswith("geomml") or name == "get_feature_names_out"):
                signatures[path] = parameters(value)
    # The command's model is a classifier or a regressor, and only the second has intervals.
    signatures["model.predict_interval"] = signatures["MetricRegressor.predict_interval"]
    return sorted([*names, "model.predict_interval"]), signatures


def flags():
    """By command and flag: whether it takes a value, and whether it must be given."""
    return {
        f"{name} {spelling}": [not getattr(option, "is_flag", False), option.required]
        for name, command in commands.commands.items()
        for option in command.params
        for spelling in ([*option.opts, *option.secondary_opts] if isinstance(option, click.Option) else ["ARGUMENT"])
    }


def key_paths(value, path):
    if isinstance(value, list):
        return {found for item in value for found in key_paths(item, f"{path}[]")}
    if not isinstance(value, dict) or path.rpartition(".")[2] in USER_KEYS:
        return {path}
    return {path}.union(*(key_paths(item, f"{path}.{key}") for key, item in value.items()))


def output_keys():
    """The keys of each command's JSON, and the columns of the tables that it writes."""
    lines = {
        "compare": "compare plants.csv --label kind --methods euclidean,gmml --folds 2 --json --save plants.model",
        "inspect table": "inspect plants.csv --label kind --json",
        "inspect model": "inspect plants.model --json",
        "compare values": "compare plants.csv --label height --methods gmml --folds 2 --json --save heights.model",
        "explain": "explain plants.model plants.csv --rows 1 --json",
        "explain values": "explain heights.model plants.csv --rows 1 --json",
        "drift": "drift plants.model plants.csv --json",
        "audit": "audit twice.csv --label soil --json",
        "audit without a label": "audit twice.csv --no-label --json",
        "adapt": "adapt queries.npy documents.npy -o search.model --json",
    }
    keys = {key for name, line in lines.items() for key in key_paths(json.loads(run(line).stdout), name)}
    tables = {name: f"{name} plants.model plants.csv" for name in ("predict", "transform", "neighbors")} | {
        "predict classes": "predict plants.model plants.csv --probabilities --novelty",
        "predict values": "predict heights.model plants.csv --interval 0.8",
        "audit": "audit twice.csv --label soil",
        "audit without a label": "audit twice.csv --no-label",
    }
    for name, line in tables.items():
        run(f"{line} -o out.csv")
        keys |= {f"{name}:{column}" for column in Path("out.csv").read_text().splitlines()[0].split(",")}
    run("export plants.model -o out.npz")
    with np.load("out.npz") as exported:
        return sorted(keys | {f"export:{name}" for name in exported})


def surface():
    """It writes into the working folder."""
    plants, vectors = plant_table(), blobs(60, 4)[0]
    plants.to_csv("plants.csv", index=False)
    with_findings = plants.iloc[[0, *range(60)]].assign(leaves=[*plants["leaves"][:1], *plants["leaves"][:59], 300])
    with_findings.to_csv("twice.csv", index=False)
    np.save("queries.npy", vectors)
    np.save("documents.npy", vectors + 1)
    names, signatures = library()
    return {"names": names, "signatures": signatures, "flags": flags(), "keys": output_keys()}
