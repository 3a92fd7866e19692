// What a stream shows in place of progress and evaluations.

const behind = ({ lagRecords, lagSeconds }) =>
  lagRecords > 0 ? `${duration(lagSeconds)} behind` : "caught up";

function showStreamProgress({ status }) {
  const { records, stream } = status;
  const skipped = records.skipped ? ` · ${whole(records.skipped)} skipped` : "";
  say("stream-records", whole(records.trained));
  say("stream-remark", `records of the stream trained${skipped}`);
  say("stream-lag", hasEnded(status) || records.total === 0 ? "" : behind(stream));
}

// As in figuresOf().
function* streamFiguresOf(stream) {
  const [metric] = metricsIn([stream.metrics]);
  if (metric) {
    const [head] = headsOf(stream)[0] ?? [];
    const of = `${head ? `${head}, ` : ""}last ${compact(stream.windowRecords)} records`;
    yield [metricName(metric), precise(stream.metrics[metric]), of];
  }
  yield ["Lag", duration(stream.lagSeconds), counted(stream.lagRecords, "record")];
}

function publishedFigureOf({ published }) {
  if (!published) return ["Published", "–", "none yet"];
  const which = `checkpoint ${whole(published.number)}, version ${whole(published.modelVersion)}`;
  return ["Published", clock(published.time), which];
}

function showHeldBack(stream) {
  byId("held-back").hidden = !stream?.heldBack;
  if (!stream?.heldBack) return;
  const { heldBack, published } = stream;
  say("held-back-why", `It broke away from its course: ${heldBack}.`);
  say(
    "held-back-served",
    published
      ? `Servers keep checkpoint ${whole(published.number)}, of ${dateAndClock(published.time)}.`
      : "No model has been published.",
  );
}

// A model without heads has one row.
function showWindow(stream) {
  const heads = headsOf(stream).map(([name, metrics]) => [[name], metrics]);
  const only = stream.metrics ? [[[], stream.metrics]] : [];
  showMetricsTable("heads", heads.length ? ["Head"] : [], heads.length ? heads : only);
  say("heads-title", "Window");
  const records = counted(stream.windowRecords, "record");
  say("heads-version", `the last ${records}, each scored before it was learned from`);
}

// The history has only the first head's metrics.
function windowSeriesOf(stream, points, metric) {
  const [head] = headsOf(stream)[0] ?? [];
  say("evaluation-title", head ? `Window: ${head}` : "Window");
  return { label: metricName(metric), points, value: (point) => point.metrics?.[metric] };
}
