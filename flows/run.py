"""Run one refresh from Python: python flows/run.py cohort.toml"""

import argparse

from liverfat import flows, read_scores

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cohort", help="the path or s3:// URI of a cohort file")
    cohort = parser.parse_args().cohort

    with flows.server():  # Your Prefect server if you have one, or else a temporary one.
        outcome = flows.refresh(cohort)
    scores = read_scores(cohort, outcome.release)
    print(f"Release {outcome.release} has these columns: {', '.join(scores.columns)}")
