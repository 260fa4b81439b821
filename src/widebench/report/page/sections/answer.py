"""The first screen: what to use, how sure that is, and what could be wrong."""

from collections.abc import Iterator

from widebench.analysis.result import Result
from widebench.report.page.sections.blocks import Block, Facts, Text
from widebench.report.verdict import verdict
from widebench.report.verdict.statements import which_test
from widebench.report.wording import capitalised

_TERMS = {
    "Elo": "A rating from wins and losses on datasets. A lead of 400 points is odds of 10 to 1.",
    "irreplaceable": "Better than every other model on a dataset, by the test.",
    "Wilcoxon test": "Compares two models fold by fold. Folds share samples, so it often sees a false lead.",
    "corrected t test": "Compares two models fold by fold, allowing for the samples that folds share.",
    "calibrated test": "Compares two models sample by sample, or patient by patient. It is cautious.",
    "macro-F1": "The mean over classes of a score that joins precision and recall. 1 is perfect.",
    "balanced accuracy": "The mean over classes of the share called rightly. 1 is perfect.",
    "MCC": "The correlation of predicted with true classes. 0 is chance and 1 is perfect.",
    "AUROC": "How often a member of a class is scored above a non-member. 0.5 is chance and 1 is perfect.",
    "log loss": "How surprised the model's probabilities are by the truth. 0 is perfect.",
    "RMSE": "The typical size of an error, in the target's unit. 0 is perfect.",
    "R²": "The share of the target's variance that is predicted. 1 is perfect.",
    "concordance": "How often the one of two samples with the earlier event has the higher risk. 0.5 is chance.",
    "integrated Brier score": "The mean squared error of predicted survival, over time. 0 is perfect.",
    "horizon": "The time by which an event makes a sample a case, in the unit of the data.",
    "candidates": "The ranked models, at each cap on features. The best of many is partly lucky.",
    "variant": "A model with a step in front, shown after an @, such as a log or a choice of the strongest features.",
    "stable": "Among the strongest features in most random halves of the samples.",
    "sensitivity": "The share of positive samples that are called positive.",
    "specificity": "The share of the other samples that are called negative.",
    "sizes tried": "Each is a limit on features and one on training samples. The features are drawn at random.",
    "ranked model": "Any but a baseline, such as the constant prediction, or a reference, such as AutoML.",
}


def answer(result: Result) -> Iterator[Block]:
    """Yield the scope, the advice, the warnings, and the meaning of the terms that they use."""
    said = verdict(result, with_tables=False)
    about = said.scope if said.answers else " ".join([said.scope, *which_test(result)])
    yield Text([about], "note")
    if said.alerts:
        yield Text(said.alerts, "alerts")
    if said.fixes:
        yield Text([f"Put right: {fix}" for fix in said.fixes], "fixes")
    if said.answers:
        yield Facts(said.answers, "answers")
    else:
        yield Text(said.sentences, "answer")
    if result.cautions:
        yield _ordered(result.cautions, result)
    if said.next_step:
        yield Facts({"Next": said.next_step})
    words = " ".join([about, *said.answers.values(), *said.sentences])
    if (result.result_set.models["role"] == "ranked").all():
        words = words.replace("ranked model", "")
    yield terms_in(words)


def terms_in(words: str) -> Facts:
    """Return the meaning of each term of the glossary that some text uses."""
    return Facts({capitalised(term): text for term, text in _TERMS.items() if term in words}, "terms")


def metric_terms(labels: list[str]) -> str:
    """Return a sentence on each of these metrics that the glossary has."""
    return " ".join(f"{label}: {_TERMS[label][0].lower()}{_TERMS[label][1:]}" for label in labels if label in _TERMS)


def _ordered(warnings: list[str], result: Result) -> Text:
    """Return the warnings, grave ones first. Only lesser findings are folded away, and only among many datasets."""
    described = result.stored.facts
    lesser = set(result.remarks)
    warnings = sorted(warnings, key=lambda warning: warning in lesser)
    grave = sum(warning not in lesser for warning in warnings)
    return Text(warnings, "warnings", len(warnings) if len(described) < 2 or len(warnings) < 3 else max(grave, 1))
