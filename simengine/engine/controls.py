"""Controls: a run's personas with their meaning, their owners or their content taken away."""

from collections.abc import Sequence
from typing import Literal

from simengine.engine.draws import Draws
from simengine.engine.personas import Wording
from simengine.engine.world import Attribute, World

Control = Literal["none", "meaningless_labels", "shuffled_personas", "no_persona"]
_CONSONANTS, _VOWELS, _ENDS = "bdfgjkvz", "aeiou", "kpvx"


class Controlled(Wording):
    """A wording under a control. Scenarios describe people through it, and need know nothing of it."""

    _control: Control
    _seed: int
    _world: str
    _draws: Draws
    _used: bool = False

    @classmethod
    def of(cls, wording: Wording, control: Control, seed: int, world: str, draws: Draws) -> "Controlled":
        made = cls(**dict(wording))
        made._control, made._seed, made._world, made._draws = control, seed, world, draws
        return made

    @property
    def used(self) -> bool:
        return self._used

    def describe(self, world: World, attributes: Sequence[str]) -> list[str]:
        self._used = True
        lines = super().describe(world, () if self._control == "no_persona" else attributes)
        if self._control != "shuffled_personas" or world.name != self._world:
            return lines
        givers, takers = (self._draws.order(f"control/{side}", world.nodes) for side in ("from", "to"))
        return [lines[giver] for _, giver in sorted(zip(takers, givers, strict=True))]

    def _phrase(self, name: str, value: Attribute) -> str:
        phrase = super()._phrase(name, value)
        if self._control != "meaningless_labels" or not phrase:
            return phrase
        # The same in every world and replicate, so that equal questions stay equal.
        letters = (*(_CONSONANTS, _VOWELS) * 3, _ENDS)
        luck = Draws(self._seed, "", 0).uniforms(f"label/{name}/{phrase}", len(letters))
        return "".join(some[int(share * len(some))] for some, share in zip(letters, luck, strict=True))
