// The master's REST routes.

// An answer that is an error. Any other exception means that there was none.
class Refusal extends Error {
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

// Kept in memory only, since other pages may share a proxy's origin.
let readingToken = "";

// The master has said that this connection is not to carry the token.
let needsTls = false;

async function ask(route, token, options = {}) {
  if (token && needsTls) throw new Refusal(426, "the token needs https, or kubectl port-forward");
  const patience = 10_000;
  // A proxy may serve the page under a path, with or without a slash at its end.
  const root = location.origin + location.pathname.replace(/\/?$/, "/");
  // What a header cannot hold is no token, and the master will say so.
  const authorization = token && {
    Authorization: `Bearer ${token.trim().replace(/[^ -~]/g, "?")}`,
  };
  const response = await fetch(root + route, {
    ...options,
    headers: { ...options.headers, ...authorization },
    cache: "no-store",
    signal: AbortSignal.timeout(patience),
  });
  needsTls = response.headers.get("Upgrade")?.startsWith("TLS") ?? false;
  const body = await response.json();
  if (!response.ok) throw new Refusal(response.status, body.error?.message ?? response.statusText);
  return body;
}

// One after another, since the master has few threads and the reconciler needs one.
async function fetchAccount() {
  const account = { status: await ask("v1/job", readingToken), time: Date.now() };
  for (const part of ["events", "history", "partitions"])
    account[part] = await ask(`v1/job/${part}`, readingToken);
  return account;
}

const requestScale = (replicas, token) =>
  ask("v1/job/scale", token, {
    method: "PUT",
    headers: { "Content-Type": "application/json" },
    body: JSON.stringify(replicas),
  });
