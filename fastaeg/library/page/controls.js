// Hovering, playing, filtering, dragging and downloading. Names reach the page only as text nodes.

const REACH = 14, DRAG_START = 5, LISTED = 50;
const player = element("player"), tip = element("tip"), filter = element("filter");
let hovered = -1, playing = -1, matching = count, press = null, unsaved = false, redrawing = false;

function redraw() {
  if (redrawing) return;
  redrawing = true;
  requestAnimationFrame(() => {
    redrawing = false;
    drawDots(matching);
    drawMarks(hovered, playing);
  });
}

async function hover(track) {
  hovered = track;
  drawMarks(hovered, playing);
  plane.style.cursor = track < 0 ? "" : "pointer";
  if (track < 0) tip.hidden = true;
  const names = track < 0 ? null : await namesOf(track);
  if (!names || hovered !== track) return;
  const [valence, arousal] = placeOf(track), x = toX(valence), y = toY(arousal);
  element("tip-title").textContent = names.title;
  element("tip-artist").textContent = names.byline;
  element("tip-scores").textContent = `valence ${valence.toFixed(2)} · arousal ${arousal.toFixed(2)}`;
  tip.hidden = false;
  const width = tip.offsetWidth, height = tip.offsetHeight;
  tip.style.left = `${clamp(x + 16 + width > view.width ? x - 16 - width : x + 16, 0, view.width - width)}px`;
  tip.style.top = `${clamp(y - 12 - height, 0, view.height - height)}px`;
}

async function play(track) {
  if (track === playing && !player.paused && !player.error) return player.pause();
  const { url, title, byline } = await namesOf(track);
  if (track !== playing || player.error) player.src = url;
  playing = track;
  element("playing").textContent = `${title} · ${byline}`;
  player.hidden = false;
  drawMarks(hovered, playing);
  player.play().catch(() => {}); // the error event reports a failure; a second click merely interrupts
}

player.onerror = () =>
  element("playing").append(". Cannot play it: the file or this page has moved, or the browser lacks its format.");

function made(tag, properties, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children);
  return node;
}

async function row(track, ...buttons) {
  const { title, byline } = await namesOf(track), dot = made("i");
  dot.style.background = colourOf(track);
  const [enter, leave] = [() => hover(track), () => hover(-1)];
  const events = { onclick: () => play(track), onpointerenter: enter, onfocus: enter, onpointerleave: leave, onblur: leave };
  return made("li", {}, made("button", events, dot, made("bdi", {}, title), made("span", {}, byline)), ...buttons);
}

async function applyFilter() {
  const asked = filter.value, words = folded(asked).split(/\s+/).filter(Boolean);
  const texts = words.length ? await searchableTexts() : [];
  if (asked !== filter.value) return;
  const first = [];
  matching = 0;
  for (let track = 0; track < count; track++) {
    shown[track] = !words.length || words.every((word) => texts[track].includes(word));
    if (shown[track] && ++matching <= LISTED) first.push(track);
  }
  redraw();
  const rows = await Promise.all(first.map((track) => row(track)));
  if (asked !== filter.value) return;
  element("matches").replaceChildren(...rows);
  element("count").textContent =
    (words.length ? `${matching.toLocaleString("en")} of ` : "") +
    `${count.toLocaleString("en")} track${count === 1 ? "" : "s"}` +
    (listener ? `, as heard by ${listener}` : "");
}

async function ratingsChanged() {
  unsaved = ratings.size > 0;
  element("download").disabled = !unsaved;
  element("advice").hidden = unsaved;
  const undo = (track) => () => {
    ratings.delete(track);
    hover(-1);
    ratingsChanged();
  };
  const rows = [...ratings.keys()].map((track) =>
    row(track, made("button", { onclick: undo(track), title: "Undo this rating" }, "×")),
  );
  element("ratings").replaceChildren(...(await Promise.all(rows)).reverse());
}

// As in csvtext.py, an apostrophe keeps a spreadsheet from running text as a formula.
const FORMULA = /^'*(?:[\t\r\n]|\s*[=+\-@\uff1d\uff0b\uff0d\uff20])/;
const cell = (text) => `"${text.replace(FORMULA, "'$&").replaceAll('"', '""')}"`;

element("download").onclick = async () => {
  const rows = [["hash", "valence", "arousal", "note", ...(listener ? ["listener"] : [])]];
  for (const [track, place] of ratings) {
    const { hash, title, byline } = await namesOf(track), note = `${title} · ${byline}`.replace(/\p{Cc}/gu, " ");
    rows.push([hash, ...place.map((value) => value.toFixed(3)), cell(note), ...(listener ? [cell(listener)] : [])]);
  }
  const table = new Blob(["\ufeff", ...rows.map((cells) => `${cells.join(",")}\r\n`)], { type: "text/csv" });
  made("a", { href: URL.createObjectURL(table), download: "ratings.csv" }).click();
  unsaved = false;
};

function pointOf(event) {
  const { left, top } = plane.getBoundingClientRect();
  return [event.clientX - left, event.clientY - top];
}

const trackAt = (event) => nearest(...toPlane(...pointOf(event)), REACH / view.scale);

plane.onpointerdown = (event) => {
  if (event.button || !event.isPrimary) return;
  plane.setPointerCapture(event.pointerId);
  press = { track: trackAt(event), point: pointOf(event), place: toPlane(...pointOf(event)), moved: false };
  if (event.shiftKey) press.track = -1;
  hover(press.track);
};

plane.onpointermove = (event) => {
  if (!event.isPrimary) return;
  if (!press) {
    const track = trackAt(event);
    if (track !== hovered) hover(track);
    return;
  }
  const [x, y] = pointOf(event), place = toPlane(x, y);
  press.moved ||= Math.hypot(x - press.point[0], y - press.point[1]) > DRAG_START;
  if (!press.moved) return;
  if (press.track >= 0) {
    ratings.set(press.track, place.map((value) => clamp(value, -1, 1)));
    hover(press.track);
  } else {
    setView(view.valence + press.place[0] - place[0], view.arousal + press.place[1] - place[1], view.zoom);
    redraw();
  }
};

plane.onpointerup = plane.onpointercancel = (event) => {
  if (press?.track >= 0 && press.moved) ratingsChanged();
  else if (press?.track >= 0 && event.type === "pointerup") play(press.track);
  press = null;
};

plane.onpointerleave = () => hover(-1);

plane.onwheel = (event) => {
  event.preventDefault();
  const [valence, arousal] = toPlane(...pointOf(event));
  const zoom = clamp(view.zoom * Math.exp(-event.deltaY / (event.deltaMode ? 15 : 400)), 1, 60), kept = view.zoom / zoom;
  setView(valence + (view.valence - valence) * kept, arousal + (view.arousal - arousal) * kept, zoom);
  hover(-1);
  redraw();
};

onresize = () => {
  setView(view.valence, view.arousal, view.zoom);
  redraw();
};

onbeforeunload = (event) => {
  if (unsaved) event.preventDefault();
};

filter.oninput = applyFilter;
setView(0, 0, 1);
// The mark is set once the dots and the list have been painted.
applyFilter().then(() => requestAnimationFrame(() => setTimeout(() => performance.mark("open"))));
