"""The ultrasound fits, cross-validation and grid searches on 117 people, against R.

Both sides are timed once loaded and warm, on the same simulated rows and folds.
"""

import shutil
import subprocess
import sys
import tempfile
import timeit
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks import harness
from liverfat import simulate
from liverfat.models.ultrasound.curves import log_likelihood
from liverfat.models.ultrasound.family import CrossValidation, Family, cross_validate
from liverfat.models.ultrasound.options import QusOptions
from liverfat.sources.cohort import table_cohort

PEOPLE = 117
PREDICTORS = ("attenuation", "backscatter", "bmi", "skin_to_liver")


def main() -> None:
    runs = 3 * harness.options(__doc__, [PEOPLE]).parse_args().repeats
    if not shutil.which("Rscript"):
        print("Skipped: Rscript is not on PATH.")
        return
    names = (*PREDICTORS, "pdff")
    people = table_cohort(simulate.people(100_000, harness.SEED)).gather(names, having=names)
    columns = {name: people.values[name][:PEOPLE] for name in PREDICTORS}
    fat, options = people.values["pdff"][:PEOPLE], QusOptions()

    def work() -> tuple[Family, CrossValidation]:
        family = Family.fit(columns, fat, options)
        family.predict(columns)
        return family, cross_validate(columns, fat, options)

    family, validated = work()
    ours = np.median(timeit.repeat(work, number=1, repeat=runs))
    folds = {f"fold{repeat}": dealt for repeat, dealt in enumerate(validated.folds)}
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "study.csv")
        pd.DataFrame(columns | folds | {"pdff": fat}).to_csv(path, index=False)
        command = ["Rscript", harness.ROOT / "benchmarks/peers/qus.R", path, str(runs)]
        theirs, *likelihoods = map(float, subprocess.check_output(command).split())

    gains = np.array([log_likelihood(fit.rss, fit.rows) for fit in family.fits.values()])
    gains -= likelihoods
    if gains.min() < -1e-4:
        sys.exit("R found a better fit, so the timings do not compare.")
    harness.print_table(
        "Ultrasound: ten models, 5 × 3 folds and both grid searches",
        ["Rows", "liverfat (s)", "R's lm and nls (s)", "Times faster", "Fits equal to R's"],
        [[len(fat), ours, theirs, theirs / ours, f"{np.sum(gains < 1e-4)} of 10, none worse"]],
    )


if __name__ == "__main__":
    main()
