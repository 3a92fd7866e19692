// The lists of events and of evaluations, newest first.

function showEvents({ events }) {
  const wanted = events.filter(
    ({ type }) => type !== "Checkpointed" || byId("with-checkpoints").checked,
  );
  fill(
    byId("events"),
    wanted
      .reverse()
      .map(({ time, type, message }) =>
        element(
          "li",
          {},
          element(
            "time",
            { className: "quiet", dateTime: time, title: dateAndClock(time) },
            clock(time),
          ),
          element("span", { className: `pill ${type}` }, type),
          element("p", {}, message),
        ),
      ),
  );
}

function showEvaluations(status) {
  const mostRows = 1000;
  const names = metricsOf(status);
  const row = (tag, cells, className = "") =>
    element("tr", { className }, ...cells.map((cell) => element(tag, {}, cell)));
  const rows = status.evaluations
    .slice(-mostRows)
    .reverse()
    .map(({ epoch, modelVersion, metrics }) => {
      const isBest = modelVersion === status.bestModelVersion;
      const cells = [
        isBest ? `${epoch}, best` : epoch,
        whole(modelVersion),
        ...names.map((name) => precise(metrics?.[name])),
      ];
      return row("td", cells, isBest ? "best" : "");
    });
  fill(byId("evaluations"), [
    row("th", ["Epoch", "Version", ...names.map((name) => METRIC_NAMES[name])]),
    ...rows,
  ]);
  byId("evaluations-card").hidden = rows.length === 0;
}
