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

const METRIC_NAMES = {
  auc: "AUC",
  accuracy: "Accuracy",
  rmse: "RMSE",
  mae: "MAE",
  logLoss: "Log loss",
  prAuc: "PR AUC",
  calibration: "Calibration",
};

// Those that the job has, the most telling first.
const metricsOf = ({ evaluations }) =>
  Object.keys(METRIC_NAMES).filter((name) =>
    evaluations.some(({ metrics }) => name in (metrics ?? {})),
  );

const hasEnded = ({ phase }) => phase !== "Pending" && phase !== "Running";
