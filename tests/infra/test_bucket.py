"""The example policy against the requests that liverfat really makes."""

import json
from fnmatch import fnmatchcase

import pytest
from aiobotocore.client import AioBaseClient
from s3 import bucket, client, new_bucket, s3_endpoint  # noqa: F401

from liverfat import simulate, storage
from liverfat.core.settings import Settings
from liverfat.pipeline.refresh import refresh, rescore
from liverfat.pipeline.withdraw import withdraw
from liverfat.releases.history import rollback

# The permission that S3 asks for, where it is not named after the request.
PERMISSIONS = {
    "HeadObject": "GetObject",
    "HeadBucket": "ListBucket",
    "ListObjectsV2": "ListBucket",
    "ListObjectVersions": "ListBucketVersions",
    "ListMultipartUploads": "ListBucketMultipartUploads",
    "CopyObject": "PutObject",
    "CreateMultipartUpload": "PutObject",
    "UploadPart": "PutObject",
    "CompleteMultipartUpload": "PutObject",
}


def needs(operation, parameters):
    """The (permission, key) pairs of one request. The bucket's own key is empty."""
    if operation == "DeleteObjects":
        objects = parameters["Delete"]["Objects"]
        return {("DeleteObject" + "Version" * ("VersionId" in o), o["Key"]) for o in objects}
    return {(PERMISSIONS.get(operation, operation), parameters.get("Key", ""))}


def grants(infra, role):
    policy = json.loads((infra / "s3" / "bucket-policy.json").read_text())
    return {
        (action.removeprefix("s3:"), resource.partition("/")[2])
        for statement in policy["Statement"]
        if statement["Effect"] == "Allow" and statement["Principal"]["AWS"].endswith(role)
        for action in statement["Action"]
        for resource in statement["Resource"]
    }


def covers(grant, need):
    return grant[0] == need[0] and fnmatchcase(need[1], grant[1])


@pytest.mark.slow
@pytest.mark.usefixtures("bucket")
def test_the_policy_grants_what_runs_need_and_no_more(infra, monkeypatch):
    root = new_bucket(versioned=True)
    simulate.write(f"{root}/inputs/export", 300)
    leaver = simulate.people(1)["participant_id"][0]
    storage.write_bytes(f"{root}/inputs/withdrawn.csv", f"{leaver}\n".encode())
    client().create_multipart_upload(Bucket=root[5:], Key="store/work/000001-00000000/killed")
    asked, send = set(), AioBaseClient._make_api_call

    def spy(self, operation, parameters):
        asked.update(needs(operation, parameters))
        return send(self, operation, parameters)

    monkeypatch.setattr(AioBaseClient, "_make_api_call", spy)
    settings = Settings(inputs=[f"{root}/inputs/export"], store=f"{root}/store")
    refresh(settings)
    refresh(settings, rebuild=True)
    rescore(settings, "side")
    rollback(settings.store, "r1")
    settings.withdrawals = [f"{root}/inputs/withdrawn.csv"]
    withdraw(settings)

    granted = grants(infra, "liverfat-runs")
    assert not {need for need in asked if not any(covers(grant, need) for grant in granted)}
    assert not {grant for grant in granted if not any(covers(grant, need) for need in asked)}
    keys = [file.url.removeprefix(f"{root}/") for file in storage.find(root)]
    readers = grants(infra, "liverfat-readers")
    seen = {key for key in keys if any(covers(grant, ("GetObject", key)) for grant in readers)}
    signposts = {key for key in seen if key.startswith("store/signposts/")}
    assert {key.split("/")[3] for key in seen - signposts} == {"summaries", "report.html"}
    current = json.loads(storage.read_bytes(f"{root}/{max(signposts)}"))
    assert current["release"] == "r1"
    assert {f"store/{path}" for path in (current["report"], *current["summaries"])} <= seen


def test_readers_may_list_the_signposts_alone(infra):
    """Listing the releases would give the sizes of files, and the names of unpublished ones."""
    policy = json.loads((infra / "s3" / "bucket-policy.json").read_text())
    (listing,) = [
        statement
        for statement in policy["Statement"]
        if "readers" in str(statement["Principal"]) and "List" in str(statement["Action"])
    ]
    assert listing["Condition"] == {"StringLike": {"s3:prefix": "store/signposts/*"}}


def test_a_server_takes_the_lifecycle_rules_and_none_expires_a_live_object(infra, bucket):  # noqa: F811
    rules = json.loads((infra / "s3" / "lifecycle.json").read_text())
    client().put_bucket_lifecycle_configuration(Bucket=bucket[5:], LifecycleConfiguration=rules)
    kept = client().get_bucket_lifecycle_configuration(Bucket=bucket[5:])["Rules"]
    assert [rule["ID"] for rule in kept] == [rule["ID"] for rule in rules["Rules"]]
    assert not any({"Days", "Date"} & set(rule.get("Expiration", ())) for rule in rules["Rules"])
