"""The HTTP routes. Each parses, hands one job to a worker, and answers."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict, replace
from importlib.metadata import version
from pathlib import PurePath
from typing import Annotated

from fastapi import APIRouter, File, Query, Request, UploadFile
from fastapi.responses import JSONResponse, Response
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest

from brevox.audio.headers import HEADERLESS, UNSTATED
from brevox.model.policy import Policy
from brevox.service import schemas
from brevox.service.attempts import Attempts
from brevox.service.fields import whole_form, whole_query
from brevox.service.jobs import Jobs
from brevox.service.recordings import Upload
from brevox.service.refusals import Cause, Refusal
from brevox.service.schemas import refused_for
from brevox.service.state import state_of
from brevox.store import Enrolled, Identification
from brevox.store.names import checked_name

VERSION = version("brevox")

_OF_JOBS: tuple[Cause, ...] = (
    "no_token",
    "bad_input",
    "overloaded",
    "worker_lost",
    "store_busy",
    "store_failed",
)
_OF_AUDIO: tuple[Cause, ...] = (
    *_OF_JOBS,
    "bad_request",
    "too_slow",
    "upload_too_large",
    "audio_too_long",
    "unreadable_audio",
    "too_little_speech",
    "too_many_attempts",
)

_Named = Annotated[schemas.Named, Query()]

router = APIRouter()


@router.post(
    "/v1/verify",
    summary="Say how strongly a recording sounds like a known speaker",
    dependencies=[whole_form("enrol")],
    response_model=schemas.Verdict,
    responses=refused_for(*_OF_AUDIO, "unknown_speaker"),
)
async def verify(request: Request, form: Annotated[schemas.VerifyForm, File()]) -> Response:
    """Send `test`, with either the files `enrol` or the name `speaker`.

    The answer is what `brevox verify --json` prints. For log-in, accept only the decision `same`.
    """
    state, policy = state_of(request), Policy(form.prior, form.max_error, form.max_false_accept)
    if bool(form.enrol) == bool(form.speaker):
        raise Refusal("bad_input", "send either the files `enrol` or the name `speaker`")
    if form.speaker and form.enrol_channel is not None:
        raise Refusal("bad_input", "`enrol_channel` goes with `enrol`; `channel` is for `test`")
    [test] = await _read("test", [form.test])
    if form.speaker:
        name = checked_name(form.speaker)
        with _attempt(state.attempts, name):
            claim = name, test, policy
            answer = await state.pool.run_batched(Jobs.verify_speakers, claim, form.channel)
    else:
        uploads = [*await _read("enrol", form.enrol), test]
        answer = await state.pool.run(
            Jobs.verify_files, uploads, policy, form.channel, form.enrol_channel
        )
    state.metrics.decisions.labels("verify", answer["decision"]).inc()
    return JSONResponse(answer)


@router.post(
    "/v1/identify",
    summary="Find who is speaking, if anybody enrolled is",
    dependencies=[whole_form()],
    response_model=Identification,
    responses=refused_for(*_OF_AUDIO),
)
async def identify(request: Request, form: Annotated[schemas.IdentifyForm, File()]) -> Response:
    """The answer is what `brevox identify --json` prints; `speaker` is null for nobody."""
    state = state_of(request)
    [audio] = await _read("audio", [form.audio])
    found = await state.pool.run(
        Jobs.identify, audio, form.prior, form.max_error, form.top, form.channel
    )
    found = _within_attempts(found, state.attempts)
    state.metrics.decisions.labels("identify", found.decision).inc()
    return JSONResponse(found.as_dict())


@router.post(
    "/v1/speakers",
    summary="Enrol a speaker",
    dependencies=[whole_form("audio")],
    status_code=201,
    response_model=Enrolled,
    responses=refused_for(
        *_OF_AUDIO, "unknown_speaker", "speaker_exists", "contradicting_recording", "store_full"
    ),
)
async def enrol(request: Request, form: Annotated[schemas.EnrolForm, File()]) -> Response:
    """The answer comes once the embeddings are on the disk. The audio is not kept."""
    state, name = state_of(request), checked_name(form.name)
    uploads = await _read("audio", form.audio)
    # Whether a recording contradicts the earlier ones tells as much as a verification.
    with _attempt(state.attempts, name if form.mode == "add" and not form.force else None):
        answer = await state.pool.run(
            Jobs.enrol, name, uploads, form.mode, form.force, form.channel
        )
    return JSONResponse(answer, 201)


@router.get(
    "/v1/speakers",
    summary="List the enrolled speakers",
    dependencies=[whole_query()],
    response_model=schemas.Speakers,
    responses=refused_for(*_OF_JOBS),
)
async def speakers(request: Request, query: Annotated[schemas.Listing, Query()]) -> Response:
    pool = state_of(request).pool
    if query.name:
        return JSONResponse(await pool.run(Jobs.look_up, query.name))
    return JSONResponse(await pool.run(Jobs.speakers, query.limit, query.offset))


@router.delete(
    "/v1/speakers",
    summary="Erase a speaker",
    dependencies=[whole_query()],
    status_code=204,
    responses=refused_for(*_OF_JOBS, "unknown_speaker", "store_full"),
)
async def remove(request: Request, query: _Named) -> None:
    state = state_of(request)
    await state.pool.run(Jobs.remove, query.name)
    state.attempts.clear(checked_name(query.name))


@router.delete(
    "/v1/attempts",
    summary="Clear a speaker's attempts",
    dependencies=[whole_query()],
    status_code=204,
    responses=refused_for("no_token", "bad_input"),
)
async def clear_attempts(request: Request, query: _Named) -> None:
    """Ends a lock-out. Call it once the person has proved who they are in another way."""
    state_of(request).attempts.clear(checked_name(query.name))


@router.get(
    "/v1/info",
    summary="Show the version, the model and the limits",
    response_model=schemas.Info,
    responses=refused_for(*_OF_JOBS),
)
async def info(request: Request) -> Response:
    state = state_of(request)
    store = await state.pool.run(Jobs.describe)
    return JSONResponse({"version": VERSION, **store, "limits": asdict(state.limits)})


@router.get(
    "/health",
    summary="Check that a worker is running",
    responses=refused_for("worker_lost"),
    openapi_extra={"security": []},
)
async def health(request: Request) -> schemas.Health:
    """Needs no token, and does not wait in the queue."""
    if not (workers := len(state_of(request).pool.workers)):
        raise Refusal("worker_lost", "no worker is running; the service's log says why", 1)
    return schemas.Health(status="ok", workers=workers)


@router.get(
    "/metrics",
    summary="Read the Prometheus metrics",
    response_class=Response,
    responses={200: {"content": {"text/plain": {}}}} | refused_for("no_token"),
)
async def metrics(request: Request) -> Response:
    content = generate_latest(state_of(request).metrics.registry)
    return Response(content, media_type=CONTENT_TYPE_LATEST)


async def _read(field: str, files: Sequence[UploadFile]) -> list[Upload]:
    uploads = []
    for number, file in enumerate(files, 1):
        label = f"{field} {number}" if files[1:] else field
        # The extension is all that tells the format of a switchboard's headerless files.
        suffix = PurePath(file.filename or "").suffix.lower()
        label += suffix if suffix in HEADERLESS | UNSTATED else ""
        uploads.append(Upload(label, await file.read()))
        await file.close()
    return uploads


@contextmanager
def _attempt(attempts: Attempts, name: str | None) -> Iterator[None]:
    attempt = attempts.spend(name) if name else None
    try:
        yield
    except Refusal as refusal:
        if attempt and refusal.cause not in _TELL_OF_THE_VOICE:
            attempts.refund(attempt)
        raise


# The store finds that it has no room only after the recording has passed its check.
_TELL_OF_THE_VOICE: tuple[Cause, ...] = ("contradicting_recording", "store_full")


def _within_attempts(found: Identification, attempts: Attempts) -> Identification:
    """An attempt on the first candidate, and on each other whom the evidence favours."""
    if not found.candidates:
        return found
    first, *others = found.candidates
    attempts.spend(first.name)
    shown, withheld = [first], 0.0
    for candidate in others:
        if attempts.is_locked(candidate.name):
            withheld += candidate.probability
            continue
        shown.append(candidate)
        if candidate.llr > 0:
            attempts.spend(candidate.name)
    return replace(found, candidates=shown, others_probability=found.others_probability + withheld)
