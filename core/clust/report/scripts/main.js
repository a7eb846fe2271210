// Starts the page, and keeps its parts in step with the address and the edits.

const map = new ItemMap();
const browser = new Browser();
const viewer = new Viewer(browser);
/** The overview lies hidden under a list, so it catches up with edits only when it comes back. */
let isOverviewStale = false;

function refreshOverview() {
  if (!isOverviewStale || !isEmpty(route)) return;
  isOverviewStale = false;
  const focused = document.activeElement.closest("[id]")?.id;
  showSections();
  map.refresh();
  const again = byId(focused);
  if (document.activeElement === document.body) (again?.querySelector(".browse") ?? again)?.focus({ preventScroll: true });
}

addEventListener("routed", () => {
  // The upper layer closes first, so that each hands the focus back to the one below.
  if (!("item" in route)) viewer.update();
  browser.update();
  if ("item" in route) viewer.update();
  refreshOverview();
});

addEventListener("regrouped", () => {
  isOverviewStale = true;
  browser.refresh();
  viewer.refresh();
  refreshOverview();
});

// A phone's back gesture closes a dialog without a key.
for (const dialog of [browser.dialog, viewer.dialog]) {
  dialog.addEventListener("cancel", (event) => {
    event.preventDefault();
    goBack();
  });
}

addEventListener("keydown", onKeys({
  "?": () => byId("help").open || byId("help").showModal(),
  "/": () => isEmpty(route) && byId("find").select(),
  b: () => isEmpty(route) && startBrowsing(),
}));
for (const button of document.querySelectorAll(".help")) button.addEventListener("click", () => byId("help").showModal());
byId("help-editing").hidden = !canEdit;

const prefersDark = matchMedia("(prefers-color-scheme: dark)");
function setTheme(isDark) {
  document.documentElement.dataset.theme = isDark ? "dark" : "light";
  dispatchEvent(new Event("themechange"));
}
setTheme(prefersDark.matches);
prefersDark.addEventListener("change", () => setTheme(prefersDark.matches));
byId("theme").addEventListener("click", () => setTheme(document.documentElement.dataset.theme !== "dark"));

showSections();
if (canEdit) startEditing();
readRoute();
