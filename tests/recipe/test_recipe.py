import pytest

from brevox import InputError
from brevox.backend import Cosine
from brevox.recipe import built_in_recipes, read_recipe


def written(tmp_path, text):
    (tmp_path / "recipe.toml").write_text(text, "utf-8")
    return tmp_path / "recipe.toml"


@pytest.mark.parametrize("name", built_in_recipes())
def test_built_in_recipes_can_analyse_audio(name, rng):
    analyser = read_recipe(name).analyser
    frames = analyser.analyse(rng.normal(size=analyser.framing.sample_rate))
    assert frames.shape == (98, analyser.width)


def test_extending_merges_tables_but_replaces_a_stage_of_another_kind(tmp_path):
    text = '\ufeffextends = "plda"\nbackend.scorer.kind = "cosine"\ntraining.cuts.count = 7'
    recipe, base = read_recipe(written(tmp_path, text)), read_recipe("plda")
    assert isinstance(recipe.backend.scorer, Cosine)
    assert len(recipe.backend.transforms) == len(base.backend.transforms)
    assert (recipe.training.cuts.count, recipe.training.cuts.seconds) == (
        7,
        base.training.cuts.seconds,
    )


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('extends = "plda"\nbackend.scorer.rnak = 3', "unknown field `rnak`"),
        ('extends = "plda"\nbackend.scorer.rank = 0', r">= 1 - at `\$.backend.scorer.rank`"),
        ('extends = "plda"\ncalibrator.kind = "magic"', "magic"),
        ('extends = "other"', "must be one of"),
        ("extends = plda", "line 1"),
        ("", "missing required field `backend`"),
    ],
)
def test_mistakes_are_named(tmp_path, text, cause):
    with pytest.raises(InputError, match=cause):
        read_recipe(written(tmp_path, text))


def test_an_unknown_name_lists_the_built_in_ones():
    with pytest.raises(InputError, match="default, hong"):
        read_recipe("defualt")
