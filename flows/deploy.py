"""Deploy refresh, rescore and withdraw from Python: python flows/deploy.py cohort.toml

This process then runs them until it is stopped. With --pool, a work pool's workers run them
instead, as with prefect.yaml. Both need a running Prefect server.
"""

import argparse

# This comes before Prefect, whose telemetry it turns off.
from liverfat import flows, storage

# isort: split
import prefect
from prefect.types.entrypoint import EntrypointType

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cohort", type=storage.absolute, help="the path or URI of a cohort file")
    parser.add_argument("--cron", default="0 3 * * 1", help="when to refresh, in UTC")
    parser.add_argument("--pool", help="a work pool whose workers have liverfat installed")
    options = parser.parse_args()

    # The flows come from the installed package, so there is no code to fetch or image to build.
    shared = {
        "parameters": {"cohort": options.cohort},
        "entrypoint_type": EntrypointType.MODULE_PATH,
    }
    deployments = [
        flows.refresh.to_deployment("refresh", cron=options.cron, concurrency_limit=1, **shared),
        flows.rescore.to_deployment("rescore", **shared),
        flows.withdraw.to_deployment("withdraw", **shared),
    ]
    if options.pool:
        prefect.deploy(*deployments, work_pool_name=options.pool, build=False, push=False)
    else:
        prefect.serve(*deployments)
