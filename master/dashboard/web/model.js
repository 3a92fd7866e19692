// What the kept model's evaluation says in detail: its heads, its calibration, its features'
// importances and its segments. All but the first are of the head that is chosen.

const chosenHead = () => byId("head").value;

// The first head is the one whose metrics are the evaluation's own.
function headsOf(evaluation) {
  const isFirst = ([, own]) => JSON.stringify(own) === JSON.stringify(evaluation.metrics);
  return Object.entries(evaluation?.heads ?? {}).sort((a, b) => isFirst(b) - isFirst(a));
}

function showHeadChoice(status) {
  const names = headsOf(keptEvaluation(status)).map(([name]) => name);
  fill(
    byId("head"),
    names.map((name) => new Option(name, name)),
  );
  byId("head").hidden = names.length < 2;
}

// Each row is its first cells, and then its metrics.
function showMetricsTable(id, titles, rows) {
  const names = metricsIn(rows.map(([, metrics]) => metrics));
  byId(`${id}-card`).hidden = rows.length === 0;
  fill(byId(id), [
    tableRow("th", [...titles, ...names.map(metricName)]),
    ...rows.map(([cells, metrics]) =>
      tableRow("td", [...cells, ...names.map((name) => precise(metrics?.[name]))]),
    ),
  ]);
}

function showHeads(evaluation) {
  showMetricsTable(
    "heads",
    ["Head"],
    headsOf(evaluation).map(([name, metrics]) => [[name], metrics]),
  );
  say("heads-version", `at version ${whole(evaluation.modelVersion ?? 0)}`);
}

function showCalibration(points = []) {
  byId("calibration").hidden = points.length === 0;
  if (points.length === 0) return;
  const canvas = byId("calibration").querySelector("canvas");
  canvas.ariaLabel = "The observed rate against the predicted one";
  const chart = Chart.getChart(canvas) ?? new Chart(canvas, { type: "line" });
  const top = Math.max(...points.flatMap(({ predicted, observed }) => [predicted, observed]));
  const datasets = [
    {
      data: points.map(({ predicted, observed }) => ({ x: predicted, y: observed })),
      borderColor: themed("accent"),
      borderWidth: 2,
      pointBackgroundColor: themed("accent"),
    },
    {
      data: [0, top].map((x) => ({ x, y: x })),
      borderColor: themed("quiet"),
      borderWidth: 1,
      borderDash: [3, 3],
      pointRadius: 0,
    },
  ];
  chart.data.datasets = datasets.map((dataset, i) =>
    Object.assign(chart.data.datasets[i] ?? {}, dataset),
  );
  const rates = () => axis({ beginAtZero: true }, { maxTicksLimit: 6, callback: (x) => brief(x) });
  const label = ({ raw }) => `predicted ${brief(raw.x)}, observed ${brief(raw.y)}`;
  chart.options = {
    animation: false,
    maintainAspectRatio: false,
    scales: { x: rates(), y: rates() },
    plugins: {
      legend: { display: false },
      tooltip: { displayColors: false, callbacks: { title: () => "", label } },
    },
  };
  chart.update();
}

function showImportances(importances, head) {
  const changeOf = (one) => (head ? one.heads?.[head] : one.change) ?? {};
  const loss = ["logLoss", "rmse"].find((name) => importances.some((one) => name in changeOf(one)));
  const rows = importances
    .map((one) => [one.feature, (loss ? changeOf(one)[loss] : one.importance) ?? 0])
    .sort((a, b) => b[1] - a[1]);
  byId("importances-card").hidden = rows.length === 0;
  const what = loss ? `rise in ${metricName(loss)}` : "fall in NDCG";
  say("importances-of", `${head ? `${head}: ` : ""}${what} when it is shuffled`);
  const bar = (value) =>
    element("progress", { value: value > 0 ? value / rows[0][1] : 0, ariaHidden: "true" });
  fill(
    byId("importances"),
    rows.map(([feature, value]) => tableRow("td", [feature, value.toFixed(5), bar(value)])),
  );
}

function showModel(status) {
  const evaluation = keptEvaluation(status) ?? {};
  const { calibrationPlots = [], importances = [], segments = [] } = evaluation;
  const head = chosenHead();
  if (status.stream) showWindow(status.stream);
  else showHeads(evaluation);
  byId("model").hidden = false; // A chart takes its size as it is drawn.
  showCalibration(calibrationPlots.find((plot) => (plot.head ?? "") === head)?.points);
  say("calibration-of", `${head ? `${head}: ` : ""}observed against predicted`);
  showImportances(importances, head);
  showMetricsTable(
    "segments",
    ["Segment", "Records"],
    segments.map((segment) => [
      [`${segment.column}: ${segment.value || "(none)"}`, whole(segment.records)],
      metricsOfHead(segment, head),
    ]),
  );
  say("segments-of", head);
  byId("model").hidden = [...byId("model").children].every((card) => card.hidden);
}
