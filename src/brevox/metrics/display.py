"""How each metric is named and rounded wherever people read it."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Display:
    label: str
    scale: float = 1.0
    decimals: int = 3

    def format(self, value: float | None) -> str:
        return "n/a" if value is None else f"{self.scale * value:z.{self.decimals}f}"


DISPLAYS = {
    "eer": Display("EER (%)", scale=100, decimals=2),
    "min_dcf": Display("minDCF"),
    "act_dcf": Display("actDCF"),
    "cllr": Display("Cllr"),
    "min_cllr": Display("minCllr"),
    "c_mc": Display("Cmc"),
    "r_mc": Display("Rmc (%)", scale=100, decimals=1),
}
"""By the field's name in `Metrics` and `Intervals`."""
