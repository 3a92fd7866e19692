// The live processes, as cards or, when there are many, as dots.

const MOST_CARDS = 48;

const PS_HUES = [189, 252, 38, 338, 150, 215, 16, 290];

// By the number in its name, so that a ps keeps its colour.
function psColour(name, lightness) {
  const number = Number(/\d+$/.exec(name)?.[0] ?? 0);
  return `hsl(${PS_HUES[number % PS_HUES.length]} 55% ${lightness})`;
}

// `describe` gives a member's lines of text, and perhaps its colour and the share that it has used.
function showGroup(id, group, describe) {
  const awaited = Math.max(0, group.desired - group.members.length);
  const isCrowded = group.members.length + awaited > MOST_CARDS;
  const item = (className, name, { lines, colour, share }) => {
    const made = element("li", { className });
    if (colour) made.style.setProperty("--tone", colour);
    if (isCrowded) made.title = [name, ...lines].join(", ");
    else made.append(element("strong", {}, name), ...lines.map((line) => quiet(line)));
    if (!isCrowded && share != null)
      made.append(element("progress", { value: share, ariaHidden: "true" }));
    return made;
  };
  const live = group.members.map((member) =>
    item(
      member.state,
      member.state === "Leaving" ? `${member.id}, leaving` : member.id,
      describe(member),
    ),
  );
  fill(byId(id), [
    ...live,
    ...Array.from({ length: awaited }, () => item("awaited", "awaited", { lines: [] })),
  ]);
  byId(id).classList.toggle("crowded", isCrowded);
  say(`${id}-count`, `${whole(group.replicas)} of ${whole(group.desired)}`);
}

// Records a second for each worker, since the oldest of these accounts that has it.
function workerRates(accounts) {
  const first = new Map();
  const rates = new Map();
  for (const { status, time } of accounts) {
    rates.clear();
    for (const { id, pid, uid, records } of status.workers.members) {
      const key = [id, pid, uid].join();
      const then = first.get(key);
      if (then) rates.set(id, (1000 * (records - then.records)) / (time - then.time));
      else first.set(key, { records, time });
    }
  }
  return rates;
}

const describeProcess = ({ pid }) => ({ lines: [`pid ${pid}`] });

function describePs({ id, partitions, secondCopies, rows, memoryBytes, memoryLimitBytes }) {
  const limit = memoryLimitBytes ? ` of ${bytes(memoryLimitBytes)}` : "";
  return {
    lines: [
      counted(partitions, "partition") + (secondCopies ? `, ${whole(secondCopies)} copied` : ""),
      `${compact(rows)} rows, ${bytes(memoryBytes)}${limit}`,
    ],
    colour: psColour(id, "var(--ps-lightness)"),
    share: memoryLimitBytes ? memoryBytes / memoryLimitBytes : null,
  };
}

function showMembers(accounts) {
  const { workers, ps, modelServers, records } = accounts.at(-1).status;
  const rates = workerRates(accounts);
  const fastest = Math.max(1, ...rates.values());
  const describeWorker = ({ id }) => ({
    lines: [rates.has(id) ? `${compact(Math.round(rates.get(id)))} records/s` : "measuring"],
    share: (rates.get(id) || 0) / fastest,
  });
  showGroup("workers", workers, records.total > 0 ? describeWorker : describeProcess);
  showGroup("ps", ps, describePs);
  byId("model-servers-group").hidden = !modelServers;
  if (modelServers) showGroup("model-servers", modelServers, describeProcess);
}
