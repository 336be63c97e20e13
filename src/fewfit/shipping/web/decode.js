// A photo's file to the pixels that fewfit would give its networks: upright, opaque sRGB.
// The browser only decodes. Its own scaling differs from fewfit's by enough to change labels.

import { toSrgb } from "./colour.js";
import { readHeaders } from "./headers.js";
import { reduce, resize } from "./resample.js";

const STRIP_PIXELS = 1 << 22; // phones refuse a canvas as large as their own photos
const NEAR_WHITE = 215;
const NEAR_BLACK = 40;
const MIRRORS_X = [2, 3, 6, 7]; // of EXIF's orientations, once any is transposed
const MIRRORS_Y = [3, 4, 7, 8];

export class UnreadableError extends Error {}

/** A File or Blob to uint8 [size, size, 3]. */
export async function decode(file, { size, interpolation }) {
  if (!(file instanceof Blob)) throw new TypeError("Give a File or a Blob.");
  const { blob, orientation, isDeep, jpegSize, profile } = await readHeaders(file).catch(unreadable);
  if (isDeep) throw new UnreadableError("16 bits deep, and a browser reads 8; save it with 8");
  const colours = profile?.length === 0 ? () => {} : profile && toSrgb(profile);
  const options = { colorSpaceConversion: colours ? "none" : "default" };
  const draft = jpegSize && (await reducedJpeg(blob, jpegSize, size, options));
  const stored = pixelsOf(draft ?? (await createImageBitmap(blob, options).catch(unreadable)));
  const whole = draft ? jpegSize : stored;
  const factor = reduction(whole, size);
  const isClear = premultiply(stored.data);
  const image = upright(draft || factor === 1 ? stored : reduce(stored, factor), orientation);
  // A reduced image's last row and column are only partly picture, and turning moves them.
  const sides = [whole.width / factor, whole.height / factor];
  const [width, height] = orientation > 4 ? sides.reverse() : sides;
  const left = MIRRORS_X.includes(orientation) ? image.width - width : 0;
  const top = MIRRORS_Y.includes(orientation) ? image.height - height : 0;
  const { data } = resize(image, size, interpolation, [left, top, left + width, top + height]);
  if (isClear) unpremultiply(data);
  colours?.(data);
  if (isClear) flatten(data);
  return Uint8Array.from({ length: size * size * 3 }, (_, at) => data[at + Math.floor(at / 3)]);
}

function unreadable() {
  throw new UnreadableError("damaged, or in a format that this browser cannot read");
}

/** One of JPEG's scales, which leaves enough for the proper filter to work on. */
function reduction({ width, height }, size) {
  const kept = Math.max(1.5 * size, 256);
  return [8, 4, 2].find((factor) => Math.min(width, height) >= factor * kept) ?? 1;
}

/** Reduced while it is decoded, as fewfit does it. Null if it is small, or this browser cannot. */
async function reducedJpeg(blob, whole, size, options) {
  const factor = reduction(whole, size);
  if (factor === 1 || !globalThis.ImageDecoder) return null;
  const [desiredWidth, desiredHeight] = [whole.width, whole.height].map((side) => Math.ceil(side / factor));
  const data = await blob.arrayBuffer();
  const decoder = new ImageDecoder({ data, type: "image/jpeg", desiredWidth, desiredHeight, ...options });
  const { image, complete } = await decoder.decode().catch(() => ({}));
  decoder.close();
  if (complete && image.displayWidth === desiredWidth && image.displayHeight === desiredHeight) return image;
  image?.close();
  return null;
}

/** The RGBA bytes of an ImageBitmap or a VideoFrame, which is then closed. */
function pixelsOf(picture) {
  const { displayWidth: width = picture.width, displayHeight: height = picture.height } = picture;
  try {
    const rows = Math.min(height, Math.ceil(STRIP_PIXELS / width));
    const context = new OffscreenCanvas(width, rows).getContext("2d", { willReadFrequently: true });
    context.globalCompositeOperation = "copy";
    const data = new Uint8ClampedArray(width * height * 4);
    for (let top = 0; top < height; top += rows) {
      context.drawImage(picture, 0, -top);
      data.set(context.getImageData(0, 0, width, Math.min(rows, height - top)).data, top * width * 4);
    }
    return { data, width, height };
  } finally {
    picture.close();
  }
}

function upright(image, orientation) {
  if (orientation === 1) return image;
  const isTurned = orientation > 4;
  const [width, height] = isTurned ? [image.height, image.width] : [image.width, image.height];
  const mirrorsX = MIRRORS_X.includes(orientation);
  const mirrorsY = MIRRORS_Y.includes(orientation);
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

function unpremultiply(data) {
  for (let at = 3; at < data.length; at += 4) {
    for (let colour = at - 3; data[at] && colour < at; colour++) {
      data[colour] = Math.floor((255 * data[colour]) / data[at]);
    }
  }
}

/** Onto white, unless much of the content would vanish on it; then black, or grey between both. */
function flatten(data) {
  let [total, light, dark] = [0, 0, 0];
  for (let at = 0; at < data.length; at += 4) {
    const alpha = data[at + 3];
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
