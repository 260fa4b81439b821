"""A linear model's formula as a table of named terms."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from widebench.data.schema import Schema
from widebench.frozen.card import Card
from widebench.frozen.contents import Fitted
from widebench.models.forms import Formula
from widebench.tasks.predictions import Predictions


def terms_table(formula: Formula, card: Card, schema: Schema, fitted: Fitted) -> pd.DataFrame:
    """Return a row for the intercept, then for each covariate's columns, then for each feature, strongest first."""
    trained = fitted.trained
    table = _by_column(formula, card, trained.width)
    weights = [name for name in table if name.startswith("weight")]
    intercept = _scores(formula.intercept[None], formula, card)[0]

    terms: list[str] = []
    for covariate in schema.covariates:
        if covariate.levels is None:
            terms.append("covariate")
            continue
        # Only the differences between levels mean anything, so each is given against the commonest.
        levels = len(terms) + np.arange(len(covariate.levels))
        reference = levels[trained.covariates.mean[levels].argmax()]
        shift = table.loc[reference, weights].to_numpy(float)
        intercept = intercept + shift
        table.loc[levels, weights] -= shift
        table.loc[levels, "if_missing"] = (levels == reference).astype(float)
        terms += ["reference level" if level == reference else "level" for level in levels]
    covariates, is_ranked = len(terms), np.isin(table.index, formula.columns[formula.ranked])
    of_features = _feature_terms(schema, trained.features, is_ranked[covariates:])
    terms += [f"z-score of {term}".removesuffix(" of value") for term in of_features] if fitted.by_site else of_features
    features = [schema.features[position] for position in trained.features.tolist()]
    table.insert(0, "feature", [*schema.covariate_columns, *features])
    table.insert(1, "term", terms)
    if formula.curves is not None:
        with np.errstate(over="ignore"):  # for a feature in tiny units
            table.insert(3, "hazard_ratio", np.exp(table["weight"]))

    has_unit_spread = is_ranked | fitted.by_site | (table["log_unit"].notna() if "log_unit" in table else False)
    strength = table[weights].abs().max(axis=1) * np.where(has_unit_spread, 1, trained.each_column("sd"))
    used = formula.columns[formula.columns >= covariates]
    order = [*range(covariates), *strength[used].sort_values(ascending=False, kind="stable").index]
    first = pd.DataFrame([["(intercept)", "intercept", *intercept]], columns=["feature", "term", *weights])
    return pd.concat([first, table.iloc[order]], ignore_index=True)


def largest_terms(
    fitted: Fitted, card: Card, X: NDArray, predictions: Predictions, count: int
) -> list[list[tuple[int, float]]]:
    """Return for each row the columns that move its score furthest from that of the mean training sample, and how far.

    With more than two classes, the score is that of the predicted class less the mean of all the classes'.
    """
    formula, first = fitted.formula, len(fitted.trained.covariates.mean)
    assert formula is not None
    usual = fitted.trained.each_column("mean")
    if fitted.by_site:
        usual[first:] = 0
    moves, weights = formula.terms(X) - formula.terms(usual[None]), _scores(formula.weights, formula, card)
    moves *= (weights - weights.mean(1, keepdims=True)).T[predictions.predicted] if len(card.classes) > 2 else weights.T
    largest = np.argsort(-np.abs(moves), axis=1, kind="stable")[:, :count]
    return [
        [(int(formula.columns[at]), float(row[at])) for at in chosen]
        for row, chosen in zip(moves, largest, strict=True)
    ]


def _by_column(formula: Formula, card: Card, width: int) -> pd.DataFrame:
    """Return the weights, fill and any log unit of each column of the model's table, in its order."""
    names = [f"weight_{label}" for label in card.classes] if len(card.classes) > 2 else ["weight"]
    weights = pd.DataFrame(_scores(formula.weights, formula, card), formula.columns, names)
    table = weights.reindex(range(width), fill_value=0.0)
    table["if_missing"] = pd.Series(formula.fill, formula.columns, float)
    if formula.log_units is not None:
        table["log_unit"] = pd.Series(formula.log_units, formula.columns, float).replace(0, np.nan)
    return table


def _scores(weights: NDArray, formula: Formula, card: Card) -> NDArray:
    """Return weights for the scores that are printed. Two classes have one: the positive class against the other."""
    if len(card.classes) != 2:
        return weights
    positive = card.positive or 0
    return (weights[:, [positive]] - weights[:, [1 - positive]]) / (2 if formula.link == "margin" else 1)


def _feature_terms(schema: Schema, features: NDArray, ranked: NDArray) -> list[str]:
    transforms = np.full(len(schema.features), "value", object)
    for positions, name in schema.transforms():
        transforms[positions] = name
    return [
        f"normal score of {name}".removesuffix(" of value") if is_ranked else name
        for name, is_ranked in zip(transforms[features], ranked, strict=True)
    ]
