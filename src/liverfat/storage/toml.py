"""Reading a TOML file from any place."""

import tomllib

from liverfat import storage
from liverfat.core.errors import InputError


def read_toml(url: str) -> dict[str, object]:
    try:
        return tomllib.loads(storage.read_bytes(url).decode("utf-8-sig"))
    except FileNotFoundError:
        raise InputError(f"{url} does not exist. Check the path.") from None
    except (tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
        raise InputError(f"{url} is not valid UTF-8 TOML: {error}.") from None
