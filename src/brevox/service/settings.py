"""What the operator chooses."""

import ipaddress
import re
from dataclasses import dataclass, field
from pathlib import Path

from brevox.core.errors import InputError
from brevox.core.parallel import worker_count

TOKEN_VARIABLE = "BREVOX_TOKEN"
MEGABYTE = 1_000_000
_TOKEN = re.compile(r"[!-~]{16,512}")
_HOST_NAME = re.compile(r"[\w.-]+", re.ASCII)


@dataclass(frozen=True)
class Limits:
    upload_bytes: int = 64 * MEGABYTE
    audio_seconds: float = 600.0
    """Decoded, over all the files of a request, or in one stream."""
    queue: int = 256
    """Requests that may wait for a worker."""
    streams: int = 64
    attempts: int = 20
    attempt_seconds: float = 600.0
    idle_seconds: float = 10.0
    """How long a client may keep the service waiting."""


@dataclass(frozen=True)
class Settings:
    host: str = "127.0.0.1"
    port: int = 8000
    token: str | None = field(default=None, repr=False)
    allowed_hosts: tuple[str, ...] = ()
    """Names under which clients reach the service, besides `host` and localhost."""
    tls_certificate: Path | None = None
    tls_key: Path | None = None
    store: Path | None = None
    model: str | None = None
    workers: int = field(default_factory=worker_count)
    limits: Limits = Limits()

    def __post_init__(self) -> None:
        for name in self.allowed_hosts:
            if not _HOST_NAME.fullmatch(name):
                raise InputError(f"{name!r} is not a host name; give one such as voice.example.org")
        if self.token is None:
            for name in (self.host, *self.allowed_hosts):
                if not is_loopback(name):
                    raise InputError(
                        f"other machines can reach {name!r}, so the service needs a token; "
                        f"set {TOKEN_VARIABLE} or pass --token-file"
                    )
        elif not _TOKEN.fullmatch(self.token):
            raise InputError(
                "the token must be 16 to 512 ASCII characters without spaces; make one with: "
                'python -c "import secrets; print(secrets.token_urlsafe())"'
            )
        if self.tls_key and not self.tls_certificate:
            raise InputError("--tls-key needs its certificate; add --tls-cert")


def as_address(host: str) -> ipaddress.IPv4Address | ipaddress.IPv6Address | None:
    try:
        return ipaddress.ip_address(host)
    except ValueError:
        return None


def is_loopback(host: str) -> bool:
    address = as_address(host)
    return address.is_loopback if address else host.lower() == "localhost"
