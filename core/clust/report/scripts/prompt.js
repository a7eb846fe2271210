// The small dialog that asks for a cluster or a name.

const MOST_CHOICES = 50;

/**
 * Resolves to the chosen value, or to undefined on Esc.
 * `choices(text)` gives the list for what has been typed, as [{value, label}].
 */
function choose(title, placeholder, choices, text = "") {
  const [dialog, input, list] = [byId("prompt"), byId("prompt-text"), byId("prompt-choices")];
  return new Promise((resolve) => {
    let [shown, at] = [[], 0];
    const finish = (value) => {
      showLayer(dialog, false);
      resolve(value);
    };
    const point = (to) => {
      at = (to + shown.length) % shown.length || 0;
      [...list.children].forEach((node, place) => node.setAttribute("aria-selected", place === at));
      input.setAttribute("aria-activedescendant", `choice-${at}`);
      list.children[at]?.scrollIntoView({ block: "nearest" });
    };
    input.oninput = () => {
      shown = choices(input.value.trim()).filter(Boolean);
      refill(list, shown.map(({ value, label }, place) =>
        el("div", { id: `choice-${place}`, class: "entry", role: "option", click: () => finish(value) }, label)));
      point(0);
    };
    dialog.onkeydown = (event) => {
      const act = {
        ArrowDown: () => point(at + 1), ArrowUp: () => point(at - 1),
        Enter: () => shown.length && finish(shown[at].value), Escape: () => finish(),
      }[event.key];
      if (!act || event.isComposing || (event.key === "Enter" && event.target !== input)) return;
      event.preventDefault();
      act();
    };
    dialog.oncancel = byId("prompt-cancel").onclick = () => finish();
    dialog.onclick = (event) => event.target === dialog && finish();
    refill(byId("prompt-title"), title);
    Object.assign(input, { value: text, placeholder });
    showLayer(dialog, true);
    input.oninput();
    input.focus();
    input.select();
  });
}

/** The clusters that lie nearest to these items on the map come first. Their own is left out. */
function clusterChoices(chosen) {
  const samples = chosen.filter((_, at) => at % Math.ceil(chosen.length / 8) === 0);
  const away = (members) => samples.reduce((sum, sample) =>
    sum + Math.sqrt(members.reduce((least, item) =>
      Math.min(least, (items.x[item] - items.x[sample]) ** 2 + (items.y[item] - items.y[sample]) ** 2), Infinity)), 0);
  const others = grouping.cards.filter(({ id }) => chosen.some((item) => grouping.cluster[item] !== id));
  const nearestFirst = ascending(({ id }) => away(grouping.members.get(id)))(others);
  return (text) => {
    const wanted = folded(text);
    const fit = ({ id }) => {
      const title = folded(titleOf(id));
      return [title === wanted || String(id) === text.replace("#", ""), title.startsWith(wanted), title.includes(wanted)].indexOf(true);
    };
    return ascending(fit)(nearestFirst.filter((card) => fit(card) >= 0)).slice(0, MOST_CHOICES).map(({ id, size }) =>
      ({ value: id, label: [clusterEmblem(id), el("span", { class: "title" }, titleOf(id)), el("span", { class: "count" }, number(size))] }));
  };
}
