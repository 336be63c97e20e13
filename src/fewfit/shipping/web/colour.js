// An ICC profile of three primaries and their curves, such as a phone's Display P3, applied with
// the arithmetic of LittleCMS. fewfit applies it after resizing, where a browser would before.

import { text, viewOf } from "./headers.js";

const ONE = 1 << 14;
const XYZ_TO_SRGB = [
  [3.13418636, -1.61720896, -0.49069406],
  [-0.97874850, 1.91613010, 0.03343340],
  [0.07196393, -0.22899387, 1.40575373],
];
const fixed = (value) => Math.round(value * ONE);

/** A function that changes RGBA bytes to sRGB in place; null for a profile of any other kind. */
export function toSrgb(profile) {
  let change;
  try {
    change = transform(tagsOf(profile));
  } catch {
    return null;
  }
  // Profiles of sRGB go by many names, so they are known by what they do.
  const level = (at) => 51 * (Math.floor((at >> 2) / 6 ** (at % 4)) % 6);
  const colours = Uint8ClampedArray.from({ length: 4 * 216 }, (_, at) => level(at));
  change(colours);
  const moved = colours.reduce((sum, value, at) => sum + Math.abs(value - level(at)), 0);
  return moved > 0.5 * 3 * 216 ? change : () => {};
}

function tagsOf(profile) {
  const view = viewOf(profile);
  const tags = {};
  for (let entry = 132; entry < 132 + 12 * view.getUint32(128); entry += 12) {
    tags[text(profile, entry, entry + 4)] = profile.subarray(view.getUint32(entry + 4));
  }
  if (text(profile, 16, 24) !== "RGB XYZ " || tags.A2B0) throw new TypeError("It needs a table.");
  return tags;
}

function transform(tags) {
  const primaries = [..."rgb"].map((each) => [8, 12, 16].map((at) => number(tags[`${each}XYZ`], at)));
  const dot = (one, other) => one[0] * other[0] + one[1] * other[1] + one[2] * other[2];
  const matrix = XYZ_TO_SRGB.map((row) => primaries.map((primary) => fixed(dot(row, primary))));
  const [red, green, blue] = [..."rgb"].map((each) => {
    const linear = curve(tags[`${each}TRC`]);
    return Array.from({ length: 256 }, (_, value) => fixed(linear(value / 255)));
  });
  const encoded = Uint8Array.from({ length: ONE + 1 }, (_, at) => {
    const value = at <= 0.0031308 * ONE ? (12.92 * at) / ONE : 1.055 * (at / ONE) ** (1 / 2.4) - 0.055;
    return Math.round(Math.round(65535 * value) / 257);
  });
  return (data) => {
    for (let at = 0; at < data.length; at += 4) {
      const linear = [red[data[at]], green[data[at + 1]], blue[data[at + 2]]];
      for (let channel = 0; channel < 3; channel++) {
        const value = Math.round(dot(matrix[channel], linear) / ONE);
        data[at + channel] = encoded[Math.min(ONE, Math.max(0, value))];
      }
    }
  };
}

const number = (tag, at) => viewOf(tag).getInt32(at) / 65536;

/** From a stored value to linear light, both in 0..1: by a formula, a gamma or a table. */
function curve(tag) {
  const view = viewOf(tag);
  if (text(tag, 0, 4) === "para") {
    const kind = view.getUint16(8);
    const given = Array.from({ length: [1, 3, 4, 5, 7][kind] }, (_, at) => number(tag, 12 + 4 * at));
    const [gamma, a = 1, b = 0, c = 0, d = 0, e = 0, f = 0] = given;
    const power = (x) => Math.max(0, a * x + b) ** gamma;
    return kind < 3 ? (x) => power(x) + c : (x) => (x >= d ? power(x) + e : c * x + f);
  }
  const count = view.getUint32(8);
  const entry = (at) => view.getUint16(12 + 2 * Math.min(at, count - 1));
  if (count < 2) return (x) => x ** (count ? entry(0) / 256 : 1);
  return (x) => {
    const [below, share] = [Math.floor(x * (count - 1)), (x * (count - 1)) % 1];
    return Math.round((1 - share) * entry(below) + share * entry(below + 1)) / 65535;
  };
}
