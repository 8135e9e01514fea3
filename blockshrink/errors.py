"""The two ways in which a request can fail. Messages give the cause, then the remedy."""


class SettingsError(ValueError):
    """The options make no sense, whatever the data."""


class DataError(ValueError):
    """This signal or file cannot be read, denoised or written as asked."""


def require(holds: bool, fault: str) -> None:
    """Refuse the options, with `fault` as the message, unless the condition `holds`."""
    if not holds:
        raise SettingsError(fault)
