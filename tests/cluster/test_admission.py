"""A cluster's policies refuse some pods."""

import contextlib

from tests.cluster.helpers import is_described, quick
from tools.cluster import CommandError, until

POLICIES = "admissionregistration.k8s.io/v1"


@contextlib.contextmanager
def policy(space, expression, message):
    """It holds for the pods of this namespace, and refuses with status 422."""
    pods = {
        "apiGroups": [""],
        "apiVersions": ["v1"],
        "operations": ["CREATE"],
        "resources": ["pods"],
    }
    here = {"matchLabels": {"kubernetes.io/metadata.name": space.name}}
    specs = {
        "ValidatingAdmissionPolicy": {
            "matchConstraints": {"resourceRules": [pods], "namespaceSelector": here},
            "validations": [{"expression": expression, "message": message}],
        },
        "ValidatingAdmissionPolicyBinding": {
            "policyName": space.name,
            "validationActions": ["Deny"],
        },
    }

    def is_in_force():
        user = '{"spec": {"securityContext": {"runAsUser": 65532}}}'
        try:
            space.kubectl("run", "probe", "--image=x", "--dry-run=server", f"--overrides={user}")
        except CommandError as error:
            return message in str(error)
        return False

    head = {"apiVersion": POLICIES, "metadata": {"name": space.name}}
    space.kubectl("label", "namespace", space.name, "pod-security.kubernetes.io/enforce-")
    space.apply(*(head | {"kind": kind, "spec": spec} for kind, spec in specs.items()))
    try:
        until(is_in_force)
        yield
    finally:
        space.kubectl("delete", ",".join(specs), space.name)
        until(lambda: not is_in_force())
        space.kubectl(
            "label", "namespace", space.name, "pod-security.kubernetes.io/enforce=restricted"
        )


def test_a_refusal_is_named_and_tried_again(space):
    with policy(space, "false", "not today"):
        job = space.start("refused", quick())
        is_described(job, "FailedCreatePod", "not today")
        assert job.status()["phase"] == "Pending"
    assert job.wait_for("Finished")["phase"] == "Succeeded"


def test_a_job_runs_where_pods_may_not_choose_their_user_as_on_openshift(space):
    ids = ("runAsUser", "runAsGroup", "fsGroup")
    none_named = " && ".join(f"!has(object.spec.securityContext.{name})" for name in ids)
    with policy(space, none_named, "users are assigned here"):
        assert space.start("assigned", quick()).wait_for("Finished")["phase"] == "Succeeded"
