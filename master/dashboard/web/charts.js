// The charts, which share a timeline. One that has nothing to show is left out.

Chart.defaults.font.family = "system-ui, sans-serif";
Chart.defaults.font.size = 11;

function axis(options, ticks) {
  return {
    type: "linear",
    grid: { color: themed("line"), drawBorder: false, tickLength: 0 },
    ticks: { color: themed("quiet"), padding: 6, ...ticks },
    ...options,
  };
}

function chartOptions(timeline, { fromZero, ceiling, beside }) {
  const withFewTicks = (ticks) => ({ maxTicksLimit: 6, includeBounds: false, ...ticks });
  const roundTimes = (scale) => {
    // A chart that is still hidden has no width.
    const step = timeline.tickStep(Math.max(1, Math.min(8, scale.chart.width / 80)));
    scale.ticks = Array.from({ length: scale.max / step + 1 }, (_, i) => ({ value: i * step }));
  };
  return {
    animation: false,
    maintainAspectRatio: false,
    layout: { padding: { top: 16, right: 6 } },
    interaction: { mode: "index", intersect: false },
    scales: {
      x: axis(
        {
          min: 0,
          max: timeline.end || 1,
          afterBuildTicks: roundTimes,
          grid: { display: false, drawBorder: false },
        },
        { callback: duration, maxRotation: 0, padding: 0 },
      ),
      y: axis(
        { beginAtZero: fromZero, max: ceiling },
        withFewTicks({ callback: (y) => (y < 1000 ? brief(y) : compact(y)) }),
      ),
      beside: axis(
        {
          display: Boolean(beside),
          position: "right",
          beginAtZero: true,
          grace: 1,
          grid: { display: false, drawBorder: false },
        },
        withFewTicks({ precision: 0 }),
      ),
    },
    plugins: {
      legend: { display: false },
      tooltip: {
        displayColors: false,
        footerFont: { weight: "normal" },
        callbacks: {
          title: ([{ raw }]) => `${duration(raw.x)}, version ${whole(raw.modelVersion)}`,
          label: ({ dataset, raw }) => `${dataset.label}: ${brief(raw.y)}`,
          footer: ([{ chart, raw }]) => marksNear(chart, raw.x),
        },
      },
    },
  };
}

// `beside` is a second series, of counts, with an axis of its own.
function plot(id, timeline, marks, series) {
  const { label, points, value, fromZero = false, dotted = false, beside } = series;
  const shown = points.filter((point) => value(point) != null);
  const dataOf = (read) =>
    shown.map((point) => ({ x: point.x, y: read(point), modelVersion: point.modelVersion }));
  byId(id).hidden = shown.length === 0;
  if (shown.length === 0) return;

  const canvas = byId(id).querySelector("canvas");
  canvas.ariaLabel = `${label}, from ${brief(value(shown[0]))} to ${brief(value(shown.at(-1)))}`;
  const chart =
    Chart.getChart(canvas) ?? new Chart(canvas, { type: "line", plugins: [marksPlugin] });
  const accent = themed("accent");
  const datasets = [
    {
      label,
      data: dataOf(value),
      borderColor: accent,
      borderWidth: 2,
      borderJoinStyle: "round",
      backgroundColor: `${accent}1c`,
      fill: fromZero,
      pointBackgroundColor: accent,
      pointRadius: (dotted && shown.length < 50) || shown.length === 1 ? 3 : 0,
      clip: series.ceiling ? 0 : false,
    },
  ];
  if (beside) {
    datasets.push({
      label: beside.label,
      data: dataOf(beside.value),
      yAxisID: "beside",
      borderColor: themed("quiet"),
      borderWidth: 1,
      stepped: true,
      pointRadius: 0,
    });
  }
  // Chart.js knows a dataset by its object, and would drop the tooltip of a new one.
  chart.data.datasets = datasets.map((dataset, i) =>
    Object.assign(chart.data.datasets[i] ?? {}, dataset),
  );
  chart.marks = marks;
  chart.options = chartOptions(timeline, series);
  chart.update();
}

// Over two seconds or more, since work is reported in lumps. A program without data counts no
// records, so its pace is that of its versions.
function throughputOf(status, points) {
  const [count, label] =
    status.records.total > 0 ? ["records", "records/s"] : ["modelVersion", "versions/s"];
  const gains = points.map((point, i) =>
    Math.max(0, point[count] - points[Math.max(0, i - 1)][count]),
  );
  const paced = points.map((point, i) => {
    let [from, gained] = [i, 0];
    for (; from > 0 && point.x - points[from].x < 2; from -= 1) gained += gains[from];
    const seconds = point.x - points[from].x;
    return { ...point, pace: seconds > 0 ? gained / seconds : null };
  });
  return { label, points: paced, value: (point) => point.pace };
}

// The first losses may dwarf all that follow. They run off the top, but no later one does.
function lossCeiling(points) {
  const losses = points.map(({ loss }) => loss).filter(Number.isFinite);
  const later = losses.slice(Math.floor(losses.length / 20));
  const ceiling = 2 * Math.max(...later) - Math.min(...later);
  return ceiling > later[0] && ceiling < Math.max(...losses) ? ceiling : undefined;
}

function evaluationSeriesOf({ evaluations }, timeline, metric) {
  return {
    label: metricName(metric),
    points: evaluations.map((one) => ({ ...one, x: timeline.atVersion(one.modelVersion) })),
    value: (evaluation) => metricsOfHead(evaluation, chosenHead())?.[metric],
    dotted: true,
  };
}

function showCharts({ status, events, history }) {
  const timeline = new Timeline(history.points);
  const { points } = timeline;
  const marks = marksOf(events.events, timeline);
  const choice = byId("metric");
  const metrics = status.stream
    ? metricsIn(points.map((point) => point.metrics))
    : metricsOf(status, chosenHead());
  fill(
    choice,
    metrics.map((name) => new Option(metricName(name), name)),
  );
  const throughput = throughputOf(status, points);
  say("throughput-unit", `${throughput.label}, and workers in grey`);

  const all = {
    loss: { label: "Loss", points, value: (point) => point.loss, ceiling: lossCeiling(points) },
    evaluation: status.stream
      ? windowSeriesOf(status.stream, points, choice.value)
      : evaluationSeriesOf(status, timeline, choice.value),
    lag: { label: "Lag", points, value: (point) => point.lagSeconds, fromZero: true },
    throughput: {
      ...throughput,
      fromZero: true,
      beside: { label: "Workers", value: (point) => point.workers },
    },
    staleness: { label: "Staleness", points, value: (point) => point.staleness, fromZero: true },
  };
  for (const [id, series] of Object.entries(all)) plot(id, timeline, marks, series);
  byId("course").hidden = Object.keys(all).every((id) => byId(id).hidden);
  showLegend(marks);
}
