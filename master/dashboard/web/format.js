// Numbers and times, for people.

const formatter = (options) => new Intl.NumberFormat("en-US", options).format;
const whole = formatter({ maximumFractionDigits: 0 });
const compact = formatter({ notation: "compact", maximumSignificantDigits: 3 });
const brief = formatter({ maximumSignificantDigits: 4 });

// JSON has null for a number that is not finite.
const precise = (number) => (number == null ? "–" : number.toPrecision(4));

const counted = (number, noun) => `${whole(number)} ${noun}${number === 1 ? "" : "s"}`;

function bytes(count) {
  return count < 2 ** 30 ? `${whole(count / 2 ** 20)} MiB` : `${(count / 2 ** 30).toFixed(1)} GiB`;
}

// In its two largest units, such as 3m 20s.
function duration(exactSeconds) {
  const seconds = exactSeconds < 10 ? Number(exactSeconds.toFixed(1)) : Math.round(exactSeconds);
  const units = [
    ["d", 86400],
    ["h", 3600],
    ["m", 60],
    ["s", 1],
  ];
  if (seconds < 60) return `${seconds}s`;
  const [[large, largeSize], [small, smallSize]] = units.filter(([, size]) => seconds >= size);
  const rest = Math.floor((seconds % largeSize) / smallSize);
  return `${Math.floor(seconds / largeSize)}${large}${rest ? ` ${rest}${small}` : ""}`;
}

const timeFormatter = (options) => {
  const { format } = new Intl.DateTimeFormat(undefined, { hourCycle: "h23", ...options });
  return (time) => format(new Date(time));
};
const clock = timeFormatter({ timeStyle: "medium" });
const dateAndClock = timeFormatter({ dateStyle: "medium", timeStyle: "long" });

// The most telling first. The two that end in "At" stand for a metric at each k.
const METRIC_NAMES = {
  auc: "AUC",
  gauc: "Group AUC",
  accuracy: "Accuracy",
  rmse: "RMSE",
  mae: "MAE",
  recallAt: "Recall@",
  ndcgAt: "NDCG@",
  logLoss: "Log loss",
  normalizedEntropy: "Normalized entropy",
  prAuc: "PR AUC",
  calibration: "Calibration",
};

const stemAndK = (metric) => /^(\D*)(\d*)$/.exec(metric)?.slice(1) ?? [];

function metricName(metric = "") {
  const [stem, k] = stemAndK(metric);
  return METRIC_NAMES[stem] + k;
}

// Those that are in any of these sets of metrics.
function metricsIn(sets) {
  const found = [...new Set(sets.flatMap((metrics) => Object.keys(metrics ?? {})))];
  return Object.keys(METRIC_NAMES).flatMap((stem) =>
    found
      .filter((metric) => stemAndK(metric)[0] === stem)
      .sort((a, b) => stemAndK(a)[1] - stemAndK(b)[1]),
  );
}

// Of an evaluation or a segment. No head stands for the first, or for a model without heads.
const metricsOfHead = (owner, head) => (head ? owner.heads?.[head] : owner.metrics);

const metricsOf = ({ evaluations }, head) =>
  metricsIn(evaluations.map((evaluation) => metricsOfHead(evaluation, head)));

// That of the model which the job keeps, so far.
const keptEvaluation = ({ evaluations, bestModelVersion }) =>
  evaluations.find(({ modelVersion }) => modelVersion === bestModelVersion) ?? evaluations.at(-1);

const hasEnded = ({ phase }) => phase !== "Pending" && phase !== "Running";
