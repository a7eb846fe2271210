// Pictures, cells and neighbours: from the server if there is one, else from this file.

const thumbnails = data.thumbnails ?? {};
const columns = data.cells?.columns ?? [];
const hasPictures = server ? server.hasPictures : Object.keys(thumbnails).length > 0;
/** In a file with this many, most have had to shrink. */
const arePicturesSmall = Object.keys(thumbnails).length > 1500;
const hasPicture = (item) => (server ? hasPictures : item in thumbnails);

/** `size` is "small", "medium", "large" or "full". The file has one size. */
const pictureOf = (item, size = "small") =>
  server ? `items/${item}/${size}.jpg?${server.edition}` : `data:image/jpeg;base64,${thumbnails[item]}`;

const cellOf = (item, { values, codes }) => String(values[codes ? codes[item] : item] ?? "");

/** The server's answer. A refusal is thrown, with a sentence for the user. */
async function ask(path, body) {
  const request = body && { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(body) };
  const response = await fetch(path, request).catch(() => {
    throw new Error("The server does not answer. Start clust view again: every earlier edit is saved.");
  });
  if (!response.ok) throw new Error(await response.text());
  return response.json();
}

const complain = (error) => toast("failure", error.message);

/** An item's nearest others, and its cells as [column, text]. */
async function detailsOf(item) {
  if (server) return ask(`items/${item}`);
  const depth = items.nearest.length / ALL_ITEMS.length;
  return {
    nearest: items.nearest.slice(item * depth, (item + 1) * depth),
    cells: columns.map((column) => [column.name, cellOf(item, column)]),
  };
}
