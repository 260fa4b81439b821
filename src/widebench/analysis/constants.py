"""The constants that simulation set, and the formula of the corrected score. docs/methods.md explains them.

All variances are the jackknife's, times 1 + split_variance * max(0, 1 / repeats - 1 / 3). The candidates' scores are
redrawn with paired_variance times their covariance. Where one wild prediction can decide the metric, each rival's
noise is first scaled down to at most the chosen candidate's. If a candidate is preferred, each that is not must lead it
by clear_lead standard errors of their difference to be chosen, and by lead_in_redraws times that to win a redraw.

    luck      = the winner's noise, on average over the redraws, times
                1                                                         where rivals' noise was scaled down
                share_of_luck * (1 - label_flips * (1 - 1 / min(repeats, 3)))  for a metric on labels
                share_of_luck * (1 + 1 / degrees of freedom)              for any other
    se²       = the chosen candidate's variance, or the mean of the redraws' winners' if that is more
    clearness = gap² / (gap² + clear_signal * (se² + chance's variance))  where gap is the lead over chance, or 0
    gain      = refit_gain * min(1, 5 / folds) * clearness * se
    lift      = max(0, gain - luck)                                       only for RMSE and R², and else 0
    corrected = apparent, made worse by max(0, luck - gain) and better by lift
    interval  = corrected ± t * sqrt(interval_variance * se² + lift²)     on the scale that suits the metric

Towards an end where the metric has no bound, open_end_variance takes the place of interval_variance.
"""

from dataclasses import dataclass


@dataclass(frozen=True)
class Constants:
    """The tuned numbers of the corrected score, its interval and the calibrated test.

    A sample moves a score both when it is held out and when it is trained on, and the jackknife sees only the first.
    So the first three are variances over the jackknife's.
    """

    paired_variance: float = 2.25  # of a difference between two models
    interval_variance: float = 1.6  # of one model's score, about that of its refit on new samples
    open_end_variance: float = 3.5  # the same towards huge errors, which are rare enough for a cohort to lack them
    share_of_degrees: float = 0.5  # of freedom that the calibrated test counts, as differences have heavy tails
    share_of_luck: float = 0.9  # that is taken off where rivals are redrawn with all their noise
    refit_gain: float = 0.75  # in standard errors: what a clear signal gains from all rows, over four fifths of them
    clear_signal: float = 3  # the squared standard errors above chance at which half of that gain is counted
    split_variance: float = 0.35  # what the draw of one repeat's folds adds, over the jackknife's
    label_flips: float = 1 / 6  # the share of one repeat's luck that is labels flipping with the split
    clear_lead: float = 1  # in standard errors of the difference: what it takes to displace a preferred candidate
    lead_in_redraws: float = 1.7  # the factor on that lead for a redrawn score, which holds noise twice


CONSTANTS = Constants()
