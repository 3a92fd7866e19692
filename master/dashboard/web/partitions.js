// A square for each partition, in the colour of its ps. A canvas, since there may be 16,384.

const byName = new Intl.Collator("en", { numeric: true }).compare;

// For each partition, the ps that serve it, follow it and are loading it, sorted by the first.
function holdersOf({ partitions = 0, holdings }) {
  const holders = Array.from({ length: partitions }, (_, partition) => ({ partition }));
  for (const holding of holdings) {
    for (const state of ["serving", "following", "loading"]) {
      for (const partition of holding[state] ?? []) holders[partition][state] = holding.ps;
    }
  }
  const home = ({ serving, loading }) => serving ?? loading ?? "";
  return holders.sort((a, b) => (home(a) === home(b) ? 0 : byName(home(a), home(b))));
}

function describeHolders({ serving, following, loading }) {
  if (!serving) return loading ? `loading on ${loading}` : "on no ps";
  const second = following ? ` and ${following}` : "";
  return `on ${serving}${second}${loading ? `, being copied to ${loading}` : ""}`;
}

function drawPartitions(canvas, holders) {
  const [widestSquare, roomyHeight] = [22, 150];
  const width = Math.floor(canvas.clientWidth * devicePixelRatio);
  const fitting = Math.sqrt((width * roomyHeight * devicePixelRatio) / holders.length);
  const size = Math.max(2, Math.floor(Math.min(widestSquare * devicePixelRatio, fitting)));
  const side = size - Math.floor(size / 7);
  const columns = Math.max(1, Math.floor(width / size));
  Object.assign(canvas, { width, height: Math.ceil(holders.length / columns) * size });

  const context = canvas.getContext("2d");
  const [lightness, vacant] = [themed("ps-lightness"), themed("line")];
  holders.forEach(({ serving, following, loading }, i) => {
    const [x, y] = [(i % columns) * size, Math.floor(i / columns) * size];
    context.fillStyle = serving ? psColour(serving, lightness) : vacant;
    context.fillRect(x, y, side, side);
    if (following) {
      context.fillStyle = psColour(following, lightness);
      context.fillRect(x + (2 * side) / 3, y, side / 3, side);
    }
    if (!loading) return;
    context.fillStyle = psColour(loading, lightness);
    context.fillRect(x, y + side / 2, side, side / 2);
  });
  canvas.onpointermove = ({ offsetX, offsetY }) => {
    const [column, row] = [offsetX, offsetY].map((offset) =>
      Math.floor((offset * devicePixelRatio) / size),
    );
    const under = column < columns && holders[row * columns + column];
    canvas.title = under ? `partition ${under.partition}, ${describeHolders(under)}` : "";
  };
}

function showPartitions(map, { copies }) {
  const holders = holdersOf(map);
  const count = (state) => holders.filter((holder) => holder[state]).length;
  const loading = count("loading") ? `, ${whole(count("loading"))} loading` : "";
  const single = copies?.single
    ? `, ${whole(copies.single)} with only one copy`
    : ", each with two copies";
  say(
    "partitions-count",
    `${whole(count("serving"))} of ${whole(holders.length)} served${loading}${copies ? single : ""}`,
  );
  drawPartitions(byId("partitions"), holders);
}
