"""Refusing two releases of a study that hold the same people under different IDs."""

from fnmatch import fnmatch
from posixpath import basename

from liverfat.core.errors import InputError
from liverfat.sources.mapping import glimpse
from liverfat.sources.mapping.cells import CodeList
from liverfat.sources.mapping.matching import Match
from liverfat.sources.mapping.profile import StudyRelease


def _is_present(release: StudyRelease, match: Match) -> bool:
    wanted = CodeList.of(release.codes)
    for source, header in zip(match.sources, match.headers, strict=True):
        # What a file holds outweighs what it is called.
        if columns := header.find(release.column):
            if any(cell in wanted for cell in glimpse.distinct_cells(source, columns[0].position)):
                return True
        elif fnmatch(basename(source.file.url).upper(), release.files.upper()):
            return True
    return False


def refuse_overlaps(match: Match) -> None:
    for releases in match.profile.overlaps:
        if all(_is_present(release, match) for release in releases):
            names = " and ".join(f"{release.name} ({release.files})" for release in releases)
            raise InputError(
                f"The inputs hold both {names}. These have the same people under different IDs, "
                "who would be counted twice. Leave one of them out."
            )
