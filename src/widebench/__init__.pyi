from .data.dataset import Dataset as Dataset
from .errors import UserError as UserError
from .models.user import Model as Model
from .workflows.analyze import Analysis as Analysis
from .workflows.analyze import analyze as analyze
from .workflows.check import check as check
from .workflows.estimator import estimator as estimator
from .workflows.frozen.freeze import freeze as freeze
from .workflows.frozen.model import FrozenModel as FrozenModel
from .workflows.frozen.model import open_model as open_model
from .workflows.load import load as load
from .workflows.load import load_new as load_new
from .workflows.release.export import export as export
from .workflows.release.merge import merge as merge
from .workflows.release.offer import offer as offer
from .workflows.release.review import review as review
from .workflows.release.verify import verify as verify
from .workflows.report import write_report as write_report
from .workflows.results import Run as Run
from .workflows.results import open_run as open_run
from .workflows.run.benchmark import benchmark as benchmark
from .workflows.signatures.signature import signature as signature

__version__: str
