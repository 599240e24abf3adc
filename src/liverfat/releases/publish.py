"""Finishing a release's folder: its summaries, its report, and last its manifest."""

from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor

from msgspec.structs import replace

from liverfat import records, storage
from liverfat.disclosure import Disclosure
from liverfat.errors import InputError
from liverfat.findings import Findings
from liverfat.releases.drafts import Folder
from liverfat.releases.log import Release
from liverfat.releases.manifest import Manifest, checksum
from liverfat.releases.parts import Done, placed
from liverfat.report import export
from liverfat.sources.tally import Tally
from liverfat.summaries.state import State
from liverfat.summaries.tables import summarise


def state_of(done: list[Done]) -> State:
    return sum((State.from_bytes(each.state) for each in done), State())


def _flow(done: list[Done]) -> dict[str, int]:
    return sum((each.tally for each in done), Tally()).flow


def counts_of(done: list[Done]) -> dict[str, int]:
    counts = dict.fromkeys(("read", "withdrawn", "outside"), 0)
    for step_and_sex, people in _flow(done).items():
        counts[step_and_sex.partition(":")[0]] += people
    return counts | {
        "participants": sum(each.part.participants for each in done),
        "scored": sum(each.part.scored for each in done),
    }


def _further_url(folder: Folder) -> str:
    return f"{folder.private}/findings.json"


def further_findings(folder: Folder) -> Findings:
    """What a release's report shows besides its summaries: changes, and models' accuracy."""
    return export.from_json(storage.read_bytes(_further_url(folder)))


def _provenance(manifest: Manifest) -> dict[str, str]:
    def listed(settings: Mapping[str, object]) -> str:
        return "; ".join(f"{name} = {value}" for name, value in settings.items())

    lines = {
        "Release": manifest.release,
        "Created": manifest.created,
        "Withdrawals applied": ", ".join(manifest.withdrawals_applied[-1:]),
        "Input files": str(len(manifest.inputs)),
        "Profile": manifest.profile,
        "Visits": listed(manifest.visits),
        "Sub-cohort": listed(manifest.settings["where"]),
        **{f"Model {each.kind}": f"SHA-256 {each.sha256}" for each in manifest.method.models},
    }
    return {name: text for name, text in lines.items() if text}


def write_report(
    folder: Folder, manifest: Manifest, done: list[Done], state: State, further: Findings
) -> Findings:
    """Write the report and its tables, and give the part that describes the scores."""
    control = Disclosure(**manifest.settings["disclosure"])
    summaries = summarise(state, _flow(done), control)
    storage.write_bytes(_further_url(folder), export.to_json(further))
    export.write(
        summaries + further,
        folder.url,
        title=f"Liver fat, release {manifest.release}",
        simulated=manifest.simulated,
        provenance=_provenance(manifest),
        tables_in="summaries",
    )
    return summaries


def seal(folder: Folder, manifest: Manifest, done: list[Done], *, side: bool) -> Release:
    """Check that every part is there and nothing else is, write the manifest, and flush."""
    parts = [each.part for each in done]
    slots = placed(folder, parts)
    expected = {url: sums for slot, part in slots for url, sums in slot.files(part).items()}
    sizes = {}
    for file in storage.find(folder.url) + storage.find(folder.private):
        if file.url.endswith(".tmp"):  # A worker died while writing it.
            storage.remove(file.url)
        else:
            sizes[file.url] = file.size
    if lost := [url for url, sums in expected.items() if sizes.get(url) != sums.size]:
        raise InputError(f"{lost[0]} did not arrive whole. Check that all workers share the store.")
    public = [url for url in sizes if url.startswith(f"{folder.url}/")]
    with ThreadPoolExecutor(8) as pool:  # Dozens of small files, each a round trip on S3.
        sums = pool.map(lambda url: expected.get(url) or checksum(url), public)
    files = dict(zip((url.removeprefix(f"{folder.url}/") for url in public), sums, strict=True))
    counts = manifest.counts | counts_of(done)
    sealed = replace(manifest, parts=parts, files=files, counts=counts)
    storage.write_bytes(f"{folder.url}/manifest.json", records.to_json(sealed))
    for url in (folder.url, folder.private):
        storage.flush(url)
    return Release(
        name=manifest.release,
        folder=folder.name,
        created=manifest.created,
        side=side,
        participants=counts["participants"],
        scored=counts["scored"],
        models=[model.name for model in manifest.method.models],
    )
