"""The columns that a model is fitted on, and how new samples are brought to them."""

from typing import Literal, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, ConfigDict, ValidationError

from widebench.data.covariates import Covariate
from widebench.data.options import TransformName
from widebench.data.reading.columns import Features
from widebench.data.transforms import takes_counts, transform, works_across_features
from widebench.errors import UserError


class Block(BaseModel):
    """A named part of the features."""

    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True)

    name: str
    positions: tuple[int, ...]  # among the schema's features
    transform: TransformName | None = None


class Schema(BaseModel):
    """All that new samples need in order to get a dataset's columns. It holds no sample's values.

    Examples
    --------
    >>> schema = Schema(name="cohort", features=("TP53", "EGFR"), transform="clr")
    >>> Schema.from_json(schema.to_json()) == schema
    True
    """

    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True)

    format: Literal[1] = 1
    name: str  # the dataset's, for messages
    # Columns are listed by role, as an object for each would be slow with a million of them.
    features: tuple[str, ...]
    transform: TransformName | None = None  # of each sample's features; with blocks, only if they all have it
    of_molecules: bool = False  # the features are computed from SMILES
    alleles: dict[str, str] = {}  # of each genotype, by its name: "A/G" counts A, and either may be blank
    covariates: tuple[Covariate, ...] = ()
    blocks: tuple[Block, ...] = ()  # each is transformed by itself

    @property
    def covariate_columns(self) -> list[str]:
        """The names of the columns that its covariates are coded as."""
        return [column for covariate in self.covariates for column in covariate.columns]

    def transforms(self) -> list[tuple[NDArray[np.intp], str]]:
        """Return the positions of each set of features that is transformed as one, and the transform's name."""
        if self.blocks:
            return [(np.array(block.positions, np.intp), block.transform) for block in self.blocks if block.transform]
        return [(np.arange(len(self.features)), self.transform)] if self.transform else []

    def needed(self, wanted: NDArray) -> NDArray[np.intp]:
        """Return the positions of the features that must be measured to get the `wanted` ones, in ascending order."""
        needed = np.zeros(len(self.features), bool)
        needed[wanted] = True
        for positions, name in self.transforms():
            if works_across_features(name) and needed[positions].any():
                needed[positions] = True
        return np.flatnonzero(needed)

    def narrowed(self, wanted: NDArray) -> Self:
        """Return the schema of the `needed` features alone. It keeps the covariates."""
        needed = self.needed(wanted)
        blocks = []
        for block in self.blocks:
            if len(positions := np.flatnonzero(np.isin(needed, block.positions))):
                blocks.append(block.model_copy(update={"positions": tuple(positions.tolist())}))
        features = tuple(self.features[position] for position in needed.tolist())
        return self.model_copy(update={"features": features, "blocks": tuple(blocks)})

    def apply_transforms(self, features: Features, where: str) -> None:
        """Transform in place some samples that have all of its features, in its order."""
        for positions, name in self.transforms():
            if takes_counts(name) and (negative := np.any(features.matrix < 0, axis=0)[positions]).any():
                raise UserError(
                    f"The model takes counts, and applies {name} to them itself, but "
                    f"{self.features[positions[negative.argmax()]]!r} of {where} has a negative value. "
                    "Give it the values on their first scale, before any logarithm or other transform."
                )
            transform(features, name, where, positions if self.blocks else slice(None))

    def to_json(self) -> str:
        """Return the text that `from_json` reads."""
        return self.model_dump_json(
            exclude={name for name in ("alleles", "covariates", "blocks") if not getattr(self, name)}
        )

    @classmethod
    def from_json(cls, text: str | bytes) -> Self:
        """Return a saved schema, or raise `UserError` if it is damaged or from a later version."""
        try:
            return cls.model_validate_json(text)
        except ValidationError as error:
            problem = error.errors()[0]
            part = ".".join(map(str, problem["loc"])) or "its text"
            raise UserError(
                f"This schema cannot be read ({part}: {problem['msg']}). Save it again, or upgrade widebench."
            ) from error

    def require_smiles(self, smiles: str | None) -> None:
        """Raise `UserError` unless a column of molecules is named exactly when one is needed."""
        if self.of_molecules and smiles is None:
            raise UserError(f"{self.name} was made from molecules. Name their column with smiles=.")
        if smiles is not None and not self.of_molecules:
            raise UserError(f"{self.name} was not made from molecules. Leave out smiles.")
