// Drawing. The lower canvas holds the axes and every dot; the upper one, the few marks that follow the pointer.

const plane = element("plane"), dots = element("dots"), marks = element("marks");
const MARGIN = 40, BACKGROUND = 0xff1a120f, FONT = getComputedStyle(plane).fontFamily;
const view = { valence: 0, arousal: 0, zoom: 1, width: 0, height: 0, scale: 1 };
const toX = (valence) => view.width / 2 + (valence - view.valence) * view.scale;
const toY = (arousal) => view.height / 2 - (arousal - view.arousal) * view.scale;
const toPlane = (x, y) => [
  view.valence + (x - view.width / 2) / view.scale,
  view.arousal - (y - view.height / 2) / view.scale,
];

function setView(valence, arousal, zoom) {
  const limit = 1 - 1 / zoom, { clientWidth: width, clientHeight: height } = plane;
  const scale = zoom * Math.max(Math.min(width, height) / 2 - MARGIN, 1);
  Object.assign(view, { zoom, width, height, scale });
  [view.valence, view.arousal] = [valence, arousal].map((value) => clamp(value, -limit, limit));
}

function cleared(canvas) {
  const [width, height] = [view.width, view.height].map((size) => Math.ceil(size * devicePixelRatio) || 1);
  if (canvas.width !== width || canvas.height !== height) Object.assign(canvas, { width, height });
  const pen = canvas.getContext("2d");
  pen.setTransform(devicePixelRatio, 0, 0, devicePixelRatio, 0, 0);
  pen.clearRect(0, 0, view.width, view.height);
  return pen;
}

// The pixels of one soft-edged dot: their offsets in the image, and their opacities.
function sprite(radius, opacity, width) {
  const offsets = [], opacities = [], reach = Math.ceil(radius);
  for (let y = -reach; y <= reach; y++)
    for (let x = -reach; x <= reach; x++) {
      const cover = Math.min(radius + 0.5 - Math.hypot(x, y), 1);
      if (cover > 0) {
        offsets.push(4 * (y * width + x));
        opacities.push(cover * opacity);
      }
    }
  return { offsets, opacities, reach };
}

// Blending pixels here is much quicker than a canvas call for each dot.
function stamp({ data, width, height }, wanted, radius, opacity) {
  const ratio = devicePixelRatio, { offsets, opacities, reach } = sprite(radius * ratio, opacity, width);
  for (let track = 0; track < count; track++) {
    if (shown[track] !== wanted) continue;
    const valence = valenceOf(track), arousal = arousalOf(track);
    const x = Math.floor(toX(valence) * ratio), y = Math.floor(toY(arousal) * ratio);
    if (x < reach || y < reach || x >= width - reach || y >= height - reach) continue;
    const centre = 4 * (y * width + x);
    for (let channel = 0; channel < 3; channel++) {
      const value = wanted ? channelAt(valence, arousal, channel) : 44 + 6 * channel;
      for (let i = 0; i < offsets.length; i++) {
        const at = centre + offsets[i] + channel;
        data[at] += (value - data[at]) * opacities[i];
      }
    }
  }
}

function drawDots(matching) {
  const pen = cleared(dots), image = pen.createImageData(dots.width, dots.height);
  new Uint32Array(image.data.buffer).fill(BACKGROUND);
  const radius = (tracks) => clamp((0.3 * view.scale) / Math.sqrt(tracks), 0.9, 4.5);
  if (matching < count) stamp(image, 0, radius(count), 0.6);
  stamp(image, 1, radius(matching), clamp(0.3 + radius(matching) / 6, 0, 0.9));
  pen.putImageData(image, 0, 0);
  drawAxes(pen);
}

function line(pen, [v1, a1], [v2, a2]) {
  pen.beginPath();
  pen.moveTo(toX(v1), toY(a1));
  pen.lineTo(toX(v2), toY(a2));
  pen.stroke();
}

function drawAxes(pen) {
  const steps = view.zoom < 2.5 ? 2 : view.zoom < 10 ? 10 : 50;
  const left = Math.max(toX(-1), MARGIN), right = Math.min(toX(1), view.width - MARGIN);
  const top = Math.max(toY(1), MARGIN), bottom = Math.min(toY(-1), view.height - MARGIN);
  Object.assign(pen, { font: `11px ${FONT}`, textAlign: "center", textBaseline: "middle", fillStyle: "#98a0b3" });
  for (let step = -steps; step <= steps; step++) {
    const at = step / steps;
    pen.strokeStyle = step ? "#ffffff12" : "#ffffff38";
    line(pen, [at, -1], [at, 1]);
    line(pen, [-1, at], [1, at]);
    if (toX(at) >= left - 1 && toX(at) <= right + 1) pen.fillText(at, toX(at), bottom + 11);
    if (toY(at) >= top - 1 && toY(at) <= bottom + 1) pen.fillText(at, left - 15, toY(at));
  }
  pen.font = `12px ${FONT}`;
  pen.fillText("unpleasant  ←  valence  →  pleasant", (left + right) / 2, bottom + 28);
  pen.save();
  pen.translate(right + 18, (top + bottom) / 2);
  pen.rotate(-Math.PI / 2);
  pen.fillText("sleepy  ←  arousal  →  energetic", 0, 0);
  pen.restore();
  pen.font = `600 13px ${FONT}`;
  for (const { name, valence, arousal, colour } of MOODS) {
    pen.fillStyle = `rgb(${colour})`;
    pen.fillText(name.toUpperCase(), toX(valence) - 40 * valence, toY(arousal) + 22 * arousal);
  }
}

function ring(pen, track, radius) {
  const [valence, arousal] = placeOf(track);
  pen.beginPath();
  pen.arc(toX(valence), toY(arousal), radius, 0, 2 * Math.PI);
  Object.assign(pen, { fillStyle: colourOf(track), strokeStyle: "#fff", lineWidth: 2 });
  pen.fill();
  pen.stroke();
}

// One standard deviation of listeners' ratings, about the predicted place.
function ellipse(pen, track) {
  const [sx, sy, correlation] = spreadOf(track), cross = correlation * sx * sy;
  const middle = (sx ** 2 + sy ** 2) / 2, half = (sx ** 2 - sy ** 2) / 2, gap = Math.hypot(half, cross);
  const radii = [middle + gap, Math.max(middle - gap, 0)].map((variance) => Math.sqrt(variance) * view.scale);
  pen.beginPath();
  pen.ellipse(toX(valenceOf(track)), toY(arousalOf(track)), ...radii, -Math.atan2(cross, half) / 2, 0, 2 * Math.PI);
  Object.assign(pen, { fillStyle: colourOf(track, 0.1), strokeStyle: "#ffffffb0", lineWidth: 1.5 });
  pen.fill();
  pen.stroke();
}

function drawMarks(hovered, playing) {
  const pen = cleared(marks);
  if (hovered >= 0) ellipse(pen, hovered);
  for (const [track, place] of ratings) {
    Object.assign(pen, { strokeStyle: "#ffffff80", lineWidth: 1 });
    line(pen, [valenceOf(track), arousalOf(track)], place);
    ring(pen, track, 5.5);
  }
  if (playing >= 0) ring(pen, playing, 9);
  if (hovered >= 0) ring(pen, hovered, 7);
}
