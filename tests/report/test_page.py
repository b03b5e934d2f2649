import html
import json
import os
import re
import shutil
import subprocess
from pathlib import Path

import pandas as pd
import pytest
from matplotlib.figure import Figure

import geomml
from tests.support import blobs, plant_table, run

MARKUP = ["<script>alert(1)</script>", "$a$ & $\\frac$", "_</svg><img src=x>"]


def hostile_table():
    frame = plant_table().replace(dict(zip(["fern", "moss", "reed"], MARKUP, strict=True)))
    return frame.rename(columns={"height": MARKUP[0], "width": MARKUP[1], "leaves": "葉" * 90})


def numbers(n, d, c):
    X, y = blobs(n, d, c)
    return (
        pd.DataFrame(X.round(3)).add_prefix("measurement_number_").assign(kind=[f"class number {code}" for code in y])
    )


TABLES = {
    "markup": hostile_table,
    "100 classes": lambda: numbers(700, 4, 100),
    "1,000 columns": lambda: numbers(60, 1000, 2),
    "regression": lambda: numbers(90, 3, 2).assign(kind=lambda frame: frame.iloc[:, 0] * 1234.5),
    "six rows": lambda: numbers(6, 1, 2),
}
# Runs in a frame of the given width, since a headless window cannot be as narrow as a phone.
MEASURE = """<iframe id="f" style="border:0;height:900px" srcdoc="{page}"></iframe><script>
onload = () => {{ document.body.textContent = JSON.stringify([360, 1280].map(width => {{
  f.style.width = width + "px";
  const page = f.contentDocument, all = selector => [...page.querySelectorAll(selector)];
  const boxes = all("svg text").filter(text => text.textContent.trim()).map(text => text.getBoundingClientRect());
  return {{
    overflow: Math.max(...all("html, .scroll").map(box => box.scrollWidth - box.clientWidth)),
    cut_off: boxes.filter(box => box.left < 0 || box.right > width).length,
    smallest_text: Math.min(...boxes.map(box => Math.max(box.height, box.width))),
    foreign: all("script, img, link, iframe").length,
    figures: all("svg, .absent").length,
  }};
}})); }};
</script>"""


def in_chromium(page, folder):
    browser = shutil.which("chromium") or shutil.which("chromium-browser") or pytest.skip("Chromium is not installed")
    (folder / "frame.html").write_text(
        MEASURE.format(page=html.escape(page.replace("<details", "<details open"))), "utf-8-sig"
    )
    flags = "headless disable-gpu disable-quic no-first-run disable-background-networking disable-component-update"
    flags += " disable-sync hide-scrollbars dump-dom" + " no-sandbox" * (hasattr(os, "geteuid") and os.geteuid() == 0)
    words = [browser, *(f"--{flag}" for flag in flags.split()), f"--user-data-dir={folder / 'profile'}"]
    result = subprocess.run([*words, (folder / "frame.html").as_uri()], capture_output=True, text=True, timeout=120)
    if "No usable sandbox" in result.stderr:
        pytest.skip("Chromium's sandbox cannot start for this user")
    return json.loads(re.search(r"<body>(\[.*\])", result.stdout)[1])


@pytest.mark.parametrize("name", TABLES)
@pytest.mark.slow
def test_the_page_is_whole_and_fits_a_phone_and_a_laptop(name, folder):
    TABLES[name]().to_csv("t.csv", index=False)
    result = run(
        "compare t.csv --label kind --methods euclidean,gmml --folds 2 --report r.html --json"
        + " --no-baselines" * (name[0] == "1")
    )
    page = Path("r.html").read_text("utf-8")
    assert html.unescape(re.search(r'class="verdict">(.*?)<', page)[1]) == json.loads(result.stdout)["verdict"]
    assert not re.search(r'<[^>]*(href|src)="(?!#)|url\((?!#)', page)
    if name == "markup":
        assert all(html.escape(text) in page and text not in page for text in MARKUP)
    for view in in_chromium(page, folder):
        assert view.pop("smallest_text") > 7
        assert view == {"overflow": 0, "cut_off": 0, "foreign": 0, "figures": 7 if name == "regression" else 9}


def test_the_lines_on_the_page_repeat_the_result(plants, capsys):
    plants.to_csv("my plants.csv", index=False, sep=";", na_rep="gone")
    flags = "--label kind --missing gone --ignore leaves --methods gmml -k 5 --seed 3 --scoring f1 --no-baselines"
    first = run(f"compare 'my plants.csv' {flags} --report r.html --json")
    command, python = map(html.unescape, re.findall(r"(?s)<code>(.*?)</code>", Path("r.html").read_text("utf-8")))
    accuracy = json.loads(first.stdout)["methods"][0]["accuracy"]
    assert json.loads(run(command.removeprefix("geomml ") + " --json").stdout)["methods"][0]["accuracy"] == accuracy
    exec(python, {})
    assert json.loads(first.stdout)["verdict"] in capsys.readouterr().out


def test_figures_draw_on_the_given_axes_what_was_measured(wine):
    comparison = geomml.compare(*wine, ["euclidean", "gmml"], folds=2)
    axes = {name: Figure().subplots() for name in geomml.plot.__all__}
    assert all(getattr(geomml.plot, name)(comparison, ax=ax) is ax and ax.has_data() for name, ax in axes.items())
    assert sum(int(text.get_text()) for text in axes["confusion"].texts) == 178
    drawn = [bar.lines[0].get_xdata()[0] for bar in axes["accuracy"].containers]
    assert drawn == [result.accuracy for result in comparison.methods]
