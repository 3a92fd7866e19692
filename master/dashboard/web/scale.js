// The scale controls. A count follows the job until it is edited, and only edited ones are sent.

const ROLES = ["workers", "ps"];
const scaleFields = byId("scale").elements;
const editedRoles = new Set();

function offer(input, isOffered) {
  input.hidden = input.disabled = !isOffered;
}

function showScale(status) {
  for (const role of ROLES) {
    const { desired, autoscale } = status[role];
    const input = scaleFields[role];
    if (autoscale) editedRoles.delete(role);
    if (!editedRoles.has(role) && input.value !== String(desired)) input.value = desired;
    offer(input, !autoscale);
    Object.assign(input.nextElementSibling, {
      hidden: !autoscale,
      textContent: autoscale
        ? `autoscaled, ${autoscale.minReplicas ?? 1} to ${autoscale.maxReplicas}`
        : "",
    });
  }
  const canScale = ROLES.some((role) => !status[role].autoscale);
  offer(byId("scale").querySelector("button"), canScale);
  offer(scaleFields.token, canScale && !readingToken);
  scaleFields.token.parentElement.hidden = scaleFields.token.hidden;
}

function explainScale(text, isRefused) {
  byId("scale-result").textContent = text;
  byId("scale-result").classList.toggle("refused", isRefused);
}

async function submitScale(event) {
  event.preventDefault();
  if (editedRoles.size === 0) return explainScale("Change a count first.", true);
  const replicas = Object.fromEntries(
    [...editedRoles].map((role) => [role, scaleFields[role].valueAsNumber]),
  );
  explainScale("Asking the master…", false);
  try {
    await requestScale(replicas, readingToken || scaleFields.token.value);
    editedRoles.clear();
    const wanted = Object.entries(replicas).map(([role, count]) =>
      role === "ps" ? `${count} ps` : counted(count, "worker"),
    );
    explainScale(`Scaling to ${wanted.join(" and ")}.`, false);
  } catch (error) {
    if (!(error instanceof Refusal)) explainScale("The master did not answer.", true);
    else explainScale(error.status === 401 ? "That is not this job's token." : error.message, true);
  }
}

for (const role of ROLES) scaleFields[role].addEventListener("input", () => editedRoles.add(role));
byId("scale").addEventListener("submit", submitScale);
