// A photo's file to the pixels that fewfit would give its networks: upright, opaque sRGB.
// The browser only decodes. Its own scaling differs from fewfit's by enough to change labels.

import { plainFile } from "./headers.js";
import { reduce, resize } from "./resample.js";

const STRIP_PIXELS = 1 << 22; // phones refuse a canvas as large as their own photos
const NEAR_WHITE = 215;
const NEAR_BLACK = 40;

export class UnreadableError extends Error {}

/** A File or Blob to uint8 [size, size, 3]. */
export async function decode(file, { size, interpolation }) {
  if (!(file instanceof Blob)) throw new TypeError("Give a File or a Blob.");
  const { whole, orientation } = await read(file);
  const kept = Math.max(1.5 * size, 256);
  const factor = [8, 4, 2].find((each) => Math.min(whole.width, whole.height) >= each * kept) ?? 1;
  const isClear = premultiply(whole.data);
  const image = upright(factor > 1 ? reduce(whole, factor) : whole, orientation);
  // A reduced image's last row and column are only partly picture, and turning moves them.
  const sides = [whole.width / factor, whole.height / factor];
  const [width, height] = orientation > 4 ? sides.reverse() : sides;
  const left = [2, 3, 6, 7].includes(orientation) ? image.width - width : 0;
  const top = [3, 4, 7, 8].includes(orientation) ? image.height - height : 0;
  const { data } = resize(image, size, interpolation, [left, top, left + width, top + height]);
  if (isClear) flatten(data);
  return Uint8Array.from({ length: size * size * 3 }, (_, at) => data[at + Math.floor(at / 3)]);
}

/** RGBA as it is stored, not yet upright. */
async function read(file) {
  const { bitmap, orientation, isDeep } = await opened(file).catch(() => {
    throw new UnreadableError("damaged, or in a format that this browser cannot read");
  });
  const { width, height } = bitmap;
  try {
    if (isDeep) throw new UnreadableError("16 bits deep, and a browser reads 8; save it with 8");
    const rows = Math.min(height, Math.ceil(STRIP_PIXELS / width));
    const context = new OffscreenCanvas(width, rows).getContext("2d", { willReadFrequently: true });
    context.globalCompositeOperation = "copy";
    const data = new Uint8ClampedArray(width * height * 4);
    for (let top = 0; top < height; top += rows) {
      context.drawImage(bitmap, 0, -top);
      data.set(context.getImageData(0, 0, width, Math.min(rows, height - top)).data, top * width * 4);
    }
    return { whole: { data, width, height }, orientation };
  } finally {
    bitmap.close();
  }
}

async function opened(file) {
  const { blob, ...found } = plainFile(new Uint8Array(await file.arrayBuffer()));
  return { bitmap: await createImageBitmap(blob), ...found };
}

function upright(image, orientation) {
  if (orientation === 1) return image;
  const isTurned = orientation > 4;
  const [width, height] = isTurned ? [image.height, image.width] : [image.width, image.height];
  const mirrorsX = [2, 3, 6, 7].includes(orientation);
  const mirrorsY = [3, 4, 7, 8].includes(orientation);
  const from = new Uint32Array(image.data.buffer);
  const to = new Uint32Array(from.length);
  for (let y = 0; y < height; y++) {
    const row = mirrorsY ? height - 1 - y : y;
    for (let x = 0; x < width; x++) {
      const column = mirrorsX ? width - 1 - x : x;
      to[y * width + x] = from[isTurned ? column * height + row : row * width + column];
    }
  }
  return { data: new Uint8ClampedArray(to.buffer), width, height };
}

/** So that the colour of what cannot be seen counts for nothing. Whether any pixel is clear. */
function premultiply(data) {
  let isClear = false;
  for (let at = 3; at < data.length; at += 4) {
    if (data[at] === 255) continue;
    isClear = true;
    for (let colour = at - 3; colour < at; colour++) data[colour] *= data[at] / 255;
  }
  return isClear;
}

/** Onto white, unless much of the content would vanish on it; then black, or grey between both. */
function flatten(data) {
  let [total, light, dark] = [0, 0, 0];
  for (let at = 0; at < data.length; at += 4) {
    const alpha = data[at + 3];
    for (let colour = at; alpha && colour < at + 3; colour++) {
      data[colour] = Math.floor((255 * data[colour]) / alpha);
    }
    const luma = Math.round(0.299 * data[at] + 0.587 * data[at + 1] + 0.114 * data[at + 2]);
    total += alpha;
    if (luma > NEAR_WHITE) light += alpha;
    if (luma < NEAR_BLACK) dark += alpha;
  }
  const backdrop = light <= 0.4 * total ? 255 : dark <= 0.1 * total ? 0 : 128;
  for (let at = 0; at < data.length; at += 4) {
    const share = data[at + 3] / 255;
    for (let colour = at; colour < at + 3; colour++) {
      data[colour] = share * data[colour] + (1 - share) * backdrop;
    }
  }
}
