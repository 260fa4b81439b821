import sys

import numpy as np
import pytest


@pytest.mark.workers
@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals and limits")
def test_a_full_disk_a_killed_coordinator_and_killed_workers_lose_nothing(tmp_path):
    from faults import trial, undisturbed_run

    faults = ["disk", "coordinator", "coordinator", "workers"]
    trial(tmp_path, "disturbed", faults, np.random.default_rng(0), undisturbed_run(tmp_path))
