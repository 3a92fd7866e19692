// A report shows the account that it holds. The dashboard keeps asking the master for one.

let latest = JSON.parse(byId("account").textContent);
let recent = []; // The last few accounts, oldest first.

function show() {
  if (!latest) return;
  const { status } = latest;
  byId("job").hidden = false;
  byId("map").hidden = hasEnded(status);
  showSummary(latest);
  showHeadChoice(status);
  showCharts(latest);
  showModel(status);
  showEvents(latest.events);
  showEvaluations(status);
  if (hasEnded(status)) return;
  showMembers(recent);
  showPartitions(latest.partitions, status);
  showScale(status);
}

function showAway(text) {
  say("away", text);
  document.body.classList.toggle("away", Boolean(text));
}

function explainSilence(error) {
  const answer = error instanceof Refusal ? ` (${error.status}: ${error.message})` : "";
  const since = latest ? `, and this is the job as it was at ${clock(latest.time)}` : "";
  return (
    `The master is away${answer}${since}. The page carries on once a master is back. ` +
    "If the job has ended, see report.html in its output."
  );
}

// Resolves once a token has been given.
function askForToken() {
  const form = byId("unlock");
  byId("unlock-result").textContent = readingToken ? "That is not this job's token." : "";
  latest = null;
  byId("job").hidden = true;
  form.hidden = false;
  form.elements.token.select();
  form.elements.token.focus();
  return new Promise((resolve) => {
    form.onsubmit = (event) => {
      event.preventDefault();
      readingToken = form.elements.token.value;
      resolve();
    };
  });
}

async function refresh() {
  try {
    latest = await fetchAccount();
    recent = [...recent.slice(-5), latest];
  } catch (error) {
    if (error.status === 401) {
      showAway("");
      await askForToken();
      return refresh();
    }
    // The master of a job that has ended is not missed.
    if (!latest || !hasEnded(latest.status)) showAway(explainSilence(error));
    return;
  }
  showAway("");
  byId("unlock").hidden = true;
  say("as-of", `updated at ${clock(latest.time)}`);
  show();
}

// A large job's answers cost its master more, so it is asked less often.
async function keepRefreshing() {
  try {
    if (!document.hidden) await refresh();
  } finally {
    setTimeout(keepRefreshing, latest?.status.workers.replicas > 100 ? 5000 : 1000);
  }
}

for (const id of ["head", "metric", "with-checkpoints"]) byId(id).addEventListener("change", show);
matchMedia("(prefers-color-scheme: dark)").addEventListener("change", show);
addEventListener("resize", show);

if (latest) {
  const last = latest.events.events.at(-1);
  say("as-of", last ? `report of ${dateAndClock(last.time)}` : "report");
  show();
} else {
  keepRefreshing();
}
