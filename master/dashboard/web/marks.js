// Events on the charts. Each type has a sign as well as a colour.

const MARKS = {
  Joined: { sign: "▲", colour: "good", name: "joined" },
  Left: { sign: "▽", colour: "quiet", name: "left" },
  MasterStarted: { sign: "●", colour: "accent", name: "new master" },
  Moved: { sign: "◆", colour: "move", name: "partitions moved" },
  Published: { sign: "■", colour: "warn", name: "held back, released or rolled back" },
  Lost: { sign: "✕", colour: "bad", name: "lost" },
};

function marksOf(events, timeline) {
  return (
    events
      .filter(({ type }) => type in MARKS)
      .map((event) => ({ ...event, time: Date.parse(event.time) }))
      // An event's time is cut down to the second. The processes of the start are no news.
      .filter(({ time }) => timeline.at(time) > 0)
      .map((mark) => ({ ...mark, x: Math.min(timeline.at(mark.time + 500), timeline.end) }))
  );
}

function showLegend(marks) {
  const entries = Object.entries(MARKS).flatMap(([type, { sign, name }]) => {
    const count = marks.filter((mark) => mark.type === type).length;
    const shown = element("span", { className: `sign ${type}`, ariaHidden: "true" }, sign);
    return count ? [element("li", {}, shown, ` ${name} (${whole(count)})`)] : [];
  });
  fill(byId("legend"), entries);
  byId("legend").hidden = entries.length === 0;
}

const SIGN_WIDTH = 12;

// For a tooltip.
function marksNear(chart, x) {
  const pixel = (value) => chart.scales.x.getPixelForValue(value);
  const near = chart.marks.filter((mark) => Math.abs(pixel(mark.x) - pixel(x)) <= SIGN_WIDTH);
  const lines = near
    .slice(0, 4)
    .map(({ type, message }) => `${MARKS[type].sign} ${message.split(/[,;:]/)[0]}`);
  return near.length > lines.length ? [...lines, `and ${near.length - lines.length} more`] : lines;
}

// Marks of one type that would overlap become one, and the signs of different types are stacked.
const marksPlugin = {
  id: "marks",
  beforeDatasetsDraw({ ctx, chartArea, scales, marks = [] }) {
    const drawn = [];
    ctx.save();
    ctx.font = "11px system-ui, sans-serif";
    ctx.textAlign = "center";
    ctx.lineWidth = 1;
    ctx.setLineDash([3, 3]);
    for (const [type, { sign, colour }] of Object.entries(MARKS)) {
      ctx.fillStyle = ctx.strokeStyle = themed(colour);
      for (const mark of marks.filter((one) => one.type === type)) {
        const x = Math.round(scales.x.getPixelForValue(mark.x)) + 0.5;
        const beside = drawn.filter((other) => Math.abs(other.x - x) < SIGN_WIDTH);
        if (beside.some((other) => other.type === type)) continue;
        let row = 0;
        while (beside.some((other) => other.row === row)) row += 1;
        drawn.push({ x, type, row });
        const y = chartArea.top - 4 + row * SIGN_WIDTH;
        ctx.globalAlpha = 1;
        ctx.fillText(sign, x, y);
        ctx.globalAlpha = 0.55;
        ctx.beginPath();
        ctx.moveTo(x, y + 4);
        ctx.lineTo(x, chartArea.bottom);
        ctx.stroke();
      }
    }
    ctx.restore();
  },
};
