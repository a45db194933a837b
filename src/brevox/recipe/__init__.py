"""Recipes: TOML files that name every stage of a model and say how to train it."""

from brevox.recipe.plan import Copies, Cuts, Plan
from brevox.recipe.schema import Recipe, built_in_recipes, read_recipe

__all__ = ["Copies", "Cuts", "Plan", "Recipe", "built_in_recipes", "read_recipe"]
