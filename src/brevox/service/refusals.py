"""Every way in which the service says no."""

import math
import traceback
from typing import Literal, TypeAlias

Cause: TypeAlias = Literal[
    "bad_request",
    "no_token",
    "foreign_host",
    "foreign_origin",
    "no_route",
    "unknown_speaker",
    "wrong_method",
    "too_slow",
    "speaker_exists",
    "contradicting_recording",
    "upload_too_large",
    "audio_too_long",
    "bad_input",
    "unreadable_audio",
    "too_little_speech",
    "too_many_attempts",
    "internal_error",
    "overloaded",
    "worker_lost",
    "store_busy",
    "store_failed",
    "store_full",
]

STATUSES: dict[Cause, int] = {
    "bad_request": 400,
    "no_token": 401,
    "foreign_host": 403,
    "foreign_origin": 403,
    "no_route": 404,
    "unknown_speaker": 404,
    "wrong_method": 405,
    "too_slow": 408,
    "speaker_exists": 409,
    "contradicting_recording": 409,
    "upload_too_large": 413,
    "audio_too_long": 413,
    "bad_input": 422,
    "unreadable_audio": 422,
    "too_little_speech": 422,
    "too_many_attempts": 429,
    "internal_error": 500,
    "overloaded": 503,
    "worker_lost": 503,
    "store_busy": 503,
    "store_failed": 503,
    "store_full": 507,
}


class Refusal(Exception):
    def __init__(self, cause: Cause, detail: str, retry_seconds: float | None = None) -> None:
        super().__init__(cause, detail, retry_seconds)
        self.cause, self.detail, self.retry_seconds = cause, detail, retry_seconds

    @property
    def status(self) -> int:
        return STATUSES[self.cause]

    def headers(self) -> dict[str, str]:
        if self.cause == "no_token":
            return {"WWW-Authenticate": "Bearer"}
        return {"Retry-After": str(math.ceil(self.retry_seconds))} if self.retry_seconds else {}

    def as_dict(self) -> dict[str, str]:
        return {"error": self.cause, "detail": self.detail}


def internal_error() -> Refusal:
    return Refusal("internal_error", "brevox has a fault; its log says where, please report it")


def locate(error: BaseException) -> str:
    """The traceback without the message, which may quote a name, samples or an embedding."""
    return f"{type(error).__name__} in\n{''.join(traceback.format_tb(error.__traceback__))}"
