// Shrinking and stretching with the arithmetic of Pillow, which fewfit uses.
// An image is { data, width, height }, with four bytes a pixel.

const BITS = 22; // of a weight's fraction

const sinc = (x) => (x ? Math.sin(Math.PI * x) / (Math.PI * x) : 1);
const FILTERS = {
  bilinear: { reach: 1, at: (x) => 1 - x },
  bicubic: {
    reach: 2,
    at: (x) => (x < 1 ? (1.5 * x - 2.5) * x * x + 1 : -0.5 * (((x - 5) * x + 8) * x - 4)),
  },
  lanczos: { reach: 3, at: (x) => sinc(x) * sinc(x / 3) },
};

/** The mean of each square of `factor` pixels a side, and of what is left at the edges. */
export function reduce({ data, width, height }, factor) {
  const [columns, rows] = [Math.ceil(width / factor), Math.ceil(height / factor)];
  const result = new Uint8ClampedArray(columns * rows * 4);
  const sums = new Uint32Array(columns * 4);
  for (let row = 0; row < rows; row++) {
    const tall = Math.min(factor, height - row * factor);
    sums.fill(0);
    for (let y = 0, from = row * factor * width * 4; y < tall; y++) {
      for (let x = 0; x < width; x++) {
        const to = ((x / factor) | 0) * 4;
        for (let channel = 0; channel < 4; channel++) sums[to + channel] += data[from++];
      }
    }
    for (let at = 0; at < sums.length; at++) {
      const count = tall * Math.min(factor, width - (at >> 2) * factor);
      result[row * sums.length + at] = Math.floor(sums[at] / count + 0.5);
    }
  }
  return { data: result, width: columns, height: rows };
}

/** The box [left, top, right, bottom] as a square. */
export function resize(image, size, interpolation, box) {
  const [left, top, right, bottom] = box.map(Math.fround);
  const filter = FILTERS[interpolation];
  const across = (each) => pass(each, windows(filter, image.width, left, right, size), true);
  const down = (each) => pass(each, windows(filter, image.height, top, bottom, size), false);
  // Each pass rounds, so the order shows. Pillow starts with the columns of a tall image.
  const isTall = image.height - size > 2 * Math.max(0, image.width - size);
  return isTall ? across(down(image)) : down(across(image));
}

/** For each new pixel, its first old one and their weights. The filter widens as it shrinks. */
function windows({ reach, at }, length, start, end, size) {
  const step = Math.fround(end - start) / size;
  const width = Math.max(1, step);
  return Array.from({ length: size }, (_, position) => {
    const centre = start + (position + 0.5) * step;
    const first = Math.max(0, Math.trunc(centre - reach * width + 0.5));
    const last = Math.min(length, Math.trunc(centre + reach * width + 0.5));
    const shares = Array.from({ length: last - first }, (_, offset) => {
      const distance = Math.abs(first + offset - centre + 0.5) / width;
      return distance < reach ? at(distance) : 0;
    });
    const total = shares.reduce((sum, share) => sum + share);
    const whole = (share) => Math.sign(share) * Math.round(Math.abs(share / total) * 2 ** BITS);
    return { first, weights: Int32Array.from(shares, whole) };
  });
}

function pass(image, windows, isAcross) {
  const [width, height] = isAcross ? [windows.length, image.height] : [image.width, windows.length];
  const stride = isAcross ? 4 : 4 * image.width;
  const data = new Uint8ClampedArray(width * height * 4);
  for (let y = 0, to = 0; y < height; y++) {
    for (let x = 0; x < width; x++) {
      const { first, weights } = windows[isAcross ? x : y];
      const start = 4 * (isAcross ? y * image.width + first : first * image.width + x);
      for (let from = start; from < start + 4; from++) {
        let sum = 1 << (BITS - 1);
        for (let at = 0; at < weights.length; at++) sum += weights[at] * image.data[from + at * stride];
        data[to++] = sum >> BITS;
      }
    }
  }
  return { data, width, height };
}
