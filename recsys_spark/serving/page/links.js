// Ratings as a link: the ids and then the ratings as JSON, deflated, in URL-safe Base64.

const PREFIX = "#ratings=";
const LARGEST = 20 * 2 ** 20; // bytes once inflated, which is more than the server takes

export const holdsRatings = (fragment) => fragment.startsWith(PREFIX);

export async function linkFor(pairs) {
  const columns = JSON.stringify([0, 1].map((column) => pairs.map((pair) => pair[column])));
  const deflated = new Blob([columns]).stream().pipeThrough(new CompressionStream("deflate"));
  const bytes = new Uint8Array(await new Response(deflated).arrayBuffer());
  const base64 = btoa(Array.from(bytes, (byte) => String.fromCharCode(byte)).join(""));
  return new URL(`./${PREFIX}${base64.replaceAll("+", "-").replaceAll("/", "_").replaceAll("=", "")}`, location).href;
}

export async function pairsIn(fragment) {
  try {
    const text = decodeURIComponent(fragment.slice(PREFIX.length));
    // A link may also be written out, as [[id, rating], ...].
    const pairs = text.startsWith("[") ? JSON.parse(text) : await inflated(text);
    return pairs.map(([id, rating]) => [String(id), Number(rating)]);
  } catch {
    throw Object.assign(new Error("This link cannot be read. It may have been cut short."), { status: 422 });
  }
}

async function inflated(text) {
  const bytes = Uint8Array.from(atob(text.replaceAll("-", "+").replaceAll("_", "/")), (letter) => letter.charCodeAt(0));
  let size = 0;
  const limit = new TransformStream({
    transform: (chunk, next) => ((size += chunk.length) > LARGEST ? next.error() : next.enqueue(chunk)),
  });
  const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate")).pipeThrough(limit);
  const [ids, values] = await new Response(stream).json();
  return ids.map((id, index) => [id, values[index]]);
}
