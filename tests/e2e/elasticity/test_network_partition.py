"""A ps that is cut off from the master, but not from the workers, is never a second owner."""

import subprocess
import sys

from tools.job import ROOT


def test_a_cut_off_ps_is_never_a_second_owner(work):
    generated = work.folder / "generated"
    generated.mkdir()
    protos = [path.relative_to(ROOT) for path in (ROOT / "proto").glob("*.proto")]
    subprocess.run(["protoc", f"--python_out={generated}", *protos], cwd=ROOT, check=True)
    # In new namespaces for users, the network and processes, so nothing reaches out or lingers.
    isolated = [
        "unshare",
        "--map-root-user",
        "--net",
        "--pid",
        "--fork",
        "--kill-child",
        "--mount-proc",
    ]
    scenario = [sys.executable, "-m", "tests.e2e.elasticity.network_partition", work.folder]
    subprocess.run([*isolated, *scenario], cwd=ROOT, check=True, timeout=300)
