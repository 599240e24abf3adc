"""Checking a release's files against its manifest."""

from liverfat import storage
from liverfat.execution.tasks import Runner
from liverfat.releases import manifest, models
from liverfat.releases.drafts import Folder
from liverfat.releases.partitions import checksums, located


def problems(folder: Folder, run: Runner) -> list[str]:
    """A line for each file that is missing, altered or not meant to be there."""
    there = {file.url for url in (folder.url, folder.private) for file in storage.find(url)}
    if (index := f"{folder.url}/manifest.json") not in there:
        return [f"missing: {index}"]
    listed = manifest.read(folder)
    files = {f"{folder.url}/{name}": sums for name, sums in listed.files.items()}
    files |= checksums(located(folder, listed.partitions))
    wanted = {url: sums.sha256 for url, sums in files.items()}
    wanted |= {models.model_url(folder.store, each): each.sha256 for each in listed.method.models}
    present = [url for url in wanted if url in there or storage.exists(url)]
    found = dict(zip(present, run(manifest.checksum, present, "Verifying"), strict=True))
    extra = sorted(url for url in there - {index, *wanted} if url.startswith(f"{folder.url}/"))
    return [
        *(f"missing: {url}" for url in wanted if url not in found),
        *(f"altered: {url}" for url, sums in found.items() if sums.sha256 != wanted[url]),
        *(f"unexpected: {url}" for url in extra),
    ]
