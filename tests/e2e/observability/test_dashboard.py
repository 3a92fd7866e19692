"""The dashboard and report.html, in Chromium."""

import json
import re
import shutil
from signal import SIGCONT, SIGINT, SIGKILL, SIGSTOP

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.e2e.event_files import reader_of, scalars
from tests.e2e.helpers import (
    Workspace,
    assert_fails,
    eventually,
    has_replicas,
    merged,
    small_deepfm,
)
from tests.e2e.observability.streams import RECORDS, spoil, start_stream
from tests.e2e.ports import token_of
from tests.e2e.recommenders.shop import HEADS, read, shop_spec, write
from tools.job import pids, shoal

CHROMIUM = shutil.which("chromium")
pytestmark = pytest.mark.skipif(not CHROMIUM, reason="there is no chromium")
expect.set_options(timeout=60_000)

LOOPBACK_ONLY = [
    "--disable-background-networking",
    "--disable-component-update",
    "--no-proxy-server",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]
HOSTILE = "</script><img src=x onerror=alert(1)><!--<script>'\"&amp;\n{{script}}" + "long" * 30
PHONE = {"width": 320, "height": 640}


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=CHROMIUM, args=LOOPBACK_ONLY)
        yield browser
        browser.close()


@pytest.fixture
def page(browser):
    """It must not throw, break its policy, or ask anybody but the place that it came from."""
    with browser.new_context() as context:
        context.set_default_timeout(60_000)
        page = context.new_page()
        urls, complaints = [], []
        context.on("request", lambda request: urls.append(request.url))
        context.on("weberror", lambda thrown: complaints.append(thrown.error.stack))
        context.on("console", lambda message: complaints.append(message.text))
        yield page
        page.unroute_all(behavior="ignoreErrors")
        assert [text for text in complaints if "Failed to load resource" not in text] == []
        own = re.escape(page.url.rstrip("/")) + r"/?(v1/job[/a-z]*)?|file:.*/report\.html"
        assert [url for url in urls if not re.fullmatch(own, url)] == []


def paused_spec(work, **changes):
    return work.proof(1000, worker={"replicas": 0}, **changes)


@pytest.fixture(scope="module")
def paused(tmp_path_factory):
    with Workspace(tmp_path_factory.mktemp("paused")) as work:
        job = work.start(paused_spec(work))
        job.wait_for(has_replicas("ps", 1))
        yield job


def answer(page, route, body):
    page.route(f"**/v1/job{route}", lambda asked: asked.fulfill(json=body))


def open_report(page, output):
    page.context.set_offline(True)
    page.goto((output / "report.html").as_uri())


def drawn(page, chart):
    """The values of a chart's line."""
    values = "canvas => Chart.getChart(canvas).data.datasets[0].data.map(point => point.y)"
    return page.locator(f"#{chart} canvas").evaluate(values)


def assert_fits_a_phone(page):
    page.set_viewport_size(PHONE)
    eventually(lambda: page.evaluate("document.documentElement.scrollWidth") <= PHONE["width"])


def scale(page, token, **counts):
    for role, count in counts.items():
        page.locator(f"#scale [name={role}]").fill(str(count))
    page.locator("#scale [name=token]").fill(token)
    page.keyboard.press("Enter")


def test_a_job_is_shown_as_it_runs_and_in_its_report(work, clicks, page):
    job = work.start(small_deepfm(clicks, training={"epochs": 1000}, worker={"replicas": 1}))
    job.wait_for(lambda status: status["evaluations"])
    page.goto(job.url)
    expect(page.locator("#time-left")).to_contain_text("left")
    # What happens within the first second is not marked.
    eventually(lambda: len((job.get("/v1/job/history") or {"points": []})["points"]) > 5)

    scale(page, token_of(job), workers=2, ps=2)
    expect(page.locator("#scale-result")).to_have_text("Scaling to 2 workers and 2 ps.")
    expect(page.locator("#ps li")).to_contain_text(["ps-04 partitions", "ps-14 partitions"])
    expect(page.locator("#partitions-count")).to_have_text("8 of 8 served")
    job.signal(pids(job.wait_for(has_replicas("workers", 2)), "workers")[0], SIGKILL)
    marks = ["▲ joined", "◆ partitions moved", "✕ lost"]
    expect(page.locator("#legend li")).to_contain_text(marks)
    expect(page.locator("#events")).to_contain_text("worker-0 was lost")
    assert_fits_a_phone(page)

    job.process.send_signal(SIGINT)
    final = job.finish(exit_status=130)
    with page.context.new_page() as report:
        open_report(report, work.output)
        expect(report.locator("#phase")).to_have_text("Suspended")
        expect(report.locator("#legend li")).to_contain_text(marks)
        assert min(drawn(report, "loss")) > 0
        assert max(drawn(report, "throughput")) > 0
        assert drawn(report, "staleness")
        metrics = [evaluation["metrics"] for evaluation in final["evaluations"]]
        assert drawn(report, "evaluation") == [one["auc"] for one in metrics]
        report.get_by_label("Metric").select_option("Log loss")
        assert drawn(report, "evaluation") == [one["logLoss"] for one in metrics]


def test_the_report_of_a_job_without_evaluation(work, page):
    work.train(work.proof(1000))
    open_report(page, work.output)
    expect(page.locator("#phase")).to_have_text("Succeeded")
    expect(page.locator("#percent")).to_have_text("100%")
    for absent in ("#evaluation", "#evaluations", "#scale", "#away"):
        expect(page.locator(absent)).to_be_hidden()
    assert "Released under the MIT License" in page.content()
    background = "getComputedStyle(document.body).backgroundColor"
    light = page.evaluate(background)
    page.emulate_media(color_scheme="dark")
    assert page.evaluate(background) != light
    assert_fits_a_phone(page)


def test_the_report_shows_heads_calibration_segments_and_importances(work, page):
    shoal("generate", work.folder, "--kind=shop", "--rows=8000")
    table = read(work.folder / "eval.tsv").replace({"country": {"DE": HOSTILE.replace("\n", "")}})
    write(table, work.folder / "eval.tsv")
    asked = {"groupBy": "user", "segments": ["country"], "importance": True}
    (evaluation,) = work.train(shop_spec(work.folder, heads=HEADS[:3], evaluation=asked))[
        "evaluations"
    ]
    open_report(page, work.output)
    expect(page.locator("#heads td:first-child")).to_have_text(["click", "buy", "spend"])
    expect(page.locator("#heads th")).to_contain_text(["AUC", "Group AUC", "RMSE", "NDCG@10"])
    expect(page.locator("#segments")).to_contain_text("country: </script><img src=x")
    features = [one["feature"] for one in evaluation["importances"]]
    expect(page.locator("#importances td:first-child")).to_have_text(features)
    for plot in evaluation["calibrationPlots"]:
        page.locator("#head").select_option(plot["head"])
        assert drawn(page, "calibration") == [point["observed"] for point in plot["points"]]
        assert drawn(page, "evaluation") == [evaluation["heads"][plot["head"]]["auc"]]
    page.locator("#head").select_option("spend")
    expect(page.locator("#calibration")).to_be_hidden()
    expect(page.locator("#segments th")).to_contain_text(["RMSE"])
    assert_fits_a_phone(page)


def test_a_stream_is_shown_as_it_runs_in_its_report_and_in_tensorboard(work, page):
    job = start_stream(work)
    page.goto(job.url)
    expect(page.locator("#stream-records")).to_have_text(f"{RECORDS:,}")
    expect(page.locator("#stream-lag")).to_have_text("caught up")
    expect(page.locator("#activity")).to_have_text("waiting for records")
    expect(page.locator("#heads td:first-child")).to_have_text(["click", "buy", "spend"])
    expect(page.locator("#figures dt")).to_contain_text(["AUC", "Lag", "Published"])
    expect(page.locator("#held-back")).to_be_hidden()
    expect(page.locator("[aria-label=Progress]")).not_to_contain_text(
        re.compile("NaN|undefined|epoch|%|left|Tasks")
    )

    stream = spoil(work, job)["stream"]
    notice = [stream["heldBack"], f"Servers keep checkpoint {stream['published']['number']},"]
    expect(page.locator("#held-back p")).to_contain_text(notice)
    expect(page.locator("#message")).to_be_hidden()
    expect(page.locator("#events .Published")).to_be_visible()
    assert_fits_a_phone(page)
    eventually(lambda: "metrics" in (job.get("/v1/job/history") or {"points": [{}]})["points"][-1])

    job.process.send_signal(SIGINT)
    job.finish(exit_status=130)
    with page.context.new_page() as report:
        open_report(report, work.output)
        expect(report.locator("#held-back p")).to_contain_text(notice)
        expect(report.locator("#evaluation-title")).to_have_text("Window: click")
        assert drawn(report, "lag")
        report.get_by_label("Metric").select_option("Log loss")
        assert drawn(report, "evaluation")
    assert {"stream/lagSeconds", "window/auc"} < set(scalars(reader_of(work.output)))


def test_a_job_without_data(work, page):
    job = work.start({"model": {"type": "custom"}, "worker": {"replicas": 0, "command": ["true"]}})
    job.wait_for(has_replicas("ps", 1))
    page.goto(job.url)
    expect(page.locator("#figures")).to_contain_text("Model version")
    expect(page.locator("#progress")).to_be_hidden()
    expect(page.locator("#job")).not_to_contain_text(re.compile("NaN|undefined"))


@pytest.mark.parametrize("column", ["</script><img src=x onerror=f()>", "<!--<script>'\"\n&amp;"])
def test_a_columns_name_stays_text_in_the_report(work, page, column):
    work.write("odd.jsonl", json.dumps({column: "</script><b>", "label": 1}) + "\n")
    data = {"train": ["odd.jsonl"], "features": [{"type": "numeric", "columns": [column]}]}
    final = work.start(work.proof(0, data=data)).finish(exit_status=1)
    assert column[:12] in final["message"]
    open_report(page, work.output)
    assert page.locator("#message").text_content() == f"BadData: {final['message']}"
    expect(page.locator("body img, body b")).to_have_count(0)
    assert_fits_a_phone(page)


def test_whatever_the_master_says_stays_text(paused, page):
    status = merged(
        paused.wait_for(bool), {"name": HOSTILE, "message": HOSTILE, "activity": HOSTILE}
    )
    status["ps"]["members"][0]["id"] = HOSTILE
    answer(page, "", status)
    answer(page, "/events", {"events": [{**paused.events()[0], "message": HOSTILE}]})
    refusal = {"error": {"message": HOSTILE}}
    page.route("**/v1/job/scale", lambda asked: asked.fulfill(status=409, json=refusal))
    page.goto(paused.url)
    scale(page, "any", workers=1)
    expect(page.locator("#scale-result")).to_contain_text("onerror")
    for place in ("#name", "#message", "#activity", "#ps strong", "#events p", "#scale-result"):
        assert page.locator(place).text_content() == HOSTILE
    expect(page.locator("body img")).to_have_count(0)
    assert_fits_a_phone(page)


def test_whatever_a_stream_says_stays_text(paused, page):
    window = {"windowRecords": 1, "metrics": {"auc": 0.5}, "heads": {HOSTILE: {"auc": 0.5}}}
    stream = {"lagRecords": 1200, "lagSeconds": 200, "heldBack": HOSTILE, **window}
    answer(page, "", merged(paused.wait_for(bool), {"stream": stream, "records": {"total": 1200}}))
    page.goto(paused.url)
    expect(page.locator("#stream-lag")).to_have_text("3m 20s behind")
    expect(page.locator("#held-back")).to_contain_text("No model has been published")
    for place in ("#held-back-why", "#heads", "#figures"):
        assert HOSTILE in page.locator(place).text_content()
    expect(page.locator("body img")).to_have_count(0)
    assert_fits_a_phone(page)


def test_charts_appear_once_training_begins(paused, page):
    history = {"points": []}
    answer(page, "/history", history)
    page.goto(paused.url)
    expect(page.locator("#ps-count")).to_have_text("1 of 1")
    expect(page.locator("#course")).to_be_hidden()
    point = {"modelVersion": 1, "records": 1, "workers": 1}
    history["points"] = [
        {**point, "time": f"2026-01-01T00:00:0{second}Z", "loss": loss}
        for second, loss in enumerate([0.7, 0.6, 0.5])
    ]
    expect(page.locator("#loss")).to_be_visible()
    assert drawn(page, "loss") == [0.7, 0.6, 0.5]


def test_the_policy_allows_nothing_but_the_page(paused, page):
    policy = page.goto(paused.url).headers["content-security-policy"]
    assert "default-src 'none'" in policy
    assert "frame-ancestors 'none'" in policy
    assert "unsafe" not in policy


def test_a_refused_scale_request_says_why(paused, page):
    page.goto(paused.url)
    scale(page, token_of(paused), ps=9)
    expect(page.locator("#scale-result")).to_contain_text("must be at most 8")
    scale(page, "wrong€", ps=2)
    expect(page.locator("#scale-result")).to_have_text("That is not this job's token.")
    assert paused.wait_for(bool)["ps"]["desired"] == 1


def test_an_autoscaled_role_has_bounds_and_no_control(work, page):
    job = work.start(paused_spec(work, ps={"autoscale": {"maxReplicas": 8}}))
    job.wait_for(has_replicas("ps", 1))
    page.goto(job.url)
    expect(page.locator("#scale")).to_contain_text("autoscaled, 1 to 8")
    expect(page.locator("#scale [name=ps]")).to_be_hidden()
    scale(page, token_of(job), workers=1)
    work.assert_exactly_once(job.finish())


def test_a_job_that_needs_the_token_for_reading_asks_for_it(work, page):
    job = work.start(paused_spec(work, security={"tokenForReading": True}))
    eventually(lambda: (work.output / "status.json").exists())
    page.goto(job.url)
    field = page.locator("#unlock [name=token]")
    expect(field).to_be_focused()
    field.fill("wrong")
    field.press("Enter")
    expect(page.locator("#unlock-result")).to_have_text("That is not this job's token.")
    expect(page.locator("#job")).to_be_hidden()
    field.fill(token_of(job))
    field.press("Enter")
    page.locator("#scale [name=ps]").fill("2")
    page.get_by_role("button", name="Scale").click()
    expect(page.locator("#ps-count")).to_have_text("2 of 2")
    expect(field).to_be_hidden()


def test_it_says_when_the_master_is_away_and_carries_on(work, page):
    job = work.start(paused_spec(work))
    master = job.wait_for(has_replicas("ps", 1))["master"]["pid"]
    page.goto(job.url)
    expect(page.locator("#ps-count")).to_have_text("1 of 1")
    job.process.send_signal(SIGSTOP)  # So that no other master takes its place yet.
    job.signal(master, SIGKILL)
    expect(page.get_by_role("alert")).to_contain_text("The master is away")
    expect(page.locator("#name")).to_have_text("job")
    job.process.send_signal(SIGCONT)
    expect(page.locator("#away")).to_be_hidden()
    expect(page.locator("#events")).to_contain_text("a new master has taken over")


@pytest.mark.parametrize("prefix", ["/services/job-master:8080/proxy/", "/proxy"])
def test_behind_a_path_prefix(paused, page, prefix):
    def forward(asked):
        asked.fulfill(response=asked.fetch(url=asked.request.url.replace(prefix.rstrip("/"), "")))

    page.route(re.compile(re.escape(paused.url + prefix)), forward)
    page.goto(paused.url + prefix)
    expect(page.locator("#ps-count")).to_have_text("1 of 1")


def test_it_says_how_many_partitions_have_only_one_copy(work, page):
    job = work.start(work.proof(1000, training={"epochs": 100_000}, ps={"copies": 2}))
    job.wait_for(lambda status: status["modelVersion"] > 0)
    job.scale(workers=0)
    page.goto(job.url)
    expect(page.locator("#partitions-count")).to_have_text("8 of 8 served, 8 with only one copy")
    job.scale(ps=2)
    expect(page.locator("#partitions-count")).to_have_text("8 of 8 served, each with two copies")
    expect(page.locator("#ps li").first).to_contain_text("4 partitions, 4 copied")


def test_a_thousand_workers_and_the_most_partitions(paused, page):
    status = paused.wait_for(bool)
    [ps] = status["ps"]["members"]
    for role, name, count in (("workers", "worker", 1000), ("ps", "ps", 256)):
        members = [{**ps, "id": f"{name}-{i}", "records": 0} for i in range(count)]
        status[role] = {"desired": count, "replicas": count, "members": members}
    holdings = [
        {"ps": f"ps-{i}", "serving": [*range(i, 16_384, 256)], "loading": [i + 1]}
        for i in range(256)
    ]
    answer(page, "", status)
    answer(page, "/partitions", {"partitions": 16_384, "holdings": holdings})
    page.goto(paused.url)
    expect(page.locator("#workers li")).to_have_count(1000)
    expect(page.locator("#partitions-count")).to_have_text("16,384 of 16,384 served, 256 loading")
    assert page.locator("#map").bounding_box()["height"] < page.viewport_size["height"]
    assert_fits_a_phone(page)


def test_a_job_that_goes_on_takes_its_report_away(work):
    work.train(work.proof(1000))
    job = work.start(paused_spec(work, training={"epochs": 2}))
    eventually(lambda: not (work.output / "report.html").exists())
    job.scale(workers=1)
    job.finish()
    assert '"epochs":2' in (work.output / "report.html").read_text()


def test_files_in_the_way_are_kept_and_do_not_fail_the_job(work):
    work.output.mkdir()
    mine = [work.write(f"out/{name}", "mine") for name in ("report.html", "tensorboard")]
    assert_fails(work.attempt(work.proof(1000)), 0, "report.html is not a job's")
    assert [path.read_text() for path in mine] == ["mine", "mine"]
    assert json.loads((work.output / "status.json").read_text())["phase"] == "Succeeded"
