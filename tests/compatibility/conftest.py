from in_process import no_page  # noqa: F401
