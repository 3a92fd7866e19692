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
  const names = metricsOf(status, chosenHead());
  const rows = status.evaluations
    .slice(-mostRows)
    .reverse()
    .map((evaluation) => {
      const { epoch, modelVersion } = evaluation;
      const metrics = metricsOfHead(evaluation, chosenHead());
      const isBest = modelVersion === status.bestModelVersion;
      const cells = [
        isBest ? `${epoch}, best` : epoch,
        whole(modelVersion),
        ...names.map((name) => precise(metrics?.[name])),
      ];
      return tableRow("td", cells, isBest ? "best" : "");
    });
  fill(byId("evaluations"), [
    tableRow("th", ["Epoch", "Version", ...names.map(metricName)]),
    ...rows,
  ]);
  byId("evaluations-card").hidden = rows.length === 0;
}
