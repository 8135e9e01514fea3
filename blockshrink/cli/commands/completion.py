"""What a shell offers when Tab is pressed after an option."""

from collections.abc import Callable, Iterable


def one_of(choices: Iterable[str]) -> Callable[[str], list[str]]:
    """Completes an option that takes one of the `choices`."""

    def complete(incomplete: str) -> list[str]:
        return [choice for choice in choices if choice.startswith(incomplete)]

    return complete


def some_of(choices: Iterable[str]) -> Callable[[str], list[str]]:
    """Completes the last item of an option that takes several of the `choices`, with commas."""

    def complete(incomplete: str) -> list[str]:
        *given, last = incomplete.split(",")
        offered = (choice for choice in one_of(choices)(last) if choice not in given)
        return [",".join([*given, choice]) for choice in offered]

    return complete


def signal_names(incomplete: str) -> list[str]:
    from blockshrink.study.signals import NAMES  # slow to import, so only when it is asked for

    return some_of(NAMES)(incomplete)


def noise_kinds(incomplete: str) -> list[str]:
    from blockshrink.study.signals import NOISES

    return one_of(NOISES)(incomplete)
