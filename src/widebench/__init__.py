"""Which model should I use on this wide biomedical table, and is the difference real?"""

import lazy_loader

from widebench.version import __version__ as __version__

# The public names are listed in __init__.pyi. Each is imported on first use, so that the command line and the workers
# load only what they need.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
