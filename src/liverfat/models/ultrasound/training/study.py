"""Who trains the ultrasound models, and who is held out to test them."""

import numpy as np

from liverfat.core.errors import InputError
from liverfat.core.partition import Mask, Partition
from liverfat.core.variables import VARIABLES
from liverfat.indices.measures import Measures
from liverfat.models.ultrasound.evaluation.assess import FEWEST_JUDGED, PAIRED, gather_pairs
from liverfat.models.ultrasound.options import QusOptions
from liverfat.models.ultrasound.training.screening import CANDIDATES
from liverfat.sources.cohort import Cohort

# Cross-validation fits five coefficients on two thirds of these people.
FEWEST_TRAINING = 20
_TEST = ("1", "yes", "y", "x", "test", "testing", "test set", "validation", "prospective")
_TRAINING = ("0", "no", "n", "train", "training", "training set", "retrospective")


def read_pairs(cohort: Cohort, options: QusOptions) -> Measures:
    if absent := [name for name in PAIRED if name not in cohort.variables]:
        raise InputError(
            f"Training on ultrasound needs {' and '.join(absent)}. Name the columns attenuation "
            "(or TAI), backscatter (or TSI) and pdff_percent, or map them under [columns]."
        )
    return gather_pairs(cohort, [*CANDIDATES, *filter(None, [options.test_column])])


def _spelled(value: bool | float | str | None) -> str:
    """One spelling for what a spreadsheet may hold as text, a number or a tick."""
    text = "" if value is None else str(value).strip().casefold().removesuffix(".0")
    return {"true": "1", "false": "0", "nan": ""}.get(text, text)


def _held_out(people: Partition, column: str, test_value: bool | float | str | None) -> Mask:
    if column in people.texts:
        cells = people.texts[column].to_pylist()
    elif column in people.values:
        cells = people.values[column].tolist()
        if column in VARIABLES and (levels := VARIABLES[column].levels):
            cells = [None if np.isnan(code) else levels[int(code)] for code in cells]
    else:
        raise InputError(f"The cohort has no column `{column}`. Check `test_column`.")
    labels = np.array([_spelled(cell) for cell in cells], str)
    if test_value is not None:
        return np.asarray(labels == _spelled(test_value))
    test, training = np.isin(labels, _TEST), np.isin(labels, _TRAINING)
    # A blank means training only where nothing else does.
    if not (test | (training if training.any() else labels == "")).all():
        raise InputError(
            f"`{column}` does not say for everyone whether they are in the test set. Fill it with "
            "1/0, yes/no or test/train, or set `test_value` to the value that marks the test set."
        )
    return test


def training_and_test(people: Measures, options: QusOptions) -> tuple[Measures, Measures | None]:
    """The training set, and the test set if a column names one."""
    training, test = people, None
    if options.test_column and len(people):
        held = _held_out(people.people, options.test_column, options.test_value)
        training, test = Measures(people.people.take(~held)), Measures(people.people.take(held))
    if len(training) < FEWEST_TRAINING:
        raise InputError(
            f"Training on ultrasound needs {FEWEST_TRAINING} adults with attenuation, backscatter "
            "and PDFF, outside any test set, and there are fewer. Check the columns with "
            "`liverfat inspect`, and any [where] or `test_column`."
        )
    if test is not None and len(test) < FEWEST_JUDGED:
        raise InputError(
            f"`{options.test_column}` puts fewer than {FEWEST_JUDGED} people with ultrasound and "
            "PDFF in the test set. Check `test_value`, or drop `test_column` to cross-validate."
        )
    if constant := [name for name in PAIRED if np.ptp(training[name]) == 0]:
        raise InputError(f"Everyone in the training set has the same {constant[0]}. Check it.")
    return training, test
