import pytest

from brevox.core.errors import InputError
from brevox.formats.durations import read_durations
from brevox.formats.manifest import read_segments


def touch(folder, *names):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).touch()


@pytest.fixture
def manifest(tmp_path):
    touch(tmp_path, "a.wav", "sub/b.flac")

    def write(text):
        (tmp_path / "list.csv").write_bytes(text.encode())
        return tmp_path / "list.csv"

    return write


def test_folder_of_speaker_folders(tmp_path):
    touch(tmp_path, "ann/day 1/x.WAV", "ann/day_1/x.WAV", "007/x.mp3", "007/x.wav", "loose.ogg")
    touch(tmp_path, "ann/x.txt", "list.csv", "ann/._x.wav", ".cache/y.wav")
    (tmp_path / "ann/loop").symlink_to(tmp_path)
    assert [(s.id, s.speaker) for s in read_segments(tmp_path)] == [
        ("007/x.mp3", "007"),
        ("007/x.wav", "007"),
        ("ann/day%201/x.WAV", "ann"),
        ("ann/day_1/x.WAV", "ann"),
        ("loose.ogg", None),
    ]
    assert len({s.session for s in read_segments(tmp_path, {"speaker": "ann"})}) == 2


def test_one_file_and_no_files(tmp_path):
    with pytest.raises(InputError, match="holds no audio"):
        read_segments(tmp_path)
    touch(tmp_path, "call.wav")
    assert [(s.id, s.path) for s in read_segments(tmp_path / "call.wav")] == [
        ("call.wav", tmp_path / "call.wav")
    ]


@pytest.mark.parametrize(
    "text",
    [
        "id,path,start,end,channel\n007,a.wav,1.5,3,1\nNA,sub/b.flac,,,\n",
        "\ufeff ID \tPath\tStart\tEND\tchannel\r\n\r\n007\ta.wav\t1.5\t3\tB\r\nNA\tsub\\b.flac\r\n",
        "sep=;\nid;path;start;end;channel;;\n007;a.wav;1,5;3;1.0;;\n;;;;;;\nNA;sub/b.flac;;;;;\n",
        'My calls\n\n"id", "path", "start", "end", "channel"\n"007", "a.wav", 1.5, 3, 1\n'
        '"NA", "./sub/b.flac"',
    ],
)
def test_spellings_of_one_manifest(manifest, tmp_path, text):
    assert [(s.id, s.path, s.start, s.end, s.channel) for s in read_segments(manifest(text))] == [
        ("007", tmp_path / "a.wav", 1.5, 3, 1),
        ("NA", tmp_path / "sub/b.flac", 0, None, None),
    ]


def test_cuts_of_a_file_get_their_own_ids_and_share_a_session(manifest):
    segments = read_segments(manifest("path,start,end\na.wav,0,2\na.wav,2.5,\na.wav,,\n"))
    assert [s.id for s in segments] == ["a.wav@0-2", "a.wav@2.5-", "a.wav"]
    assert {s.session for s in segments} == {"a.wav"}


def test_where(manifest):
    path = manifest("path,Sex\na.wav,f\nabsent.wav,m\n")
    assert [s.columns for s in read_segments(path, {"SEX": "f"})] == [{"path": "a.wav", "sex": "f"}]
    with pytest.raises(InputError, match="no column 'gender'; it has path, sex"):
        read_segments(path, {"gender": "f"})
    with pytest.raises(InputError, match="sex=female; there are f, m"):
        read_segments(path, {"sex": "female"})


@pytest.mark.parametrize("name", ["start_time", "end_s", "speaker_id", "session_id", "side"])
def test_a_column_that_only_resembles_a_known_one_is_refused(manifest, name):
    with pytest.raises(InputError, match=f"has a column '{name}' but none called .* '_{name}'"):
        read_segments(manifest(f"path,{name}\na.wav,1\n"))
    [segment] = read_segments(manifest(f"path,_{name}\na.wav,1\n"))
    assert (segment.start, segment.columns[f"_{name}"]) == (0, "1")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("id,path\nx,a.wav\n\nx,sub/b.flac\n", "line 4: the id x is already on line 2"),
        ("id,path\nx y,a.wav\n", "line 2: the id 'x y' holds whitespace"),
        ("path,start,end\na.wav,3,2\n", "line 2: .* not after its start"),
        ("path,start\na.wav,-1\n", "line 2: start is '-1'"),
        ("path,end\na.wav,nan\n", "line 2: end is 'nan'"),
        ("path;end\na.wav;1,200\n", "line 2: end is '1,200'"),
        ("path,end\na.wav,1,5\n", "line 2: 3 cells under 2 headings"),
        ("path,channel\na.wav,left\n", "line 2: channel is 'left'"),
        ("path\na.wav\nc.wav\n", "line 3: there is no file .*c.wav"),
        ('path,words\na.wav,"So\nsub/b.flac,yes\n', "swallows rows"),
        ("path,Path\na.wav,a.wav\n", "'path' appears twice"),
        ("id,file\nx,a.wav\n", "column 'path'; it has id, file"),
        ("a.wav,ann\n", "no header"),
        ("path\n", "no rows"),
    ],
)
def test_refusals(manifest, text, message):
    with pytest.raises(InputError, match=message):
        read_segments(manifest(text))


def test_reference_corpus(shared):
    train = read_segments(shared / "speech/train")
    assert (len(train), len({s.speaker for s in train})) == (462, 324)
    enrolments = read_segments(shared / "speech/eval/segments.csv", {"role": "enrol"})
    assert {s.end - s.start for s in enrolments} == {30}


def test_durations_of_a_manifest_need_no_audio(manifest):
    known = read_durations(manifest("id,start,end,seconds,speaker\nx,1,4,,ann\ny,0,9,2.5,bob\n"))
    assert (list(known.ids), list(known.seconds)) == (["x", "y"], [3, 2.5])
    assert list(known.speakers) == ["ann", "bob"]
    unknown = read_durations(manifest("path\nabsent.wav\n"))
    assert (unknown.seconds, unknown.speakers) == (None, None)


def test_durations_of_a_kaldi_folder(tmp_path):
    (tmp_path / "utt2dur").write_text("x 1.5\ny 20\n")
    assert read_durations(tmp_path / "utt2dur").speakers is None
    (tmp_path / "utt2spk").write_text("y bob\nx ann\n")
    known = read_durations(tmp_path)
    assert (list(known.seconds), list(known.speakers)) == ([1.5, 20], ["ann", "bob"])
    (tmp_path / "utt2dur").write_text("x 1.5\ny 0\n")
    with pytest.raises(InputError, match="line 2: the duration must be positive"):
        read_durations(tmp_path)
