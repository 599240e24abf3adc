"""Simulated studies for the ultrasound tests. reference.R wrote study.csv."""

from pathlib import Path

import numpy as np
import pandas as pd

STUDY = Path(__file__).with_name("study.csv")

SHAPES = {
    "linear": lambda ac, bsc: 18 + 48 * (ac - 0.84) + 0.15 * (bsc - 100),
    "convex": lambda ac, bsc: 2 + 10 * np.exp(4 * (ac - 0.84) + 0.01 * (bsc - 100)),
    "concave": lambda ac, bsc: 35 - 15 * np.exp(-2.5 * (ac - 0.84)),
    "unrelated": lambda ac, bsc: np.full(len(ac), 14.0),
}


def study():
    return pd.read_csv(STUDY)


def draw(seed, people=60, shape="linear", noise=7.0):
    """Readings with the means and SDs of the paper's Table 1, and fat of a known shape."""
    random = np.random.default_rng(seed)
    shared, own, build, depth, error = random.standard_normal((5, people))
    ac, bsc = (0.84 + 0.14 * shared).round(2), (100.7 + 5 * shared + 7.6 * own).round(1)
    columns = {
        "attenuation": ac,
        "backscatter": bsc,
        "bmi": 30 + 4 * build,
        "skin_to_liver": 2.2 + 0.4 * depth,
    }
    return columns, SHAPES[shape](ac, bsc) + noise * error


def frame(seed, people=117, shape="linear", noise=7.0):
    columns, fat = draw(seed, people, shape, noise)
    table = pd.DataFrame(columns).rename(columns={"skin_to_liver": "skin_to_liver_cm"})
    return table.assign(participant_id=np.arange(people), pdff_percent=fat.clip(0.5, 100))
