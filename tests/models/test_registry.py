"""A kind of model that the source has never heard of goes through every stage."""

from pathlib import Path
from typing import ClassVar

import numpy as np
import pandas as pd
from cohorts import people

import liverfat
from liverfat import config
from liverfat.core.settings import Record
from liverfat.indices.logic import Bands
from liverfat.models import registry
from liverfat.models.kinds import Definition, Kind, Trained, provenance
from liverfat.pipeline.refresh import refresh
from liverfat.reporting.findings import Findings
from liverfat.scoring.model import Feature, Model, Scores, fingerprint


def test_a_new_kind_needs_no_change_to_the_source(bench, no_report):
    class Tape(Model, kw_only=True, tag="tape"):
        title: ClassVar[str] = "Tape measure"
        score_name: ClassVar[str] = "tape_fat"
        estimates: ClassVar[str] = "estimates PDFF from the waist"
        slope: float

        def score(self, measures):
            return Scores({"tape_fat": self.slope * measures["waist"]})

    class TapeOptions(Record):
        shrink: float = 1

    class TapeTrainer:
        def training_fingerprint(self, cohort, options):
            return fingerprint(cohort.gather(["waist"], having=["pdff"]).values.values())

        def train(self, cohort, options):
            imaged = cohort.gather(["waist"], having=["pdff"]).values
            slope = float(options.shrink * imaged["pdff"].sum() / imaged["waist"].sum())
            rows = self.training_fingerprint(cohort, options)
            origin = provenance(cohort, len(imaged["pdff"]), rows, "pdff")
            model = Tape(features=[Feature(name="waist")], slope=slope, provenance=origin)
            return Trained(model, Findings(answer=["A tape was trained."]))

    tape = Kind(
        model=Tape,
        options=TapeOptions,
        trainer=TapeTrainer,
        judge=lambda cohort, model: Findings(answer=["The tape was judged."]),
        score_title="Fat by tape",
        unit="%",
        band="tape_band",
        band_title="tape band",
        bands=Bands(("lean", "fatty"), reach=(4.5,)),
        definitions=(Definition("Tape ≥ 4.5", "tape_band", ("fatty",)),),
        method="Fat was read from a tape.",
    )
    waists = [80.0] * 60 + [100.0] * 40
    table = people(100, waist_cm=waists, pdff_percent=[4.0] * 60 + [16.0] * 40)
    bench.write("a.parquet", table)
    bench.write("c.toml", 'inputs = ["a.parquet"]\nstore = "s"\n[train.tape]\nshrink = 0.5')
    assert "unknown setting `tape`" in bench.refusal("c.toml")
    registry.KINDS.append(tape)
    try:
        assert bench.run("train", "tape", "c.toml", "-o", "tape.json") == 0, bench.err
        # The mean PDFF is a tenth of the mean waist, and the option halves that.
        fat = bench.scores("a.parquet", "--model", "tape.json")["tape_fat"]
        np.testing.assert_allclose(fat, np.array(waists) / 20)

        findings = liverfat.evaluate("a.parquet", "tape.json")
        ranking = next(each.frame for each in findings.tables if each.name == "ranking")
        assert ranking.set_index("score").loc["Tape measure", "auroc"] == 1
        assert "The tape was judged." in findings.answer

        summaries = Path(refresh(config.load(["c.toml"])).path, "summaries")
        prevalence = pd.read_csv(summaries / "prevalence.csv", index_col="definition")
        assert prevalence.loc["Tape ≥ 4.5", "percent"] == 40

        bench.write("a.parquet", table.set_column(4, "waist_cm", [[100.0] * 30 + waists[30:]]))
        summaries = Path(refresh(config.load(["c.toml"])).path, "summaries")
        moves = pd.read_csv(summaries / "change_bands.csv").query("score == 'tape_fat'")
        assert moves[["from_band", "to_band", "participants"]].values.tolist() == [
            ["lean", "fatty", 30]
        ]
    finally:
        registry.KINDS.remove(tape)
