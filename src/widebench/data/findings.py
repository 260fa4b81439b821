"""What a check found in a dataset, and what widebench does about it.

Whatever could make a result wrong is put right, or stops the run with a question, or keeps the score from being quoted.
Only what leaves the score true is merely noted.
"""

import shlex
from collections.abc import Sequence
from typing import Literal, NamedTuple, Self

from widebench.errors import UserError

Severity = Literal["info", "warning", "error"]
Action = Literal["note", "fix", "ask", "withhold"]

ALL = "all"
FEWEST_TO_SUMMARISE = 5  # a summary of fewer samples could single one out
MOST_PICTURED = 2  # features, of one finding
# What --accept takes: the findings that are acted on, of which the user may know that they are no fault.
ACCEPTABLE = (
    *("repeated_people", "duplicates", "near_duplicates", "batch_confounding"),
    *("target_leak", "target_proxy", "follow_up_leak", "censored_target", "telling_gaps"),
    *("missing_code", "doubtful_code", "beyond_limit", "inconsistent_values", "extreme_target", "lost_precision"),
    *("lost_class", "doubtful_target", "doubtful_features", "long_table", "unmatched_ids", "small_classes"),
    *("split_follow_up", "lopsided_loss", "shared_labels"),
    ALL,
)
# A run that was stored before findings had actions went ahead with these faults.
_SPOILING_WARNINGS = ("repeated_people", "duplicates", "follow_up_leak", "censored_target", "telling_gaps")


class Answer(NamedTuple):
    """One way to answer a question: the options to add to the command, and those to take out of it.

    >>> answer = Answer("If it is survival", ("--time", "OS months", "--event", "OS"), ("--target",))
    >>> answer.command(["widebench", "run", "a.csv", "--target", "OS", "--jobs=2"])
    "widebench run a.csv --jobs=2 --time 'OS months' --event OS"
    """

    when: str
    add: tuple[str, ...]
    remove: tuple[str, ...] = ()

    def __str__(self) -> str:
        if not self.add:
            return f"{self.when}, leave out {' and '.join(self.remove)}."
        replaced = [flag for flag in self.remove if flag not in self.add]
        instead = f" in the place of {' and '.join(replaced)}" if replaced else ""
        return f"{self.when}, pass {shlex.join(self.add)}{instead}."

    def command(self, typed: Sequence[str]) -> str:
        """Return the command that was typed, with this answer in it."""
        words, rest = [], iter(typed)
        for word in rest:
            if word in self.remove:
                next(rest, None)  # its value
            elif word.partition("=")[0] not in self.remove:
                words.append(word)
        return shlex.join([*words, *self.add])


class Finding(NamedTuple):
    """One result of a check, with its action."""

    kind: str
    severity: Severity  # all but "info" are warnings of the verdict
    message: str
    action: Action = "note"
    answers: tuple[Answer, ...] = ()  # to a question
    features: tuple[str, ...] = ()  # the first few that it is about, for a picture. A run does not keep them.

    @classmethod
    def stored(cls, kind: str, severity: Severity, message: str, action: Action | None = None) -> Self:
        """Return the finding that a run holds."""
        if action is None:
            spoils = severity == "error" or (severity == "warning" and kind in _SPOILING_WARNINGS)
            action = "withhold" if spoils else "note"
        return cls(kind, severity, message, action)

    @property
    def spoils(self) -> bool:
        """Whether no score may be quoted while it stands."""
        return self.action in ("ask", "withhold")

    @property
    def advice(self) -> str:
        """The message, followed by the answers in words."""
        return sentence(self.message, *(f" {answer}" for answer in self.answers))

    def as_dict(self) -> dict[str, str]:
        """Return it as a run stores it and JSON shows it, without any sample's id."""
        return {"kind": self.kind, "severity": self.severity, "message": anonymous(self.advice), "action": self.action}


def question(kind: str, message: str, *answers: Answer) -> Finding:
    """Return a finding that stops a run until the user gives one of the answers."""
    return Finding(kind, "error", message, "ask", answers)


def accepting(kind: str, when: str) -> Answer:
    """Return the answer that a finding of this kind is no fault."""
    return Answer(when, ("--accept", kind))


class OpenQuestions(UserError):
    """A run cannot go on before these are answered."""

    def __init__(self, questions: Sequence[Finding]) -> None:
        super().__init__("\n".join(revealed(found.advice) for found in questions))
        self.questions = questions

    def with_commands(self, typed: Sequence[str]) -> str:
        """Return each question, followed by the command for each of its answers."""
        lines = []
        for found in self.questions:
            lines.append(revealed(found.message))
            lines += [f"  {answer.when}:\n    {answer.command(typed)}" for answer in found.answers]
        return "\n".join(lines)


class Identifying(str):
    """Text that names samples or people. As a string it is the anonymous wording, and only `revealed` gives the ids.

    So a careless f-string or `json.dumps` loses the ids instead of storing them. `sentence` joins both wordings.

    >>> note = sentence("Check ", Identifying("'P-17'", "sample 3"), ".")
    >>> f"{note}", revealed(note)
    ('Check sample 3.', "Check 'P-17'.")
    """

    __slots__ = ("_named",)
    _named: str

    def __new__(cls, named: str, anonymous: str = "") -> Self:
        text = super().__new__(cls, anonymous)
        text._named = named
        return text

    def __reduce__(self) -> tuple[type[Self], tuple[str, str]]:
        return type(self), (self._named, str(self))


def anonymous(text: str) -> str:
    """Return the wording that a run keeps, as a plain string."""
    return str(text)


def revealed(text: str) -> str:
    """Return the wording that names samples, as a plain string, for the user's eyes alone."""
    return text._named if isinstance(text, Identifying) else text


def names_samples(text: str) -> bool:
    """Return whether the text has a wording that a run does not keep."""
    return isinstance(text, Identifying)


def sentence(*parts: str) -> str:
    """Return the parts joined, with both their wordings."""
    named, without_ids = "".join(map(revealed, parts)), "".join(parts)
    return named if named == without_ids else Identifying(named, without_ids)
