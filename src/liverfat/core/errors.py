"""The error that users can mend."""


class InputError(ValueError):
    """The input or the settings are wrong.

    The message names the cause and the fix. It may name files, columns and counts, but never a
    participant ID or a cell's value. Raise it `from None` where the library's error may hold one.
    """
