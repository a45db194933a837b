from pathlib import Path

import pytest

from brevox.core.segment import Segment
from brevox.training.folds import impostor_groups


@pytest.mark.parametrize(
    ("typed", "groups"),
    [
        ("a:F a:female b:Female c:M", "f f f m"),
        ("a:female b:male", "female male"),
        ("a: a: a:m b:", "m m m "),
        ("a:f a:m a:f", "f f f"),
    ],
)
def test_each_speaker_has_one_group_however_the_rows_were_typed(typed, groups):
    rows = [cell.split(":") for cell in typed.split()]
    segments = [
        Segment(str(n), Path(), str(n), speaker, columns={"sex": sex})
        for n, (speaker, sex) in enumerate(rows)
    ]
    assert impostor_groups(segments, ["sex"]).tolist() == groups.split(" ")
