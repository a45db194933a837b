"""Refusals. Each message names the cause and, where there is one, the remedy."""


class BrevoxError(Exception):
    """Base of every error that a user can put right."""


class InputError(BrevoxError, ValueError):
    """A file, table, array or setting cannot be used as given."""


class UnreadableAudio(InputError):
    """The source holds no audio that can be decoded."""


class TooLittleSpeech(InputError):
    """The audio is silent, or holds less speech than the model needs."""


class NotFitted(BrevoxError):
    """A stage was used before `fit`."""
