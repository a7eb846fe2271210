// Numbers and commands as people read them.

const number = (value) => value.toLocaleString("en");
const counted = (count, noun) => `${number(count)} ${noun}${count === 1 ? "" : "s"}`;
const percent = (share) => (share > 0 && share < 0.005 ? "<1%" : `${Math.round(share * 100)}%`);
const score = (value) => (value === null ? "undefined" : value.toFixed(3));
const hundredths = (value) => (value / 100).toFixed(2);
const capitalised = (text) => text[0].toUpperCase() + text.slice(1);

/** The run's folder as a shell takes it. The file holds no path, so the address gives it. */
function runFolder() {
  let folder = data.server?.folder ?? ".";
  if (location.protocol === "file:") {
    try {
      const path = decodeURIComponent(location.pathname).replace(/\/[^/]*$/, "").replace(/^\/(?=[a-z]:)/i, "");
      folder = (location.host && `//${location.host}`) + path;
    } catch {
      // A name that is not Unicode cannot be pasted. The command works from inside the folder.
    }
  }
  if (/^[\w./:-]+$/.test(folder)) return folder;
  return /^[a-z]:/i.test(folder) ? `"${folder}"` : `'${folder.replaceAll("'", "'\\''")}'`;
}

function command(name, rest = "") {
  const code = el("code", {}, `clust ${name} ${runFolder()} ${rest}`.trim());
  const copy = async () => {
    getSelection().selectAllChildren(code);
    await navigator.clipboard?.writeText(code.textContent).then(() => toast("", "Copied."), () => {});
  };
  return el("span", { class: "command" }, code, el("button", { click: copy, "aria-label": `Copy ${code.textContent}` }, "Copy"));
}
