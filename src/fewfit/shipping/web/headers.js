// What a JPEG, PNG or WebP says beside its pixels. Browsers differ in which of it they obey, so
// the orientation is read here, and they get the file without it.

const ORIENTATION_TAG = 0x0112;
const XMP_ORIENTATION = /tiff:Orientation(?:="|>)(\d)/;
const PNG_DROPPED = ["eXIf", "gAMA", "cHRM", "cICP"]; // of colour, fewfit obeys only a profile

const text = (bytes, start, end) => new TextDecoder("latin1").decode(bytes.subarray(start, end));
const viewOf = (bytes) => new DataView(bytes.buffer, bytes.byteOffset, bytes.length);

/** The file to decode, its EXIF orientation from 1 to 8, and whether it has 16 bits a value. */
export function plainFile(bytes) {
  const isPng = text(bytes, 1, 4) === "PNG";
  const parts = [];
  let [kept, fromExif, fromXmp] = [0, undefined, undefined];
  for (const { kind, start, end, body } of chunks(bytes, isPng)) {
    const hasPrefix = text(body, 0, 6) === "Exif\0\0";
    if (kind === "eXIf" || kind === "EXIF" || (kind === "APP1" && hasPrefix)) {
      const orientation = takeOrientation(body.subarray(hasPrefix ? 6 : 0));
      fromExif ??= orientation;
    } else if (["APP1", "iTXt", "XMP "].includes(kind)) {
      fromXmp ??= XMP_ORIENTATION.exec(text(body))?.[1];
    }
    if (PNG_DROPPED.includes(kind)) {
      parts.push(bytes.subarray(kept, start));
      kept = end;
    }
  }
  const orientation = Number(fromExif ?? fromXmp);
  return {
    blob: new Blob([...parts, bytes.subarray(kept)]),
    orientation: orientation >= 1 && orientation <= 8 ? orientation : 1,
    isDeep: isPng && bytes[24] === 16,
  };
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
      if (isSegment && bytes[start + 1] === 0xe1) yield { kind: "APP1", body: bytes.subarray(start + 4, end) };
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
