"""`geomml adapt`."""

from pathlib import Path

import click

from geomml._cli import flags
from geomml._cli.messages import notice, notices, progress_bar, say, say_json, say_table
from geomml._core.text import command_line, printable


@click.command()
@click.argument("queries")
@click.argument("documents")
@click.option("--corpus", metavar="FILE", help="Other documents that will be searched.")
@click.option("--components", "n_components", type=click.IntRange(1), help="Shrink the vectors to this many numbers.")
@click.option("-o", "--output", type=flags.OUTPUT_FILE, metavar="MODEL", required=True, help="The file to write.")
@flags.seed_flag
@flags.json_flag
def adapt(
    queries: str, documents: str, corpus: str | None, n_components: int | None, output: Path, seed: int, as_json: bool
) -> None:
    """Adapt embeddings, so that each query's document comes first by cosine.

    QUERIES and DOCUMENTS are .npy or Parquet files of vectors, and row i of each is a match.
    """
    from geomml._jobs import adapting
    from geomml._saving.model_file import save

    flags.check_outputs([output], [queries, documents, corpus])
    asked, first = adapting.read_vectors(queries)
    answers, more = adapting.read_vectors(documents, asked.shape[1])
    others, last = (None, []) if corpus is None else adapting.read_vectors(corpus, asked.shape[1])
    notices(dict.fromkeys([*first, *more, *last]))
    with progress_bar() as progress:
        model, summary = adapting.adapt(asked, answers, others, n_components, seed, progress)
    save(model, output)
    notice(f"{output}: a matrix of {summary['outputs']:,} by {asked.shape[1]:,}, fitted on all the matches.", "Saved")
    if as_json:
        say_json(summary)
        return
    low, high = summary["gain_interval"]["mrr"]
    outcome = "clearly helps" if low > 0 else "clearly harms" if high < 0 else "shows no clear gain"
    say(f"Adapting {outcome}.", bold=True)
    say(
        f"{summary['queries_scored']:,} queries searched {summary['documents_searched']:,} documents. Each was scored "
        "by a model that had seen neither it nor its documents as a match."
    )
    say("recall@k is how often a right document is among the first k. mrr and map@r are 100% where it is first.")
    say()
    rows = [
        (name, *(f"{summary[side][name]:.1%}" for side in ("before", "after")), f"{100 * a:+z.1f} to {100 * b:+z.1f}")
        for name, (a, b) in summary["gain_interval"].items()
    ]
    say_table([("", "before", "after", "gain, 95% interval"), *rows])
    words = ["geomml", "transform", str(output), corpus or documents, "-o", "adapted.npy"]
    click.echo(f"\nNext: {printable(command_line(*words))}")
