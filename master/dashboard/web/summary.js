// The top of the page: the phase, the progress and the headline figures.

function timeLeft({ status, history }, done) {
  const { total, perSecond } = status.records;
  if (hasEnded(status)) {
    const { end } = new Timeline(history.points);
    return end > 0 ? `trained for ${duration(end)}` : "";
  }
  const isMoving = status.activity === "training" && perSecond > 0;
  return isMoving ? `about ${duration(Math.ceil((total - done) / perSecond))} left` : "";
}

function showProgress(account) {
  const { records, epoch, epochs, phase, stream } = account.status;
  byId("progress").hidden = Boolean(stream) || records.total === 0;
  byId("stream").hidden = !stream;
  if (stream) return showStreamProgress(account);
  if (records.total === 0) return;
  const done = records.trained + records.skipped;
  const skipped = records.skipped ? ` · ${whole(records.skipped)} skipped` : "";
  say("percent", `${Math.floor((100 * done) / records.total)}%`);
  const share = `${whole(done)} of ${counted(records.total, "record")}`;
  say("records", `${share}${skipped} · epoch ${epoch} of ${epochs}`);
  say("time-left", timeLeft(account, done));
  Object.assign(byId("bar"), { className: phase, max: records.total, value: done });
}

// Each is a name, a value and a remark.
function* figuresOf(status) {
  const { records, gradients, tasks, checkpoint, stream } = status;
  if ("loss" in status) yield ["Loss", precise(status.loss), "moving average"];
  const [metric] = metricsOf(status);
  if (metric) {
    const { metrics, modelVersion } = keptEvaluation(status);
    const best = modelVersion === status.bestModelVersion;
    yield [
      metricName(metric),
      precise(metrics?.[metric]),
      `${best ? "best, " : ""}at version ${whole(modelVersion)}`,
    ];
  }
  if (stream) yield* streamFiguresOf(stream);
  if (records.total > 0) {
    yield [
      "Records a second",
      whole(records.perSecond),
      hasEnded(status) ? "over the whole job" : "lately",
    ];
  }
  if (records.total > 0 && !stream) {
    yield [
      "Tasks",
      `${whole(tasks.done)} / ${whole(tasks.total)}`,
      `${whole(tasks.requeued)} requeued`,
    ];
  }
  yield ["Model version", whole(status.modelVersion), counted(gradients.stale, "stale gradient")];
  if (stream) yield publishedFigureOf(stream);
  else if (!checkpoint) yield ["Checkpoint", "–", "none yet"];
  else yield ["Checkpoint", clock(checkpoint.time), `at version ${whole(checkpoint.modelVersion)}`];
}

function showSummary(account) {
  const { status } = account;
  document.title = `${status.name} · ${status.phase} · Shoal`;
  say("name", status.name);
  say("phase", status.phase);
  say("activity", status.activity === "waiting" ? "waiting for records" : status.activity);
  showHeldBack(status.stream);
  const repeatsNotice = status.stream?.heldBack && status.message.includes(status.stream.heldBack);
  say("message", repeatsNotice ? "" : [status.reason, status.message].filter(Boolean).join(": "));
  byId("phase").className = `pill ${status.phase}`;
  byId("message").classList.toggle("Failed", status.phase === "Failed");
  showProgress(account);
  fill(
    byId("figures"),
    [...figuresOf(status)].map(([name, value, remark]) =>
      element(
        "div",
        {},
        quiet(name, "dt"),
        element("dd", { className: "value" }, value),
        quiet(remark, "dd"),
      ),
    ),
  );
}
