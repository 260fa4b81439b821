"""The reading options that apply to new samples. The command's help uses this, so it imports nothing heavy."""

from widebench.data.options import FLAGS

_SETTLED_IN_TRAINING = ("batch", "ignore", "keep", "task", "positive", "transform", "covariates")
_FOR_SCORING = ("target", "time", "event", "event_value", "group", "group_pattern", "classes")
TO_VALIDATE = tuple(name for name in FLAGS if name not in _SETTLED_IN_TRAINING)
TO_PREDICT = tuple(name for name in TO_VALIDATE if name not in _FOR_SCORING)
