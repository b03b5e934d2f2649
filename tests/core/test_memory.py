import numpy as np
import pytest

from geomml._core.runtime import control_groups, memory
from geomml.pairs import PairGMML

FILES = {1: ("memory.limit_in_bytes", "total_rss", 2**63 - 4096), 2: ("memory.max", "anon", "max")}


@pytest.mark.parametrize(("version", "line", "top"), [(1, "4:cpu,memory:/a/b", "memory"), (2, "0::/a/b", "")])
@pytest.mark.parametrize("limited", ["", "a", "a/b"])
def test_the_limit_of_any_enclosing_group_is_seen(tmp_path, monkeypatch, version, line, top, limited):
    limit_file, counter, unlimited = FILES[version]
    for group in ("", "a", "a/b"):
        (folder := tmp_path / top / group).mkdir(exist_ok=True)
        (folder / limit_file).write_text(f"{5000 if group == limited else unlimited}\n")
        (folder / "memory.stat").write_text(f"cache 77\n{counter} 1000\n")
    (tmp_path / "cgroup").write_text(f"9:pids:/elsewhere\n{line}\n")
    monkeypatch.setattr(control_groups, "GROUPS", tmp_path / "cgroup")
    monkeypatch.setattr(control_groups, "MOUNT", tmp_path)
    assert memory.available_bytes() == 4000


def test_pairs_are_refused_before_memory_runs_out(monkeypatch):
    monkeypatch.setattr(memory, "available_bytes", lambda: 1 << 20)
    with pytest.raises(ValueError, match="700 by 700 matrices needs"):
        PairGMML().fit(np.random.default_rng(0).normal(size=(400, 2, 700)), np.arange(400) % 2)
