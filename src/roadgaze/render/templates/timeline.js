// The timeline: lanes on a canvas, a playhead, zooming, and an overview while zoomed in.

function clockText(seconds, digits = 0) {
  const whole = Number(Math.abs(seconds).toFixed(digits));
  const [hours, minutes] = [Math.floor(whole / 3600), Math.floor(whole / 60) % 60];
  const head = hours ? `${hours}:${String(minutes).padStart(2, "0")}` : minutes;
  return `${seconds < 0 ? "−" : ""}${head}:${(whole % 60).toFixed(digits).padStart(digits ? digits + 3 : 2, "0")}`;
}

function spanAt(lane, time, row) {
  const index = indexAt(lane.spans, time, (span) => span[0]);
  // Junctions and segments may overlap, so an earlier one can still be running.
  return lane.spans.slice(Math.max(index - 7, 0), index + 1).findLast((span) => time < span[1] - 1e-3 && (row ?? span.row) === span.row);
}

// Gives each span the first row that is free, so that none hides another. Returns how many there are.
function stack(spans) {
  const MOST_ROWS = 6, ends = [];
  for (const span of spans) {
    const free = ends.findIndex((end) => end <= span[0] + 1e-3);
    span.row = free >= 0 ? free : ends.length < MOST_ROWS ? ends.length : ends.indexOf(Math.min(...ends));
    ends[span.row] = Math.max(span[1], ends[span.row] ?? -Infinity);
  }
  return Math.max(ends.length, 1);
}

function makeTimeline(seek) {
  const AXIS_PX = 20, SHORTEST_S = 4;
  const TICKS_S = [0.5, 1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 21600, 86400];
  const [box, overview, playhead, tip] = ["timeline", "overview", "playhead", "tip"].map((id) => document.getElementById(id));
  const colour = (name) => getComputedStyle(box).getPropertyValue(`--${name === "plain" ? "series-7" : name}`);
  const wholeS = lastS - firstS;
  let [fromS, lengthS, nowS, height] = [firstS, wholeS, firstS, 0];

  for (const lane of data.lanes) {
    const rowPx = lane.track ? 54 : lane.role === "area" ? 15 : 22;
    Object.assign(lane, { top: height, rowPx, height: rowPx * stack(lane.spans) });
    height += lane.height;
    const item = Object.assign(document.createElement("li"), { textContent: lane.label, title: lane.label });
    if (lane.unit) item.append(Object.assign(document.createElement("small"), { textContent: `0–${lane.range[1]} ${lane.unit}` }));
    item.style.height = `${lane.height}px`;
    document.getElementById("lane-labels").append(item);
  }

  function penFor(holder, tall) {
    const canvas = holder.querySelector("canvas"), width = holder.clientWidth;
    Object.assign(canvas, { width: width * devicePixelRatio, height: tall * devicePixelRatio });
    canvas.style.height = `${tall}px`;
    const pen = canvas.getContext("2d");
    pen.scale(devicePixelRatio, devicePixelRatio);
    pen.font = `11px ${getComputedStyle(box).fontFamily}`;
    return [pen, width];
  }

  function drawSpans(pen, lane, xOf, width) {
    const [inset, fills, card] = [lane.track ? 0 : 3, {}, colour("card")];
    for (const span of lane.spans) {
      const [start, end, tone, text] = span, top = lane.top + Math.min(span.row * lane.rowPx, lane.height - lane.rowPx);
      const [left, right] = [Math.max(xOf(start), 0), Math.min(xOf(end), width)];
      if (right < 0 || left > width) continue;
      // Glances far under a pixel wide fade, so that an hour shows how often and not a solid bar.
      const least = lane.role === "area" ? 1 : 2.5, wide = Math.max(right - left, least);
      pen.globalAlpha = lane.track ? 0.25 : lane.role === "area" ? clamp(2 * (right - left), 0.25, 1) : 1;
      pen.fillStyle = fills[tone] ??= colour(tone);
      pen.beginPath();
      pen.roundRect(left, top + inset, wide, lane.rowPx - 2 * inset, wide > 6 && !lane.track ? 3 : 0);
      pen.fill();
      if (lane.role === "events" && wide > 6) Object.assign(pen, { strokeStyle: card, lineWidth: 1.5 }).stroke();
      if (text && !lane.track && !lane.bare && wide > 30 && pen.measureText(text).width < wide - 8) {
        Object.assign(pen, { fillStyle: card }).fillText(text, left + 5, top + lane.rowPx / 2 + 4);
      }
    }
    pen.globalAlpha = 1;
  }

  // A track's runs of known values as [x, value], averaged where frames share a pixel.
  function runsOf(values, xOf) {
    const runs = [[]], last = Math.min(frameAt(fromS + lengthS) + 1, values.length - 1);
    let [sum, count, column] = [0, 0, -Infinity];
    for (let frame = frameAt(fromS); frame <= last; frame++) {
      if (values[frame] !== null) [sum, count] = [sum + values[frame], count + 1];
      const x = xOf(data.tracks.time[frame]);
      if (x < column + 1.5) continue;
      if (count) runs.at(-1).push([x, sum / count]);
      else runs.push([]);
      [sum, count, column] = [0, 0, x];
    }
    return runs.filter((run) => run.length);
  }

  function drawTrack(pen, lane, xOf, width) {
    const [low, high] = lane.range, floor = lane.top + lane.height - 4;
    const yOf = (value) => floor - clamp((value - low) / (high - low), 0, 1) * (lane.height - 8);
    Object.assign(pen, { strokeStyle: colour(lane.colour), fillStyle: colour(lane.colour), lineWidth: 1.25, lineJoin: "round" });
    for (const run of runsOf(data.tracks[lane.track] ?? [], xOf)) {
      pen.beginPath();
      for (const [x, value] of run) pen.lineTo(x, yOf(value));
      Object.assign(pen, { globalAlpha: 1 }).stroke();
      pen.lineTo(run.at(-1)[0], floor);
      pen.lineTo(run[0][0], floor);
      Object.assign(pen, { globalAlpha: 0.14 }).fill();
    }
    Object.assign(pen, { globalAlpha: 1, fillStyle: colour("bad") });
    for (let x = 0; x < width && "threshold" in lane; x += 7) pen.fillRect(x, Math.round(yOf(lane.threshold)), 3, 1);
  }

  function drawGrid(pen, xOf, width) {
    const stepS = TICKS_S.find((step) => (step / lengthS) * width >= 64) ?? TICKS_S.at(-1);
    const [line, muted] = [colour("line"), colour("muted")];
    pen.fillStyle = colour("paper");
    for (const lane of data.lanes) if (lane.role === "area") pen.fillRect(0, lane.top, width, lane.height);
    for (let time = Math.ceil(fromS / stepS) * stepS; time <= fromS + lengthS; time += stepS) {
      const text = clockText(time, stepS < 1 ? 1 : 0), wide = pen.measureText(text).width;
      Object.assign(pen, { fillStyle: line }).fillRect(Math.round(xOf(time)), 0, 1, height + 4);
      Object.assign(pen, { fillStyle: muted }).fillText(text, clamp(xOf(time) - wide / 2, 0, width - wide), height + 16);
    }
    pen.fillStyle = line;
    data.lanes.forEach((lane, index) => {
      if (lane.role !== "area" || data.lanes[index - 1]?.role !== "area") pen.fillRect(0, lane.top, width, 1);
    });
    pen.fillRect(0, height, width, 1);
  }

  const percent = (share) => `${100 * share}%`;

  function draw() {
    const [pen, width] = penFor(box, height + AXIS_PX), xOf = (time) => ((time - fromS) / lengthS) * width;
    drawGrid(pen, xOf, width);
    for (const lane of data.lanes) {
      drawSpans(pen, lane, xOf, width);
      if (lane.track) drawTrack(pen, lane, xOf, width);
    }
    playhead.style.left = percent(clamp((nowS - fromS) / lengthS, 0, 1));
    overview.hidden = lengthS >= wholeS;
    if (overview.hidden) return;
    const [overviewPen] = penFor(overview, 18);
    drawSpans(overviewPen, { ...data.lanes.at(-1), top: 0, height: 18, rowPx: 18, bare: true }, (time) => ((time - firstS) / wholeS) * width, width);
    Object.assign(document.getElementById("window").style, { left: percent((fromS - firstS) / wholeS), width: percent(lengthS / wholeS) });
  }

  function frame(aroundS, seconds, share = 0.5) {
    lengthS = clamp(seconds, Math.min(SHORTEST_S, wholeS), wholeS);
    fromS = clamp(aroundS - share * lengthS, firstS, lastS - lengthS);
    draw();
  }

  function show(time) {
    if (time < fromS || time > fromS + lengthS) frame(time, lengthS, 0.25);
    nowS = time;
    playhead.style.left = percent((time - fromS) / lengthS);
    box.setAttribute("aria-valuenow", time.toFixed(2));
    box.setAttribute("aria-valuetext", clockText(time, 1));
  }

  const shareOf = (event) => clamp((event.clientX - box.getBoundingClientRect().left) / box.clientWidth, 0, 1);

  function onDrag(element, act) {
    element.addEventListener("pointerdown", (event) => {
      element.setPointerCapture(event.pointerId);
      act(shareOf(event));
    });
    element.addEventListener("pointermove", (event) => element.hasPointerCapture(event.pointerId) && act(shareOf(event)));
  }

  function showTip(event) {
    const share = shareOf(event), time = fromS + share * lengthS, y = event.clientY - box.getBoundingClientRect().top;
    const lane = data.lanes.findLast((lane) => lane.top <= y) ?? data.lanes[0];
    const span = spanAt(lane, time, Math.floor((y - lane.top) / lane.rowPx));
    const value = data.tracks[lane.track]?.[frameAt(time)] ?? "unknown";
    const about = lane.track ? `${lane.label} ${value} ${lane.unit}` : span && `${span[3] || lane.label}, ${(span[1] - span[0]).toFixed(2)} s`;
    tip.textContent = [clockText(time, 1), about].filter(Boolean).join(" · ");
    tip.hidden = event.pointerType === "touch";
    Object.assign(tip.style, { left: percent(share), top: `${lane.top - 24}px`, translate: percent(-share) });
  }

  const zoom = (factor) => frame(nowS, lengthS / factor);
  onDrag(box, (share) => seek(fromS + share * lengthS));
  onDrag(overview, (share) => {
    frame(firstS + share * wholeS, lengthS);
    seek(firstS + share * wholeS);
  });
  box.addEventListener("pointermove", showTip);
  box.addEventListener("pointerleave", () => (tip.hidden = true));
  for (const [id, factor] of [["zoom-in", 3], ["zoom-out", 1 / 3], ["zoom-all", 0]]) {
    document.getElementById(id).addEventListener("click", () => zoom(factor));
  }
  let drawnWidth = 0;
  new ResizeObserver(() => {
    if (drawnWidth !== box.clientWidth) requestAnimationFrame(draw);
    drawnWidth = box.clientWidth;
  }).observe(box);
  matchMedia("(prefers-color-scheme: dark)").addEventListener("change", draw);
  return { show, zoom, length: () => lengthS };
}
