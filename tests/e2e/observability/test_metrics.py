"""/metrics, as promtool, Prometheus and the Grafana dashboard see it."""

import json
import os
import re
import shutil
import subprocess
import time

import pytest
import yaml

from tests.e2e.helpers import Workspace, eventually, has_replicas, small_deepfm
from tests.e2e.monitoring import (
    Prometheus,
    get,
    listening_at,
    lone_master,
    reserved_address,
    running,
    scrape,
)
from tests.e2e.observability.streams import spoil, start_stream
from tests.e2e.recommenders.shop import HEADS, shop_spec
from tests.e2e.serving import Server
from tools.job import ROOT, SHOAL, shoal

MANUAL = (ROOT / "docs/monitoring.md").read_text()
DASHBOARD = json.loads((ROOT / "deploy/helm/shoal/files/grafana-dashboard.json").read_text())

# These need a memory limit, an autoscaled role, a cluster or heads.
NOT_HERE = re.compile("ps_memory_limit_bytes|m(in|ax)_replicas|operator_api_requests_total|head_ev")
OF_A_STREAM = re.compile("shoal_job_(lag_|held_back|published_|window|head_window)")


@pytest.fixture(scope="class")
def job(tmp_path_factory, clicks):
    """It has been evaluated and saved, and trains on."""
    endless = small_deepfm(
        clicks,
        training={"epochs": 10_000},
        worker={"replicas": 1},
        security={"tokenForReading": True},
    )
    with Workspace(tmp_path_factory.mktemp("watched")) as work:
        job = work.start(endless)
        eventually((work.output / "endpoint").exists)
        job.token = (work.output / "token").read_text()
        eventually(lambda: {"checkpoint", "loss"} < set(now := status(job)) and now["evaluations"])
        yield job


@pytest.fixture(scope="class")
def stream(tmp_path_factory):
    """It is idle, and its newest model is held back."""
    with Workspace(tmp_path_factory.mktemp("stream")) as work:
        job = start_stream(work)
        assert scrape(job.url)["shoal_job_held_back"] == 0
        spoil(work, job)
        job.scale(copies=2)  # So that it has those metrics too.
        job.wait_for(lambda now: "copies" in now)
        yield job


def status(job):
    try:
        return json.loads(get(job.url, "/v1/job", job.token)[1])
    except ConnectionError:
        return {}


def addresses(job):
    now = status(job)
    return [job.url, *(now[role]["members"][0]["metricsAddress"] for role in ("workers", "ps"))]


@pytest.fixture
def operator(work):
    """One that cannot reach its API server."""
    for name in ("token", "namespace"):
        work.write(name, "default")
    shutil.copy("/etc/ssl/certs/ca-certificates.crt", work.folder / "ca.crt")
    api = f"--api-server=https://{work.enter_context(reserved_address())}"
    options = ("--image=shoal", "--listen=127.0.0.1:0", f"--credentials={work.folder}", api)
    return listening_at(work.enter_context(running(SHOAL, "operator", *options)))


def documented_config(job):
    text = re.search(r"```yaml\n(scrape_configs.*?)```", MANUAL, re.S)[1]
    text = text.replace("runs/clicks", str(job.output)).replace("http://127.0.0.1:8080", job.url)
    return yaml.safe_load(text.replace("5s", "1s"))


def documented_metrics():
    for prefix, table in re.findall(r"^\| `(\w+)`… \|.*\n((?:\|.*\n)+)", MANUAL, re.M):
        for row in table.splitlines():
            yield from (prefix + name for name in re.findall(r"`(\w+)", row.split("|")[1]))


def dashboard_queries():
    queries = [t["expr"] for panel in DASHBOARD["panels"] for t in panel.get("targets", [])]
    for variable in DASHBOARD["templating"]["list"][1:]:
        queries.append(re.fullmatch(r"label_values\((.*), \w+\)", variable["query"])[1])
    for query in queries:
        job = "stream" if OF_A_STREAM.search(query) else "job"
        for name, value in {"$namespace": ".*", "$job": job, "$__rate_interval": "1m"}.items():
            query = query.replace(name, value)
        yield query


class TestARunningJob:
    def test_the_figures_are_those_of_the_status(self, job):
        # A worker may be taken off an epoch before it hears that its last batch was accepted.
        eventually(lambda: status(job)["workers"]["members"][0]["records"] >= 40_000)
        before = status(job)
        master, worker, ps = (scrape(address, job.token) for address in addresses(job))
        after = status(job)

        def lies_between(value, read):
            return 0 < read(before) <= value <= read(after)

        assert lies_between(master["shoal_job_model_version"], lambda s: s["modelVersion"])
        assert lies_between(master["shoal_job_trained_records"], lambda s: s["records"]["trained"])
        assert lies_between(master["shoal_job_checkpoint"], lambda s: s["checkpoint"]["number"])
        assert master["shoal_job_records"] == after["records"]["total"]
        assert master['shoal_job_phase{phase="Running"}'] == 1
        assert master['shoal_job_replicas{group="worker"}'] == 1
        assert 0.5 < master['shoal_job_evaluation{metric="auc"}'] < 1
        assert abs(master["shoal_job_checkpoint_timestamp_seconds"] - time.time()) < 3600
        assert worker["shoal_worker_records_total"] >= 40_000
        assert worker['shoal_member_info{name="worker-0"}'] == 1
        assert ps["shoal_ps_rows"] == after["ps"]["members"][0]["rows"]
        assert ps['shoal_ps_partitions{state="serving"}'] == 8
        for samples in (master, worker, ps):
            assert samples["process_cpu_seconds_total"] > 0
            assert samples["process_resident_memory_bytes"] > 2**20

    def test_a_streams_figures_are_those_of_its_status(self, stream):
        shown, samples = stream.wait_for(bool)["stream"], scrape(stream.url)
        wanted = {
            "lag_records": 0,
            "lag_seconds": 0,
            "held_back": 1,
            "published_checkpoint": shown["published"]["number"],
            "published_model_version": shown["published"]["modelVersion"],
            'window{metric="auc"}': shown["metrics"]["auc"],
            'head_window{head="spend",metric="rmse"}': shown["heads"]["spend"]["rmse"],
        }
        assert {name: samples[f"shoal_job_{name}"] for name in wanted} == pytest.approx(wanted)
        assert "shoal_job_epochs" not in samples

    def test_the_manuals_alerts_are_valid(self, work):
        rules = re.search(r"```yaml\n(groups.*?)```", MANUAL, re.S)[1]
        subprocess.run(["promtool", "check", "rules", work.write("rules.yaml", rules)], check=True)
        assert set(re.findall(r"shoal_job_\w+", rules)) < set(documented_metrics())

    def test_the_manual_lists_them_all(self, job, stream):
        everyone = [*addresses(job), stream.url]
        served = {n.partition("{")[0] for a in everyone for n in scrape(a, job.token)}
        assert {n for n in served if n.startswith("shoal_") and not NOT_HERE.search(n)} == {
            n for n in documented_metrics() if not NOT_HERE.search(n)
        }

    def test_reading_takes_the_token_and_a_local_name(self, job):
        assert get(job.url, "/v1/job/targets")[0] == 401
        for address in addresses(job):
            assert get(address, "/metrics")[0] == get(address, "/metrics", "wrong")[0] == 401
            assert get(address, "/metrics", job.token, Host="example.com")[0] == 403

    def test_prometheus_has_data_for_every_panel(self, job, stream, operator, work):
        server = work.enter_context(Server(job.output, "--follow")).ready()
        server.predict({})
        others = [operator, listening_at(server.process)]
        config = documented_config(job)
        groups = [
            {"targets": others},
            {"targets": [stream.url.removeprefix("http://")], "labels": {"shoal_job": "stream"}},
        ]
        config["scrape_configs"].append(
            {"job_name": "others", "scrape_interval": "1s", "static_configs": groups}
        )
        prometheus = work.enter_context(Prometheus(work.folder, config))
        for address in others:
            scrape(address)

        def scraped():
            up = prometheus.query('max_over_time(up{shoal_job="job"}[1m]) == 1')
            return {(series["metric"]["role"], series["metric"]["member"]) for series in up}

        everyone = {("master", "master"), ("worker", "worker-0"), ("ps", "ps-0")}
        eventually(lambda: scraped() == everyone)
        for query in dashboard_queries():
            print(query)
            eventually(lambda query=query: prometheus.query(query) or NOT_HERE.search(query))


def test_members_need_no_token_unless_the_job_says_so(work):
    job = work.start(work.proof(10, worker={"replicas": 0}))
    [ps] = job.wait_for(has_replicas("ps", 1))["ps"]["members"]
    assert scrape(ps["metricsAddress"])["shoal_ps_rows"] == 0
    assert get(ps["metricsAddress"], "/v1/job")[0] == 404


def test_an_autoscaled_role_shows_its_bounds(work):
    spec = work.proof(10, worker={"replicas": 0}, ps={"autoscale": {"maxReplicas": 3}})
    job = work.start(spec)
    job.wait_for(lambda now: "autoscale" in now["ps"])
    samples = scrape(job.url)
    assert [samples[f'shoal_job_{end}_replicas{{group="ps"}}'] for end in ("min", "max")] == [1, 3]
    assert "of 1, autoscaled from 1 to 3\n" in shoal("status", work.output)


def start_member(work, role, name, master, metrics):
    env = {**os.environ, "SHOAL_TOKEN": "secret", "SHOAL_METRICS": metrics}
    log = work.enter_context((work.folder / f"{role}.log").open("w"))
    command = (SHOAL, role, "--name", name, "--master", master)
    return work.enter_context(running(*command, cwd=work.folder, env=env, stderr=log))


def start_master(work, spec):
    env = {**os.environ, "SHOAL_TOKEN": "secret"}
    return work.enter_context(lone_master(work.manifest(spec), env))


def test_a_member_tells_nothing_until_it_knows_who_may_read(work):
    master = work.enter_context(reserved_address())
    address = listening_at(start_member(work, "worker", "w", master, "127.0.0.1:0"))
    assert get(address, "/metrics")[0] == 503


def test_a_job_does_without_metrics_that_cannot_be_served(work):
    rest, rpc = start_master(work, work.proof(10))
    start_member(work, "worker", "worker-0", rpc, metrics=rest)
    start_member(work, "ps", "ps-0", rpc, metrics="nowhere")
    eventually(lambda: json.loads(get(rest, "/v1/job")[1])["records"]["trained"] == 10)
    assert "serving no metrics: SHOAL_METRICS: cannot" in (work.folder / "worker.log").read_text()
    assert '"nowhere" is not an IP address' in (work.folder / "ps.log").read_text()


def test_an_awkward_name_stays_a_labels_value(work):
    name = '<b>"a\\"} 2\nshoal_forged 1'
    rest, rpc = start_master(work, work.proof(10))
    address = listening_at(start_member(work, "worker", name, rpc, "127.0.0.1:0"))
    samples = scrape(address)
    assert samples[f"shoal_member_info{{name={json.dumps(name)}}}"] == 1
    assert "shoal_forged" not in samples
    labels = [target["labels"] for target in json.loads(get(rest, "/v1/job/targets")[1])]
    assert {"shoal_job": "job", "role": "worker", "member": name} in labels


def test_a_failed_job_tells_its_reason_and_not_its_message(work):
    spec = work.proof(0)
    work.write("proof.csv", 'id,"<b>""x""\ny"\na,1\n')
    rest, rpc = start_master(work, spec)
    start_member(work, "worker", "worker-0", rpc, "")
    failed = 'shoal_job_phase{phase="Failed"} 1'
    eventually(lambda: failed in get(rest, "/metrics")[1])
    assert 'shoal_job_info{activity="",name="job",reason="BadData"}' in scrape(rest)
    assert "<b>" in get(rest, "/v1/job")[1]
    assert "<b>" not in get(rest, "/metrics")[1]


def test_each_head_has_its_metrics(work):
    shoal("generate", work.folder, "--kind=shop", "--rows=8000")
    job = work.start(shop_spec(work.folder, heads=HEADS[:3], training={"epochs": 10**6}))
    job.wait_for(lambda status: status["evaluations"])
    served = scrape(job.url)
    assert served['shoal_job_head_evaluation{head="spend",metric="rmse"}'] > 0
