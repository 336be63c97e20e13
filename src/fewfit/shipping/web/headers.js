// What a JPEG, PNG or WebP says beside its pixels. Browsers differ in which of it they obey, so
// the orientation is read here, and they get the file without it.

const ORIENTATION_TAG = 0x0112;
const XMP_ORIENTATION = /tiff:Orientation(?:="|>)(\d)/;
const JPEG_KINDS = { 0xc0: "frame", 0xc1: "frame", 0xc2: "frame", 0xe1: "APP1", 0xe2: "APP2" };

export const text = (bytes, start, end) => new TextDecoder("latin1").decode(bytes.subarray(start, end));
export const viewOf = (bytes) => new DataView(bytes.buffer, bytes.byteOffset, bytes.length);

/**
 * The `blob` to decode, its `orientation` from 1 to 8, whether it `isDeep`, and a JPEG's
 * `jpegSize`. Its ICC `profile` is empty if it has none, and null in any other format.
 */
export async function readHeaders(file) {
  const bytes = new Uint8Array(await file.arrayBuffer());
  const isPng = text(bytes, 1, 4) === "PNG";
  const parts = [];
  let [kept, profile, fromExif, fromXmp, jpegSize] = [0, null];
  for (const { kind, start, end, body } of chunks(bytes, isPng)) {
    profile ??= [];
    const hasPrefix = text(body, 0, 6) === "Exif\0\0";
    if (kind === "eXIf" || kind === "EXIF" || (kind === "APP1" && hasPrefix)) {
      const orientation = takeOrientation(body.subarray(hasPrefix ? 6 : 0));
      fromExif ??= orientation;
    } else if (["APP1", "iTXt", "XMP "].includes(kind)) {
      fromXmp ??= XMP_ORIENTATION.exec(text(body))?.[1];
    } else if (kind === "frame") {
      jpegSize = { width: viewOf(body).getUint16(3), height: viewOf(body).getUint16(1) };
    } else if (kind === "APP2" && text(body, 0, 11) === "ICC_PROFILE") {
      profile.push(body.subarray(14));
    } else if (kind === "ICCP" || kind === "iCCP") {
      profile.push(isPng ? await inflated(body.subarray(body.indexOf(0) + 2)) : body);
    }
    if (kind === "eXIf") {
      parts.push(bytes.subarray(kept, start)); // once changed, it would fail its checksum
      kept = end;
    }
  }
  const orientation = Number(fromExif ?? fromXmp);
  return {
    blob: new Blob([...parts, bytes.subarray(kept)]),
    orientation: orientation >= 1 && orientation <= 8 ? orientation : 1,
    isDeep: isPng && bytes[24] === 16,
    jpegSize,
    profile: profile && new Uint8Array(await new Blob(profile).arrayBuffer()),
  };
}

function inflated(bytes) {
  const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate"));
  return new Response(stream).blob().catch(() => new Blob());
}

function* chunks(bytes, isPng) {
  const view = viewOf(bytes);
  if (isPng) {
    for (let start = 8, end; start + 12 <= bytes.length; start = end) {
      end = start + 12 + view.getUint32(start);
      yield { kind: text(bytes, start + 4, start + 8), start, end, body: bytes.subarray(start + 8, end - 4) };
    }
  } else if (text(bytes, 8, 12) === "WEBP") {
    for (let start = 12, end; start + 8 <= bytes.length; start = end + (end % 2)) {
      end = start + 8 + view.getUint32(start + 4, true);
      yield { kind: text(bytes, start, start + 4), body: bytes.subarray(start + 8, end) };
    }
  } else if (bytes[0] === 0xff && bytes[1] === 0xd8) {
    // JPEG's segments, as far as its first scan. Any may follow bytes of padding.
    for (let start = 2, end; start + 4 <= bytes.length && bytes[start + 1] !== 0xda; start = end) {
      const isSegment = bytes[start] === 0xff && bytes[start + 1] !== 0xff;
      end = start + (isSegment ? 2 + view.getUint16(start + 2) : 1);
      if (isSegment) yield { kind: JPEG_KINDS[bytes[start + 1]], body: bytes.subarray(start + 4, end) };
    }
  }
}

/** Read it, and leave 1 in its place. Damaged EXIF does not spoil a picture. */
function takeOrientation(exif) {
  const view = viewOf(exif);
  const isLittle = text(exif, 0, 2) === "II";
  try {
    const first = view.getUint32(4, isLittle) + 2;
    const end = first + 12 * view.getUint16(first - 2, isLittle);
    for (let entry = first; entry < end; entry += 12) {
      if (view.getUint16(entry, isLittle) !== ORIENTATION_TAG) continue;
      const isLong = view.getUint16(entry + 2, isLittle) === 4;
      const value = entry + 8 + (isLong && !isLittle ? 2 : 0);
      const orientation = view.getUint16(value, isLittle);
      view.setUint16(value, 1, isLittle);
      return orientation;
    }
  } catch (error) {
    if (!(error instanceof RangeError)) throw error;
  }
  return undefined;
}
