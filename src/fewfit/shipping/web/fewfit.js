// A fewfit classifier in the browser. No photo leaves the device.
//
//   import { load } from "./fewfit.js";
//   const model = await load();
//   const { label, confidence, status } = await model.label(file);

import { decode, UnreadableError } from "./decode.js";

const FORMAT = 1;
const RUNTIME = "onnxruntime/ort.wasm.bundle.min.mjs";

export class MissingRuntimeError extends Error {}

/**
 * `folder` is where the bundle's files lie. `ort` is your own import of onnxruntime-web, if you
 * have one. `onProgress` is told what share of the model has arrived.
 */
export async function load({ folder = new URL(".", import.meta.url), ort, onProgress } = {}) {
  const base = new URL(String(folder).replace(/\/?$/, "/"), location.href);
  const about = await (await fetched(new URL("classifier.json", base), "no-cache")).json();
  if (about.format > FORMAT) throw new Error("classifier.json needs a newer fewfit.js.");
  ort ??= await ownRuntime(base);
  const bytes = await modelBytes(base, about, onProgress);
  return new Classifier(about, ort, await ort.InferenceSession.create(bytes));
}

class Classifier {
  #ort;
  #session;
  #turn = Promise.resolve();

  constructor(about, ort, session) {
    this.about = about;
    this.classes = about.classes;
    this.#ort = ort;
    this.#session = session;
  }

  /** For a File or Blob: what `fewfit predict` gives, with `probabilities` in `classes`' order. */
  label(file) {
    // A session runs one image at a time, and waiting photos should not lie decoded in memory.
    const answer = this.#turn.then(() => this.#label(file));
    this.#turn = answer.catch(() => {});
    return answer;
  }

  async #label(file) {
    let pixels;
    try {
      pixels = await decode(file, this.about.preprocessing);
    } catch (error) {
      if (!(error instanceof UnreadableError)) throw error;
      const none = { label: null, confidence: null, probabilities: null, unfamiliarity: null };
      return { ...none, status: "unreadable", reason: error.message };
    }
    const { size } = this.about.preprocessing;
    const image = new this.#ort.Tensor("uint8", pixels, [1, size, size, 3]);
    const outputs = await this.#session.run({ image });
    const probabilities = Array.from(outputs.probabilities.data);
    const [unfamiliarity] = outputs.unfamiliarity.data;
    const confidence = Math.max(...probabilities);
    const label = this.classes[probabilities.indexOf(confidence)];
    let status = confidence < this.about.unsure_below ? "unsure" : "ok";
    if (unfamiliarity > this.about.unfamiliar_above) status = "unfamiliar";
    return { label, confidence, probabilities, unfamiliarity, status, reason: "" };
  }
}

async function ownRuntime(base) {
  const ort = await import(new URL(RUNTIME, base)).catch((cause) => {
    const advice = `${RUNTIME} is missing. Run \`npm install\` in the bundle's folder.`;
    throw new MissingRuntimeError(advice, { cause });
  });
  ort.env.wasm.proxy = typeof document !== "undefined"; // in a worker, so that a page stays alive
  return ort;
}

async function modelBytes(base, about, onProgress) {
  // The checksum in the address keeps a cache from pairing an old model with new classes.
  const response = await fetched(new URL(`model.onnx?${about.checksum}`, base), "default");
  const bytes = new Uint8Array(about.bytes);
  const reader = response.body.getReader();
  let count = 0;
  let sum = 0;
  for (let part = await reader.read(); !part.done; part = await reader.read()) {
    if (count + part.value.length <= bytes.length) bytes.set(part.value, count);
    count += part.value.length;
    sum = crc32(part.value, sum);
    onProgress?.(Math.min(1, count / bytes.length));
  }
  if (count !== bytes.length || sum !== parseInt(about.checksum, 16)) {
    throw new Error("model.onnx is damaged, or of another export than classifier.json. Copy both again.");
  }
  return bytes;
}

async function fetched(address, cache) {
  const response = await fetch(address, { cache });
  if (!response.ok) throw new Error(`${address.pathname} cannot be fetched (${response.status}).`);
  return response;
}

const CRC_TABLE = Int32Array.from({ length: 256 }, (_, value) => {
  for (let bit = 0; bit < 8; bit++) value = (value >>> 1) ^ (value & 1 ? 0xedb88320 : 0);
  return value;
});

function crc32(bytes, earlier) {
  let sum = ~earlier;
  for (let at = 0; at < bytes.length; at++) sum = (sum >>> 8) ^ CRC_TABLE[(sum ^ bytes[at]) & 255];
  return ~sum >>> 0;
}
