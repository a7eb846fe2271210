// Finding items by name, by cell and by meaning.

/** As people type what Unicode does not take apart. */
const TYPED = { Ø: "O", Ł: "L", Đ: "D", Ð: "D", Ħ: "H", Æ: "AE", Œ: "OE", Þ: "TH", "‘": "'", "’": "'" };

/** Without case, accents and ligatures. `folded` in server/finding.py does the same. */
function folded(text) {
  if (/^[ -~]*$/.test(text)) return text.toUpperCase();
  const bare = text.normalize("NFKD").toLowerCase().toUpperCase().replace(/\p{Mn}/gu, "");
  return bare.replace(/[Æ-Œ‘’]/g, (sign) => TYPED[sign] ?? sign);
}

let foldedNames;

/** The items that hold every word, in the name or in any cell. Exact matches come first. */
async function findByText(text) {
  const wanted = folded(text.trim());
  const words = wanted.split(/\s+/);
  foldedNames ??= items.name.map((name) => (typeof name === "number" ? "" : folded(name)));
  const isExact = new Uint8Array(ALL_ITEMS.length);
  const wordsHeld = new Uint16Array(ALL_ITEMS.length);
  const sources = [{ folded: foldedNames }, ...columns];
  for (const column of columns) column.folded ??= column.values.map((value) => folded(String(value ?? "")));
  for (const word of words) {
    const holds = new Uint8Array(ALL_ITEMS.length);
    for (const { folded: texts, codes } of sources) {
      const hits = texts.map((cell) => (cell === wanted ? 2 : Number(cell.includes(word))));
      for (const item of ALL_ITEMS) {
        const hit = hits[codes ? codes[item] : item];
        if (hit) holds[item] = 1;
        if (hit > 1) isExact[item] = 1;
      }
    }
    for (const item of ALL_ITEMS) wordsHeld[item] += holds[item];
  }
  const row = /^(?:ROW )?(\d+)$/.exec(wanted);
  const numbered = row ? ALL_ITEMS.filter((item) => items.name[item] === Number(row[1])) : [];
  const found = ALL_ITEMS.filter((item) => wordsHeld[item] === words.length);
  // The page may hold only the start of long cells, or only some of the columns.
  const beyond = server && data.cells?.isCut ? (await ask("find", { text })).items : [];
  return [...new Set([...numbered, ...found.filter((item) => isExact[item]), ...found, ...beyond])];
}

const findByMeaning = async (text) => (await ask("meaning", { text })).items;
