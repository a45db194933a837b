"""What all requests share."""

from starlette.requests import HTTPConnection

from brevox.service.attempts import Attempts
from brevox.service.metrics import Metrics
from brevox.service.pool import Pool
from brevox.service.settings import Settings
from brevox.service.uploads import Uploads


class State:
    def __init__(self, settings: Settings) -> None:
        self.settings, self.limits = settings, settings.limits
        self.metrics = metrics = Metrics()
        self.pool = pool = Pool(settings, metrics.restarts.inc)
        self.attempts = Attempts(self.limits.attempts, self.limits.attempt_seconds)
        self.uploads = Uploads(self.limits)
        self.streams = 0
        metrics.watch("brevox_workers", "Workers that are running.", lambda: len(pool.workers))
        metrics.watch("brevox_queue", "Jobs that wait for a worker.", lambda: len(pool.waiting))
        metrics.watch("brevox_streams", "Open WebSockets.", lambda: self.streams)
        metrics.watch("brevox_upload_bytes", "Held in memory.", lambda: self.uploads.held_bytes)


def state_of(connection: HTTPConnection) -> State:
    state: State = connection.app.state.brevox
    return state
