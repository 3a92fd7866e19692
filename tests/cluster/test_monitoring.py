"""What the chart renders for Prometheus, Grafana and logs."""

import json

import pytest
import yaml

from tools.cluster import CHART

SERVERS = ("servers.a.run=/a", "servers.b.run=/b", "servers.b.namespace=far")


@pytest.fixture
def rendered(cluster):
    def objects(kind, *values):
        text = cluster.helm("template", "shoal", CHART, *(f"--set={value}" for value in values))
        return {o["metadata"]["name"]: o for o in yaml.safe_load_all(text) if o["kind"] == kind}

    return objects


def selects(monitor, deployment):
    """Whether it finds the Deployment's pods, and their port."""
    spec, pod = monitor["spec"], deployment["spec"]["template"]
    labels = pod["metadata"]["labels"]
    namespaces = spec.get("namespaceSelector", {"matchNames": [monitor["metadata"]["namespace"]]})
    ports = {port["name"] for port in pod["spec"]["containers"][0]["ports"]}
    return (
        (namespaces.get("any") or deployment["metadata"]["namespace"] in namespaces["matchNames"])
        and spec["selector"].get("matchLabels", {}).items() <= labels.items()
        and all(
            e["key"] in labels and labels[e["key"]] in e["values"]
            for e in spec["selector"].get("matchExpressions", [])
        )
        and {endpoint["port"] for endpoint in spec["podMetricsEndpoints"]} <= ports
    )


def test_nothing_is_monitored_unasked(rendered):
    assert not rendered("PodMonitor") and not rendered("ConfigMap")


def test_each_pod_has_one_monitor(rendered):
    monitors = rendered("PodMonitor", "podMonitor.enabled=true", *SERVERS)
    assert {
        name: [key for key, monitor in monitors.items() if selects(monitor, deployment)]
        for name, deployment in rendered("Deployment", *SERVERS).items()
    } == {
        "shoal-operator": ["shoal-operator"],
        "a-serve": ["shoal-servers"],
        "b-serve": ["shoal-servers"],
    }
    assert monitors["shoal-jobs"]["spec"]["namespaceSelector"] == {"any": True}


def test_a_jobs_series_get_the_labels_that_the_dashboard_uses(rendered):
    values = ("enabled=true", "interval=1m", "labels.release=ours")
    monitors = rendered("PodMonitor", "namespaces={a,b}", *(f"podMonitor.{v}" for v in values))
    assert set(monitors) == {"shoal-operator", "shoal-jobs"}
    jobs = monitors["shoal-jobs"]
    assert jobs["metadata"]["labels"]["release"] == "ours"
    assert jobs["spec"]["namespaceSelector"] == {"matchNames": ["a", "b"]}
    assert [
        (e["port"], e["interval"], [r["targetLabel"] for r in e["relabelings"][1:]])
        for e in jobs["spec"]["podMetricsEndpoints"]
    ] == [(port, "1m", ["shoal_job", "role", "member"]) for port in ("http", "metrics")]


def test_the_dashboard_arrives_whole(rendered):
    [config] = rendered("ConfigMap", "grafanaDashboard.enabled=true").values()
    assert config["metadata"]["labels"]["grafana_dashboard"] == "1"
    assert json.loads(config["data"]["shoal.json"]) == json.loads(
        (CHART / "files/grafana-dashboard.json").read_text()
    )


@pytest.mark.parametrize("log_format", ["text", "json"])
def test_the_log_format_reaches_the_operator_and_the_servers(rendered, log_format):
    for deployment in rendered("Deployment", f"logFormat={log_format}", *SERVERS).values():
        arguments = deployment["spec"]["template"]["spec"]["containers"][0]["args"]
        assert ("--log-format=json" in arguments) == (log_format == "json")


def test_the_values_of_an_earlier_chart_will_do(rendered):
    """As after `helm upgrade --reuse-values`."""
    absent = (f"{name}=null" for name in ("podMonitor", "grafanaDashboard", "logFormat"))
    assert rendered("Deployment", *absent, *SERVERS)
