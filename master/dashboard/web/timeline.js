// The charts' x axis: seconds since training began, without the stretches in which no master ran.
class Timeline {
  #start;
  #breaks = [];

  constructor(history) {
    const times = history.map(({ time }) => Date.parse(time));
    const gaps = times.slice(1).map((time, i) => time - times[i]);
    const usual = [...gaps].sort((a, b) => a - b)[(gaps.length - 1) >> 1];
    gaps.forEach((gap, i) => {
      if (gap > Math.max(30_000, 10 * usual)) this.#breaks.push([times[i] + usual, times[i + 1]]);
    });
    this.#start = times[0];
    this.points = history.map((point, i) => ({ ...point, x: this.at(times[i]) }));
    this.end = this.points.at(-1)?.x ?? 0;
  }

  at(time) {
    let idle = 0;
    for (const [from, to] of this.#breaks) idle += Math.max(0, Math.min(time, to) - from);
    return (time - this.#start - idle) / 1000;
  }

  // When the model last got to that version.
  atVersion(version) {
    const before = this.points.findLastIndex(({ modelVersion }) => modelVersion < version);
    return this.points[before + 1]?.x ?? this.end;
  }

  // The distance between at most `most` ticks, as a round time.
  tickStep(most) {
    const steps = [
      0.1, 0.2, 0.5, 1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 21600, 43200,
    ];
    return (
      steps.find((step) => step * most >= this.end) ?? Math.ceil(this.end / most / 86400) * 86400
    );
  }
}
