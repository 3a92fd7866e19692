"""Drives a Kubernetes cluster with kubectl and helm, as a user would, for tests and benchmarks.

The cluster is the one in SHOAL_TEST_KUBECONFIG, which must be able to run SHOAL_TEST_IMAGE. Without
that it is the cluster of ../shared. KUBECONFIG alone is never used, since that may well
name a cluster that matters.
"""

from __future__ import annotations

import contextlib
import http.client
import json
import os
import secrets
import socket
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, TypeVar

from tools.job import ROOT, SHARED, SHOAL, Json

CHART = ROOT / "deploy/helm/shoal"
TEST_CLUSTER = SHARED / "tools/test-cluster"
OWN_KUBECONFIG = os.environ.get("SHOAL_TEST_KUBECONFIG")
POD_BINARY = os.environ.get("SHOAL_POD_BINARY", str(SHOAL))
AVAILABLE = bool(OWN_KUBECONFIG) or TEST_CLUSTER.exists()

MOUNTS = {
    "volumes": [{"name": "data", "persistentVolumeClaim": {"claimName": "shoal-data"}}],
    "volumeMounts": [{"name": "data", "mountPath": "/data"}],
}

T = TypeVar("T")


class CommandError(Exception):
    """It holds what the command said."""


def until(wanted: Callable[[], T | None], timeout: float = 120, pause: float = 1.5) -> T:
    """Asks ever less often, down to once a `pause`, since kubectl takes CPU from the cluster."""
    began = time.monotonic()
    while not (result := wanted()):
        waited = time.monotonic() - began
        if waited > timeout:
            raise TimeoutError("it never happened")
        time.sleep(min(0.15 + waited / 15, pause))
    return result


def call(*command: object, text: str | None = None, env: Json | None = None) -> str:
    done = subprocess.run(
        list(map(str, command)),
        input=text,
        capture_output=True,
        text=True,
        env={**os.environ, **(env or {})},
        timeout=900,
    )
    if done.returncode != 0:
        raise CommandError(f"{' '.join(map(str, command))}: {done.stderr or done.stdout}")
    return done.stdout


class Cluster:
    def __init__(self, image: str, folder: Path, name: str) -> None:
        self.image = image
        self.folder = folder
        self._tool = ["env", f"TEST_CLUSTER_NAME={name}", str(TEST_CLUSTER)]
        self.prefix = (
            ["env", f"KUBECONFIG={OWN_KUBECONFIG}"] if OWN_KUBECONFIG else [*self._tool, "exec"]
        )
        self.home = "shoal-test-system"
        self._socket = folder / "api"

    @contextlib.contextmanager
    def proxy(self) -> Iterator[None]:
        """Serves `read()`. One lasting kubectl costs far less CPU than a new one for each poll."""
        command = [*self.prefix, "kubectl", "proxy", f"--unix-socket={self._socket}"]
        quiet = subprocess.DEVNULL  # It would tell of each request that runs out of time.
        with subprocess.Popen(command, stdout=quiet, stderr=quiet) as process:
            try:
                until(self._socket.exists)
                yield
            finally:
                process.kill()

    def read(self, route: str, timeout: float = 60) -> str:
        """What `kubectl get --raw` would print."""
        with contextlib.closing(http.client.HTTPConnection("localhost")) as connection:
            connection.sock = socket.socket(socket.AF_UNIX)
            connection.sock.settimeout(timeout)
            connection.sock.connect(str(self._socket))
            connection.request("GET", route)
            response = connection.getresponse()
            body = response.read().decode()
        if response.status != 200:
            raise CommandError(f"GET {route}: {response.status} {body}")
        return body

    def operate(self, *arguments: object) -> None:
        """Runs a command of the cluster in ../shared, such as one that cuts a node off."""
        call(*self._tool, *arguments)

    def kubectl(self, *arguments: object, text: str | None = None) -> str:
        return call(*self.prefix, "kubectl", *arguments, text=text)

    def helm(self, *arguments: object) -> str:
        return call(*self.prefix, "helm", "--namespace", self.home, *arguments)

    def install(self, *settings: str, chart: Path = CHART) -> None:
        """Installs or upgrades, and waits until only the new operator's pods are left."""
        repository, _, tag = self.image.rpartition(":")
        values = [f"image.repository={repository}", f"image.tag={tag}", *settings]
        options = ["--install", "--create-namespace", "--reset-values", "--wait"]
        self.helm("upgrade", "shoal", chart, *options, *(f"--set={value}" for value in values))
        until(lambda: all("deletionTimestamp" not in pod["metadata"] for pod in self.operators()))

    def operators(self) -> list[Json]:
        return Namespace(self, self.home).pods()

    def leader(self) -> str:
        lease = Namespace(self, self.home).get("lease/shoal-operator")
        holder: str = lease["spec"]["holderIdentity"]
        return holder.partition("_")[0]

    def metrics(self) -> dict[str, float]:
        proxy = f"/api/v1/namespaces/{self.home}/pods/{until(self.leader)}:8080/proxy"
        lines = self.read(f"{proxy}/metrics").splitlines()
        samples = (line.rpartition(" ") for line in lines if not line.startswith("#"))
        return {name: float(value) for name, _, value in samples}

    def writes(self) -> float:
        """How many the leader has tried, but for its Lease."""
        calls = self.metrics().items()
        return sum(n for name, n in calls if "api_requests" in name and '"GET"' not in name)

    def stop_api_server(self, seconds: int) -> None:
        """Returns when it is back."""
        if OWN_KUBECONFIG:
            call(
                "sh", "-c", os.environ["SHOAL_TEST_API_OUTAGE"], env={"SECONDS_DOWN": str(seconds)}
            )
        else:
            self.operate("restart", "kube-apiserver", seconds)

    @contextlib.contextmanager
    def namespace(self) -> Iterator[Namespace]:
        """A new one that admits only restricted pods, with the claim shoal-data."""
        space = Namespace(self, f"shoal-test-{secrets.token_hex(3)}")
        labels = {"pod-security.kubernetes.io/enforce": "restricted"}
        space.apply({"kind": "Namespace", "metadata": {"name": space.name, "labels": labels}})
        try:
            if not space.list("storageclasses"):
                folder = self.folder / space.name
                folder.mkdir()
                folder.chmod(0o777)
                space.offer_volume("shoal-data", folder)
            space.kubectl("apply", "-f", ROOT / "examples/kubernetes/volume.yaml")
            until(lambda: space.list("serviceaccounts"))
            yield space
        finally:
            self.kubectl("delete", "namespace", space.name, "--wait=false")
            self.kubectl("delete", "pv", "-l", f"namespace={space.name}", "--wait=false")


@contextlib.contextmanager
def connect(name: str = "shoal-tests", nodes: int = 1, *, ipv6: bool = False) -> Iterator[Cluster]:
    """The cluster with the chart installed. Leaving undoes both.

    Those of ../shared can run side by side, each under its own `name`. The operator is on the
    first node, which is never lost.
    """
    with contextlib.ExitStack() as undo:
        folder = Path(undo.enter_context(tempfile.TemporaryDirectory(prefix="shoal-volumes-")))
        if OWN_KUBECONFIG:
            cluster = Cluster(os.environ["SHOAL_TEST_IMAGE"], folder, name)
            undo.callback(cluster.kubectl, "delete", "namespace", cluster.home)
        else:
            cluster = Cluster("shoal:dev", folder, name)
            undo.callback(cluster.operate, "down")
            up = ["up", "--nodes", str(nodes), *(["--ipv6"] if ipv6 else [])]
            for step in (["install"], ["down"], up, ["image-from", cluster.image, POD_BINARY]):
                cluster.operate(*step)
        undo.enter_context(cluster.proxy())
        cluster.install(*([r"nodeSelector.kubernetes\.io/hostname=node-1"] if nodes > 1 else []))
        undo.callback(cluster.helm, "uninstall", "shoal", "--ignore-not-found")
        yield cluster


class Namespace:
    def __init__(self, cluster: Cluster, name: str) -> None:
        self.cluster = cluster
        self.name = name

    def kubectl(self, *arguments: object, text: str | None = None) -> str:
        return self.cluster.kubectl("--namespace", self.name, *arguments, text=text)

    def apply(self, *objects: Json) -> None:
        text = "\n".join(json.dumps({"apiVersion": "v1", **one}) for one in objects)
        self.kubectl("apply", "-f", "-", text=text)

    def get(self, *arguments: str) -> Json:
        found: Json = json.loads(self.kubectl("get", *arguments, "-o", "json"))
        return found

    def pods(self, selector: str = "") -> list[Json]:
        route = f"/api/v1/namespaces/{self.name}/pods?labelSelector={selector}"
        items: list[Json] = json.loads(self.cluster.read(route))["items"]
        return items

    def list(self, *arguments: str) -> list[Json]:
        items: list[Json] = self.get(*arguments)["items"]
        return items

    def offer_volume(self, claim: str, folder: Path) -> None:
        """A folder of the node's, for the claim of that name."""
        spec = {
            "capacity": {"storage": "4Gi"},
            "accessModes": ["ReadWriteOnce"],
            "hostPath": {"path": str(folder)},
            "claimRef": {"namespace": self.name, "name": claim},
        }
        metadata = {"name": f"{self.name}-{claim}", "labels": {"namespace": self.name}}
        self.apply({"kind": "PersistentVolume", "metadata": metadata, "spec": spec})

    def lend(self, name: str, folder: Path) -> Json:
        """Returns a pod's volume that can read the folder."""
        self.offer_volume(name, folder)
        spec = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}
        self.apply({"kind": "PersistentVolumeClaim", "metadata": {"name": name}, "spec": spec})
        return {"name": name, "persistentVolumeClaim": {"claimName": name, "readOnly": True}}

    def start(self, name: str, spec: Json, **metadata: Any) -> ClusterJob:
        self.apply(manifest(name, spec, **metadata))
        return ClusterJob(self, name)

    def shoal(self, *arguments: object, env: tuple[Json, ...] = ()) -> str:
        """Runs a command in a pod that has the volume, and returns what it printed."""
        name = f"shoal-{secrets.token_hex(3)}"
        container = {
            "name": "shoal",
            "image": self.cluster.image,
            "command": ["shoal", *map(str, arguments)],
            "env": env,
            "volumeMounts": MOUNTS["volumeMounts"],
            "securityContext": {
                "allowPrivilegeEscalation": False,
                "capabilities": {"drop": ["ALL"]},
            },
        }
        user = {"runAsNonRoot": True, "runAsUser": 65532, "fsGroup": 65532}
        spec = {
            "restartPolicy": "Never",
            "containers": [container],
            "nodeSelector": {} if OWN_KUBECONFIG else {"kubernetes.io/hostname": "node-1"},
            "volumes": MOUNTS["volumes"],
            "securityContext": {**user, "seccompProfile": {"type": "RuntimeDefault"}},
        }
        self.apply({"kind": "Pod", "metadata": {"name": name}, "spec": spec})
        until(lambda: self.get("pod", name)["status"]["phase"] in ("Succeeded", "Failed"))
        printed = self.kubectl("logs", name)
        if self.get("pod", name)["status"]["phase"] == "Failed":
            raise CommandError(printed)
        self.kubectl("delete", "pod", name)
        return printed


def manifest(name: str, spec: Json, **metadata: Any) -> Json:
    return {
        "apiVersion": "shoal.dev/v1",
        "kind": "ShoalJob",
        "metadata": {"name": name, **metadata},
        "spec": {**MOUNTS, "output": f"/data/runs/{name}", **spec},
    }


class ClusterJob:
    def __init__(self, space: Namespace, name: str) -> None:
        self.space = space
        self.name = name
        self.ref = f"shoaljob/{name}"

    def status(self) -> Json:
        route = f"/apis/shoal.dev/v1/namespaces/{self.space.name}/shoaljobs/{self.name}"
        status: Json = json.loads(self.space.cluster.read(route)).get("status", {})
        return status

    def rest(self, route: str = "/v1/job", timeout: float = 10) -> Json | None:
        """Through the Service. None while there is no master to answer."""
        service = f"/api/v1/namespaces/{self.space.name}/services/{self.name}-master:8080"
        try:
            body: Json = json.loads(self.space.cluster.read(f"{service}/proxy{route}", timeout))
        except (CommandError, OSError, http.client.HTTPException):
            return None
        return body

    def pods(self, role: str | None = None) -> list[Json]:
        of_role = f",shoal.dev/role={role}" if role else ""
        return self.space.pods(f"shoal.dev/job={self.name}{of_role}")

    def patch(self, **spec: Any) -> None:
        self.space.kubectl("patch", self.ref, "--type", "merge", "-p", json.dumps({"spec": spec}))

    def wait_for(self, condition: str, timeout: int = 600) -> Json:
        self.space.kubectl(
            "wait", self.ref, f"--for=condition={condition}", f"--timeout={timeout}s"
        )
        return self.status()

    def describe(self) -> str:
        """With its lines joined, since kubectl wraps them."""
        return " ".join(self.space.kubectl("describe", self.ref).split())

    def delete(self, *options: str) -> None:
        self.space.kubectl("delete", self.ref, *options)
