// The player: one clock for the video, the overlay, the timeline and the list of events.

(() => {
  const byId = (id) => document.getElementById(id);
  const [overlay, play, rate] = [byId("overlay"), byId("play"), byId("rate")];
  const cards = [...document.querySelectorAll("#events li button")];
  const timeline = makeTimeline(seek);
  let [video, nowS, playing, tickedMs, chipsShown] = [byId("video"), firstS, false, 0, ""];

  function chipsAt(time) {
    const texts = (role) => data.lanes.filter((lane) => lane.role === role).flatMap((lane) => {
      const span = spanAt(lane, time);
      return span ? [span[3] || lane.label] : [];
    });
    const speed = data.tracks.speed?.[frameAt(time)] ?? null;
    const looking = [...texts("area"), ...texts("object")].join(", ");
    const plain = [speed !== null && `${Math.round(speed)} km/h`, ...texts("situation"), looking && `Gaze: ${looking}`];
    return [...plain.filter(Boolean).map((text) => [text, "chip"]), ...texts("gap").map((text) => [text, "chip alarm"])];
  }

  function paint() {
    const layers = [...document.querySelectorAll("[data-layer]:checked")].map((box) => box.dataset.layer);
    // Setting the size also clears the canvas.
    Object.assign(overlay, { width: overlay.clientWidth * devicePixelRatio, height: overlay.clientHeight * devicePixelRatio });
    scene.draw(overlay, nowS, new Set([...layers, "names"]), devicePixelRatio * clamp(overlay.clientWidth / 400, 1.3, 2));
  }

  function show(time) {
    nowS = clamp(time, firstS, lastS);
    const sheet = scene.sheetFor(nowS);
    if (sheet && !sheet.image.naturalWidth) sheet.loaded.then(paint);
    paint();
    timeline.show(nowS);
    byId("clock").textContent = `${clockText(nowS, 1)} / ${clockText(lastS)}`;
    const chips = chipsAt(Math.min(nowS, lastS - 0.01));
    if (String(chips) !== chipsShown) {
      byId("chips").replaceChildren(...chips.map(([textContent, className]) => Object.assign(document.createElement("span"), { textContent, className })));
      chipsShown = String(chips);
    }
    for (const card of cards) {
      const current = card.dataset.start - 1e-3 <= nowS && nowS <= Number(card.dataset.end) + 1e-3;
      if (current) card.setAttribute("aria-current", "true");
      else card.removeAttribute("aria-current");
    }
  }

  function seek(time) {
    show(time);
    // A hair into the frame, so that rounding does not show the one before it.
    if (video) video.currentTime = nowS - data.videoStart + 1e-3;
  }

  function tick(ms) {
    if (!playing) return;
    show(video ? video.currentTime + data.videoStart : nowS + (Math.max(ms - tickedMs, 0) / 1000) * rate.value);
    tickedMs = ms;
    if (nowS >= lastS || video?.ended) setPlaying(false);
    else requestAnimationFrame(tick);
  }

  function setPlaying(wanted) {
    if (wanted && (nowS >= lastS || video?.ended)) seek(firstS);
    playing = wanted;
    play.setAttribute("aria-label", playing ? "Pause" : "Play");
    if (!playing) return video?.pause();
    video?.play().catch(() => setPlaying(false));
    tickedMs = performance.now();
    requestAnimationFrame(tick);
  }

  function toEvent(direction) {
    const listed = cards.filter((card) => !card.parentElement.hidden);
    const moments = listed.map((card) => Number(card.dataset.time)).sort((a, b) => a - b);
    const time = direction > 0 ? moments.find((at) => at > nowS + 0.01) : moments.findLast((at) => at < nowS - 0.01);
    if (time === undefined) return;
    seek(time);
    const card = listed.find((card) => Number(card.dataset.time) === time), list = card.closest("ol");
    list.scrollTop = card.offsetTop - (list.clientHeight - card.offsetHeight) / 2;
  }

  function onKey(event) {
    const pageS = timeline.length() / 10, frameS = data.tracks.time;
    const step = (sign) => (event.shiftKey ? frameS[clamp(frameAt(nowS) + sign, 0, frameS.length - 1)] : nowS + sign);
    const action = {
      ArrowRight: () => seek(step(1)), ArrowUp: () => seek(step(1)),
      ArrowLeft: () => seek(step(-1)), ArrowDown: () => seek(step(-1)),
      PageUp: () => seek(nowS + pageS), PageDown: () => seek(nowS - pageS),
      Home: () => seek(firstS), End: () => seek(lastS),
      " ": () => setPlaying(!playing), "+": () => timeline.zoom(3), "=": () => timeline.zoom(3), "-": () => timeline.zoom(1 / 3),
    }[event.key];
    if (!action || event.ctrlKey || event.metaKey || event.altKey) return;
    event.preventDefault();
    action();
  }

  function reveal(time) {
    seek(time);
    const { top, bottom } = byId("stage").getBoundingClientRect();
    if (top < 0 || bottom > innerHeight) byId("replay").scrollIntoView();
  }

  async function drawThumbnail(card) {
    const [canvas, time] = [card.querySelector("canvas"), Number(card.dataset.time)];
    await Promise.all([scene.sheetFor(time)?.loaded, byId("still").decode()]);
    Object.assign(canvas, { width: 288, height: (288 * overlay.height) / overlay.width });
    if (!card.querySelector("img") && data.videoStart === null) canvas.getContext("2d").drawImage(byId("still"), 0, 0, canvas.width, canvas.height);
    scene.draw(canvas, time, new Set(["heat", "objects", "gaze"]), 1.9);
  }

  // A page that was copied without its video still replays, on the still picture.
  function dropVideo() {
    video?.remove();
    video = null;
    byId("absent").hidden = false;
  }

  const thumbnails = new IntersectionObserver((entries) => {
    for (const { target } of entries.filter((entry) => entry.isIntersecting)) {
      thumbnails.unobserve(target);
      drawThumbnail(target);
    }
  });
  for (const card of cards) {
    thumbnails.observe(card);
    card.addEventListener("click", () => reveal(Number(card.dataset.time)));
  }
  const linkedS = (hash) => Number(hash.match(/^#t=(-?\d+\.?\d*)$/)?.[1]);
  for (const link of document.querySelectorAll('a[href^="#t="]')) link.addEventListener("click", () => reveal(linkedS(link.hash)));
  for (const element of [play, byId("stage")]) element.addEventListener("click", () => setPlaying(!playing));
  for (const box of document.querySelectorAll("[data-layer]")) box.addEventListener("change", paint);
  addEventListener("resize", paint);
  byId("event-kind")?.addEventListener("change", ({ target: { value } }) => {
    for (const card of cards) {
      const kinds = [...card.querySelectorAll(".badge")].map((badge) => badge.textContent);
      card.parentElement.hidden = value !== "" && !kinds.includes(value);
    }
  });
  byId("previous").addEventListener("click", () => toEvent(-1));
  byId("next").addEventListener("click", () => toEvent(1));
  byId("timeline").addEventListener("keydown", onKey);
  rate.addEventListener("change", () => video && (video.playbackRate = rate.value));
  video?.addEventListener("error", dropVideo);
  video?.addEventListener("seeked", () => playing || Math.abs(video.currentTime + data.videoStart - nowS) < 0.05 || show(video.currentTime + data.videoStart));
  if (video?.error) dropVideo();
  seek(linkedS(location.hash) || firstS);
})();
