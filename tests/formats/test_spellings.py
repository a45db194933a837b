"""Names that look the same, and sheets with a title."""

from brevox.formats.enrolments import read_enrolments
from brevox.formats.manifest import parse_segments
from brevox.formats.trials import Trials


def test_a_speaker_is_one_person_however_the_name_was_typed(tmp_path):
    names = ["Zoë Lee", "Zoe\u0308 Lee", "Zoë\xa0Lee", "Zoë  Lee\0"]
    rows = {k: {"path": f"{k}.wav", "speaker": n, "session": n} for k, n in enumerate(names)}
    segments = parse_segments(rows, tmp_path, "list.csv")
    assert {(one.speaker, one.session) for one in segments} == {("Zoë Lee", "Zoë Lee")}


def test_a_typed_id_finds_a_file_that_macos_named():
    enrol, test = Trials.from_ids(["zoë"], ["zoë/b.wav"]).rows(["zoe\u0308/b.wav", "zoe\u0308.wav"])
    assert (enrol.tolist(), test.tolist()) == ([1], [0])


def test_a_title_above_an_enrolment_map_is_skipped_with_a_warning(tmp_path, caplog):
    (tmp_path / "map").write_text("Our models\n\nmodelid\tsegmentid\n007\tNA\n")
    assert read_enrolments(tmp_path / "map").members == {"007": ["NA"]}
    assert "Our models" in caplog.text
