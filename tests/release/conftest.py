from in_process import no_page  # noqa: F401
from release.keeper import lab, published  # noqa: F401
