"""The constants that simulation set, and the formula of the corrected score. docs/methods.md explains them.

For the chosen candidate, with the jackknife's standard error `se` and its distance `gap` above chance:

    se        is first multiplied by sqrt(1 + split_variance * max(0, 1 / repeats - 1 / 3)), as is all noise
    luck      = the winner's mean noise, over scores redrawn with paired_variance times their covariance,
                in which no rival is noisier than the chosen one
              * (1 - label_flips * (1 - 1 / min(repeats, 3)))                 only for a metric on labels
    clearness = gap² / (gap² + clear_signal * se(gap)²)
    gain      = refit_gain * min(1, 5 / folds) * clearness * se
    corrected = apparent, made worse by max(0, luck - gain)
                and better by lift = max(0, gain - luck)                      only for RMSE and R²
    interval  = corrected ± t * sqrt(interval_variance * se² + lift²)         on the scale that suits the metric
"""

from dataclasses import dataclass


@dataclass(frozen=True)
class Constants:
    """The tuned numbers of the corrected score, its interval and the calibrated test.

    A sample moves a score both when it is held out and when it is trained on, and the jackknife sees only the first.
    So the first two are variances over the jackknife's.
    """

    paired_variance: float = 2.25  # of a difference between two models
    interval_variance: float = 1.6  # of one model's score, about that of its refit on new samples
    share_of_degrees: float = 0.5  # of freedom that the calibrated test counts, as differences have heavy tails
    refit_gain: float = 0.75  # in standard errors: what a clear signal gains from all rows, over four fifths of them
    clear_signal: float = 3  # the squared standard errors above chance at which half of that gain is counted
    split_variance: float = 0.35  # what the draw of one repeat's folds adds, over the jackknife's
    label_flips: float = 1 / 6  # the share of one repeat's luck that is labels flipping with the split


CONSTANTS = Constants()
