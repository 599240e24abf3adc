"""`train qus`: fit the ten models and both compounds, judge them, and keep one compound."""

import numpy as np

from liverfat.core.errors import InputError
from liverfat.indices.measures import Measures
from liverfat.models.kinds import Trained, provenance
from liverfat.models.ultrasound.compound import ThresholdGrid
from liverfat.models.ultrasound.evaluation.accuracy import EVERYONE
from liverfat.models.ultrasound.evaluation.assess import assess, fingerprint_of
from liverfat.models.ultrasound.evaluation.grades import grade_counts
from liverfat.models.ultrasound.evaluation.predictions import VENDOR, Predictions
from liverfat.models.ultrasound.family import THIRD_INPUTS, CrossValidation, Family, cross_validate
from liverfat.models.ultrasound.model import INPUTS, QusModel, training_ranges
from liverfat.models.ultrasound.options import QusOptions
from liverfat.models.ultrasound.training import evidence
from liverfat.models.ultrasound.training.screening import comparable, screening
from liverfat.models.ultrasound.training.study import FEWEST_TRAINING, read_pairs, training_and_test
from liverfat.reporting.disclosure import Disclosure
from liverfat.reporting.findings import Findings
from liverfat.sources.cohort import Cohort

CITATION = (
    "Zsély B et al. Construction of a compound model to enhance the accuracy of hepatic fat "
    "fraction estimation with quantitative ultrasound."
)
_CAPTIONS = {"r": "Correlation with MRI", "icc": "Agreement with MRI (ICC)", "rmse": "RMSE, points"}


def training_fingerprint(cohort: Cohort, options: QusOptions) -> str:
    with cohort.for_training() as study:
        return fingerprint_of(read_pairs(study, options))


def train(cohort: Cohort, options: QusOptions) -> Trained:
    control = Disclosure.of(cohort.settings)
    with cohort.for_training() as study:
        people = read_pairs(study, options)
        training, test = training_and_test(people, options)
        origin = provenance(study, len(training), fingerprint_of(people), "pdff")
    thirds = [name for name in comparable(training, control)[0] if name in THIRD_INPUTS]
    thirds = [name for name in thirds if np.isfinite(training[name]).sum() >= FEWEST_TRAINING]
    columns = {name: training[name] for name in (*INPUTS, *thirds)}
    family = Family.fit(columns, training["pdff"], options)
    if family.fitters[INPUTS].fit(INPUTS, exponential=False).failure:
        raise InputError("Backscatter follows exactly from attenuation. Check the two columns.")
    folds = cross_validate(columns, training["pdff"], options, cohort.run)

    findings = assess(_predictions(family, folds, training, test, options), control, "qus")
    accuracy = findings.tables[0].frame.set_index(["grades", "model"])
    headline = accuracy.loc[(EVERYONE, options.compound.upper()), list(_CAPTIONS)]
    sets = {"All": training} if test is None else {"Training": training, "Test": test}
    findings += grade_counts(sets, cohort.layout.stiffness_method, control, "qus")
    shown = evidence.distinct_models(family, folds, options, control)
    findings += Findings(
        [
            screening(training, control),
            evidence.models(family, shown, folds, options, control),
            evidence.coefficients(family, control),
            evidence.likelihood_ratios(family, shown, options, control),
            evidence.grid(family, options, control),
        ],
        _model_in_words(family, options),
        citations=[CITATION],
    )
    findings.methods[:0] = _methods(options, control.words(len(training)))
    origin.description = "Compound ultrasound model, for the scanner that it was fitted on."
    findings.key_figures = {_CAPTIONS[name]: f"{x:.2f}" for name, x in headline.dropna().items()}
    model = QusModel(
        provenance=origin,
        features=training_ranges(training),
        metrics={name: None if np.isnan(x) else float(x) for name, x in headline.items()},
        compound=options.compound,
        curve=family.compounds[options.compound],
    )
    return Trained(model, control.about(len(training), findings))


def _predictions(
    family: Family,
    folds: CrossValidation,
    training: Measures,
    test: Measures | None,
    options: QusOptions,
) -> Predictions:
    if test is None:
        people, scores, setting = training, folds.predictions, "in cross-validation"
    else:
        people, scores, setting = test, family.predict(test), "in the test set"
    failed = [name for name, fit in family.fits.items() if fit.failure]
    scores = {name: score for name, score in scores.items() if name not in failed}
    scores[VENDOR] = people["usff"]
    return Predictions(people["pdff"], scores, family.parts, options.compound.upper(), setting)


def _model_in_words(family: Family, options: QusOptions) -> list[str]:
    chosen = options.compound.upper()
    attenuation, backscatter = family.compounds[options.compound].thresholds.values()
    words = [
        f"{chosen} leaves the linear model where attenuation reaches {attenuation:g} dB/cm/MHz and "
        f"backscatter reaches {backscatter:g}. These thresholds are a device of the fit, not a "
        "biological switch, and the model holds only for the scanner that it was fitted on."
    ]
    grid = ThresholdGrid.of(family.fitters[INPUTS].columns, options)
    edges = attenuation in grid.attenuation[[0, -1]] or backscatter in grid.backscatter[[0, -1]]
    if edges and not options.fixed:
        words[0] += " One lies at the edge of the grid, so a wider grid may choose another."
    for name, fit in family.fits.items():
        if fit.failure:
            words.append(f"{name} could not be fitted: {fit.failure}.")
            if name in family.parts[chosen]:
                words[-1] += f" {chosen} uses the best simpler model in its place."
    return words


def _methods(options: QusOptions, people: str) -> list[str]:
    searched = "chosen from a grid by least squared error, afresh inside each fold"
    judged = "a separate test set" if options.test_column else "the out-of-fold predictions"
    return [
        "Linear and exponential models of MRI PDFF were fitted by least squares to the ultrasound "
        f"of {people} people, with {options.folds}-fold cross-validation stratified by grade and "
        f"repeated {options.repeats} times. The exponential form was b1 exp(b · x) + c. Compound "
        "models used the linear model of attenuation and backscatter, except where both reached "
        "thresholds: there CMT used the exponential of both and CAC that of attenuation. The "
        "thresholds were "
        f"{'fixed beforehand' if options.fixed else searched}. Accuracy was measured on {judged}."
    ]
