"""Moving a model to a new domain without labels."""

import msgspec

from brevox.adaptation.back_end import join_cohort, shift_back_end
from brevox.adaptation.data import Data, gather
from brevox.adaptation.domain import Domain, draw_sample
from brevox.adaptation.results import Adaptation
from brevox.adaptation.trust import NEGLIGIBLE_DRIFT, drift, move_familiarity, provisional
from brevox.backend import Backend
from brevox.backend.scored import ScoredTrials
from brevox.calibration import QualityAware
from brevox.calibration.corrected import Corrected, Origin
from brevox.core.arrays import Array
from brevox.core.embeddings import Embeddings
from brevox.core.errors import InputError
from brevox.model import Model
from brevox.training.copies import seeded

MIN_SESSIONS, MIN_VOICES = 8, 4
_DRIFT_ROWS, _DRIFT_TRIALS = 600, 20_000


def adapt(data: Data, model: Model, *, name: str | None = None) -> Adaptation:
    """A copy of `model` whose back end and familiarity suit `data`.

    A moved back end outdates the calibration, so until `calibrate` the LLRs are held within
    odds of 20 to 1, and no false-accept rate is promised.
    """
    if model.lacks_back_end:
        raise InputError(
            f"{model.name} has no back end to adapt; first run `{model.calibration_command}`"
        )
    calibrator = Corrected.of(model.recipe.calibrator)
    if calibrator.origin_:
        raise InputError(
            f"the model {model.name} is adapted already; adapt its original to all the data at once"
        )
    if isinstance(calibrator.base_, QualityAware):
        calibrator.base_ = calibrator.base_.without_standing_ or calibrator.base_
    examples, model = gather(data, model)
    sample = draw_sample(examples.embeddings)
    domain, old, support = Domain.of(sample), model.recipe.backend, model.support
    _check_enough(domain)
    # Drift is measured first, since segments that meet themselves in the cohort always drift.
    new, change = shift_back_end(old, domain), None
    if support:
        seen = support.measure(domain.embeddings)
        llrs = (_some_llrs(calibrator, backend, seen) for backend in (old, new))
        change = drift(*map(support.bounds.apply, llrs))
        familiarity = move_familiarity(support.familiarity, seen, domain.voices)
        support = msgspec.structs.replace(support, familiarity=familiarity)
    recipe, moved = model.recipe, change is None or change > NEGLIGIBLE_DRIFT
    if moved:
        calibrator.origin_ = Origin(backend=old, sample=sample)
        recipe = msgspec.structs.replace(
            recipe,
            backend=join_cohort(new, domain, domain.voices),
            calibrator=calibrator,
        )
        if support:
            support.bounds, support.validation = provisional(support.bounds), support.validation[:0]
    adapted = msgspec.structs.replace(
        model, name=name or model.name, recipe=recipe, support=support
    )
    return Adaptation(adapted, domain.sessions, domain.voices, change, moved)


def _check_enough(domain: Domain) -> None:
    if domain.sessions < MIN_SESSIONS:
        raise InputError(
            f"adapting needs at least {MIN_SESSIONS} recordings, and found {domain.sessions}; "
            "add some, from as many speakers as you can"
        )
    if domain.voices < MIN_VOICES:
        raise InputError(
            f"the {domain.sessions} recordings hold too few different voices to tell the channel "
            "from the speakers; add recordings of other people"
        )


def _some_llrs(calibrator: Corrected, backend: Backend, embeddings: Embeddings) -> Array:
    """Of random pairs of sessions, the same for any back end."""
    rng = seeded("drift")
    few = embeddings[rng.permutation(len(embeddings))[:_DRIFT_ROWS]]
    assert few.sessions is not None
    pairs = rng.integers(len(few), size=(2, _DRIFT_TRIALS))
    enrol, test = pairs[:, few.sessions[pairs[0]] != few.sessions[pairs[1]]]
    scored = ScoredTrials.of(backend, few, enrol, test)
    return calibrator.transform(scored.scores, *scored.sides)
