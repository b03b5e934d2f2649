"""`geomml study`."""

from pathlib import Path

import click

from geomml._cli import flags
from geomml._cli.messages import notice, progress_bar, say, say_json, say_table


@click.command()
@flags.data_dir_flag
@click.option(
    "--out",
    type=click.Path(file_okay=False, path_type=Path),
    default="geomml-study",
    show_default=True,
    help="The folder for the table and the figures.",
)
@click.option("--repeats", type=click.IntRange(2), default=10, show_default=True, help="Train and test splits.")
@flags.seed_flag
@flags.json_flag
def study(data_dir: str | None, out: Path, repeats: int, seed: int, as_json: bool) -> None:
    """Run the reference study on Iris, Voice and Diabetes.

    Voice comes from --data-dir or GEOMML_DATA, or is downloaded once.
    """
    from geomml._jobs.comparison.study import SCALINGS, TEST_SHARE, TITLES, K, run_study
    from geomml._report.study_files import write_study

    out.mkdir(parents=True, exist_ok=True)
    with progress_bar() as progress:
        result = run_study(data_dir, repeats, seed, progress)
    for name, reason in result.skipped.items():
        notice(f"Ran without {name}. {reason}", "Warning")
    notice(", ".join(map(str, write_study(result, out))), "Wrote")
    if as_json:
        say_json(result.to_dict())
        return
    say(f"Test accuracy (%) ± its standard deviation over {repeats} splits; {TEST_SHARE:.0%} to test; k = {K}")
    for scaling in SCALINGS:
        outcomes = [outcome for outcome in result.outcomes if outcome.scaling == scaling]
        rows = [[f"{scaling} columns", *(outcome.table for outcome in outcomes)]]
        for method, title in TITLES.items():
            scores = [100 * outcome.scores[method] for outcome in outcomes]
            rows.append([title, *(f"{each.mean():.1f} ± {each.std(ddof=1):.1f}" for each in scores)])
        say()
        say_table(rows)
    say()
    say("The last row is the published protocol. It picks t and λ on the rows that it then scores.")
