"""A small run on a new machine compiles nothing, and gives what the compiled code gives."""

import os
import subprocess
import sys

import numpy as np
import pytest

from liverfat import simulate

REFRESH = """
import os, sys
from liverfat.core.settings import Settings
from liverfat.core import compiled
from liverfat.pipeline.refresh import refresh

if sys.argv[1] == "compiled":
    compiled.INTERPRETED_STEPS = -1
store = os.path.abspath(sys.argv[1])
refresh(Settings(inputs=[sys.argv[2]], store=store, models=["nhanes-cap"]))
assert sys.argv[1] == "compiled" or "numba" not in sys.modules
"""


def untidy_people(rows):
    """With text IDs, minors, and cells that are blank, impossible, censored or not numbers."""
    random, table = np.random.default_rng(0), simulate.people(rows).to_pandas()
    table["participant_id"] = [f"P{number}" for number in random.permutation(rows)]
    table.loc[::9, "age_years"] = 15
    for name in table.select_dtypes(float):
        odd = random.choice(["", "-5", "1e9", "<2", "pending"], rows)
        table[name] = np.where(random.random(rows) < 0.05, odd, table[name].astype(str).fillna(""))
    return table.to_csv(index=False)


def test_python_and_machine_code_publish_the_same_bytes(bench, tmp_path):
    people = tmp_path / bench.write("people.csv", untidy_people(700))
    cache, stored = tmp_path / "cache", {}
    for way, environment in ("plain", {"NUMBA_CACHE_DIR": str(cache)}), ("compiled", {}):
        command = [sys.executable, "-c", REFRESH, way, people]
        subprocess.run(command, env=os.environ | environment, check=True)
        files = sorted((tmp_path / way).rglob("part-00000.*"))
        stored[way] = [each.read_bytes() for each in files]
    assert not list(cache.rglob("*.nbc"))
    assert len(stored["plain"]) == 2  # The scores, and the rows behind the summaries.
    assert stored["plain"] == stored["compiled"]


DOUBLING = """
import numpy as np
from liverfat.core.compiled import compiled

@compiled()
def double(values):
    for row in range(len(values)):
        values[row] *= 2

values = np.arange(3)
double(values)
assert values.tolist() == [0, 2, 4]
"""


@pytest.mark.slow
def test_a_cache_that_was_cut_short_is_rebuilt(tmp_path):
    (tmp_path / "doubling.py").write_text(DOUBLING)

    def run():
        environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "cache")}
        subprocess.run([sys.executable, tmp_path / "doubling.py"], env=environment, check=True)

    run()
    for suffix, share in (("nbc", 0.5), ("nbi", 0.5), ("nbc", 0), ("nbi", 0)):
        (file,) = (tmp_path / "cache").rglob(f"*.{suffix}")
        kept = int(share * file.stat().st_size)
        os.truncate(file, kept)
        run()
        assert file.stat().st_size > 1.5 * kept
