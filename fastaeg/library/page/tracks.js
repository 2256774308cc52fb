// The embedded tracks: their numbers, names and colours, and a grid for finding the nearest one.

const element = (id) => document.getElementById(id);
const clamp = (value, low, high) => Math.min(Math.max(value, low), high);

function bytesOf(line) {
  const text = atob(line.textContent), bytes = new Uint8Array(text.length);
  for (let i = 0; i < text.length; i++) bytes[i] = text.charCodeAt(i);
  return bytes;
}

const [settingsLine, numbersLine, ...blockLines] = element("data").children;
const { listener, blockTracks, unit } = JSON.parse(atob(settingsLine.textContent));
// Five for each track: valence, arousal, their standard deviations and their correlation.
const numbers = new Int16Array(bytesOf(numbersLine).buffer);
const count = numbers.length / 5;
const valenceOf = (track) => numbers[5 * track] / unit;
const arousalOf = (track) => numbers[5 * track + 1] / unit;
const spreadOf = (track) => [2, 3, 4].map((column) => numbers[5 * track + column] / unit);

// 1 for each track that passes the filter.
const shown = new Uint8Array(count).fill(1);
// From a track to the [valence, arousal] that it was dragged to.
const ratings = new Map();
const placeOf = (track) => ratings.get(track) ?? [valenceOf(track), arousalOf(track)];

const blocks = [];

function block(number) {
  return (blocks[number] ??= new Response(
    new Response(bytesOf(blockLines[number])).body.pipeThrough(new DecompressionStream("deflate")),
  ).json());
}

async function namesOf(track) {
  const columns = await block(Math.floor(track / blockTracks));
  const [hash, url, title, artist, folder] = columns.map((column) => column[track % blockTracks]);
  return { hash, url, title, byline: artist || folder };
}

const folded = (text) => text.normalize("NFKD").replace(/\p{M}/gu, "").toLowerCase();
let searchable;

function searchableTexts() {
  return (searchable ??= Promise.all(blockLines.map((_, number) => block(number))).then((all) =>
    all.flatMap(([, , titles, artists, folders]) =>
      titles.map((title, row) => folded(`${title} ${artists[row]} ${folders[row]}`)),
    ),
  ));
}

const MOODS = [
  { name: "happy", valence: 1, arousal: 1, colour: [255, 200, 87] },
  { name: "anger", valence: -1, arousal: 1, colour: [255, 92, 112] },
  { name: "sad", valence: -1, arousal: -1, colour: [104, 140, 255] },
  { name: "calm", valence: 1, arousal: -1, colour: [72, 222, 176] },
];
const [HAPPY, ANGER, SAD, CALM] = MOODS.map((mood) => mood.colour);

// One channel of a blend of the four moods' colours.
function channelAt(valence, arousal, channel) {
  const right = clamp(0.5 + 1.8 * valence, 0, 1), up = clamp(0.5 + 1.8 * arousal, 0, 1);
  const top = ANGER[channel] + right * (HAPPY[channel] - ANGER[channel]);
  const bottom = SAD[channel] + right * (CALM[channel] - SAD[channel]);
  return bottom + up * (top - bottom);
}

function colourOf(track, opacity = 1) {
  const channels = [0, 1, 2].map((channel) => channelAt(...placeOf(track), channel));
  return `rgb(${channels.join(" ")} / ${opacity})`;
}

// Each cell of the grid holds a linked list of its tracks, which ends in -1.
const CELLS = 128;
const cellOf = (value) => clamp(Math.floor(((value + 1) * CELLS) / 2), 0, CELLS - 1);
const firstInCell = new Int32Array(CELLS * CELLS).fill(-1), nextInCell = new Int32Array(count);
for (let track = 0; track < count; track++) {
  const cell = CELLS * cellOf(arousalOf(track)) + cellOf(valenceOf(track));
  nextInCell[track] = firstInCell[cell];
  firstInCell[cell] = track;
}

// The nearest visible track within `reach`, or -1. Rated tracks lie on top.
function nearest(valence, arousal, reach) {
  let best = -1, least = reach ** 2;
  const consider = (track, v, a) => {
    const distance = (v - valence) ** 2 + (a - arousal) ** 2;
    if (distance < least) [best, least] = [track, distance];
  };
  for (const [track, place] of ratings) consider(track, ...place);
  if (least < (reach / 2) ** 2) return best;
  for (let row = cellOf(arousal - reach); row <= cellOf(arousal + reach); row++)
    for (let column = cellOf(valence - reach); column <= cellOf(valence + reach); column++)
      for (let track = firstInCell[CELLS * row + column]; track >= 0; track = nextInCell[track])
        if (shown[track] && !ratings.has(track)) consider(track, valenceOf(track), arousalOf(track));
  return best;
}
