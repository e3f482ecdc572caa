// The other pages, and the routes to all of them. A page is its title, followed by its parts.
async function indexPage(_, leaving) {
  const lists = h("div", { class: "stack" });
  const trouble = h("p", { class: "card warn", role: "status", hidden: true }, "The server does not answer, so this list may be out of date.");
  let drawn = "";
  const draw = async () => {
    const { runs, experiments } = await get("index");
    if (drawn === (drawn = JSON.stringify([runs.map((run) => [run.name, run.title, stateOf(run)]), experiments]))) return;
    const isTrial = (run) => experiments.some(({ name }) => run.name.startsWith(name === "." ? "runs/" : `${name}/runs/`));
    const rows = runs.filter((run) => !run.verdict || !isTrial(run)).map((run) => [
      badge(stateOf(run)),
      [h("a", { href: address("run", run.name) }, withCode(run.title)), h("div", { class: "soft" }, withCode(run.reason))],
      [run.command, h("div", { class: "soft" }, run.name)],
      run.time ? h("time", {}, new Date(run.time * 1000).toLocaleString([], { dateStyle: "medium", timeStyle: "short" })) : "",
    ]);
    const studies = experiments.map((one) => [h("a", { href: address("experiment", one.name) }, one.title), one.notice]);
    put(
      lists,
      card("Runs", rows.length ? table(["Verdict", "Run", "Kind", "Last event"], rows) : soft("None here yet. Start one with devteam build.")),
      studies.length > 0 && card("Experiments", table(["Experiment", "State"], studies)),
    );
  };
  await draw();
  if (!exported && !leaving.aborted) {
    const timer = setInterval(() => draw().then(() => (trouble.hidden = true), () => (trouble.hidden = false)), 3000);
    leaving.addEventListener("abort", () => clearInterval(timer));
  }
  return ["Runs", h("h1", {}, "Runs and experiments"), trouble, lists];
}

async function homePage(_, leaving) {
  const { runs, experiments } = await get("index");
  if (experiments.some(({ name }) => name === ".")) return experimentPage(".");
  return runs.length === 1 && runs[0].name === "." ? runPage(".", leaving) : indexPage(_, leaving);
}

async function experimentPage(name) {
  const { page } = await get("experiment", name);
  const runOf = (link) => (name === "." ? "" : `${name}/`) + link.address.replace(/\/[^/]*$/, (last) => (last === "/#review" ? "/@review" : ""));
  const tone = (text) => (text.startsWith("solved") ? "good" : text.startsWith("false") ? "bad" : text.startsWith("seed") ? "" : "warn");
  const parts = reportCards(page, (link) => h("a", { class: `badge ${tone(link.text)}`, href: address("run", runOf(link)) }, link.text), Infinity);
  return [page.title, h("div", {}, h("h1", {}, page.title), h("p", { class: "soft" }, page.notice)), parts];
}

async function memoryPage(name) {
  const records = (await get("memory", name)).toReversed();
  const results = h("div", { "aria-live": "polite" });
  const query = h("input", { type: "search", placeholder: "Search", "aria-label": "Search memory", oninput: () => draw(PAGE_SIZE) });
  const choice = (label, key) =>
    h("select", { "aria-label": label, onchange: () => draw(PAGE_SIZE) }, h("option", { value: "" }, label), [...new Set(records.map((record) => record[key]))].sort().map((value) => h("option", {}, value)));
  const [owner, kind] = [choice("Every role", "owner"), choice("Every kind", "kind")];
  function draw(most) {
    const words = query.value.toLowerCase().split(/\s+/);
    const found = records.filter(
      (record) => (!owner.value || record.owner === owner.value) && (!kind.value || record.kind === kind.value) && words.every((word) => record.text.toLowerCase().includes(word)),
    );
    const rows = found.slice(0, most).map((record) => [
      soft(record.id),
      role(record.owner),
      [record.kind, record.retired && soft(", retired")],
      [record.text, h("div", { class: "soft" }, [!name && record.project, ...record.sources].filter(Boolean).join(" · "))],
      record.importance,
    ]);
    const more = h("button", { type: "button", onclick: () => draw(most + PAGE_SIZE) }, "Show more");
    put(results, h("p", { class: "soft" }, `${count(found.length)} of ${count(records.length)} records`), table(["Record", "Role", "Kind", "Text", "Importance"], rows), found.length > most && more);
  }
  draw(PAGE_SIZE);
  return ["Memory", h("h1", {}, name ? "What they remember" : "What the roles remember"), h("section", { class: "card" }, h("div", { class: "row" }, query, owner, kind), results)];
}

const PAGES = new Map(Object.entries({ runs: indexPage, run: runPage, experiment: experimentPage, memory: memoryPage }));
let visit = new AbortController();

async function route() {
  visit.abort();
  const { signal } = (visit = new AbortController());
  const [, page, name = ""] = location.hash.split("/");
  let title, parts;
  try {
    [title, ...parts] = await (PAGES.get(page) ?? homePage)(decodeURIComponent(name), signal);
  } catch (error) {
    [title, ...parts] = ["Error", h("p", { class: "card bad", role: "alert" }, error.message)];
  }
  if (signal.aborted) return;
  document.title = `${title} · devteam`;
  put(document.querySelector("main"), parts).focus({ preventScroll: true });
  scrollTo(0, 0);
}

document.getElementById("memory-link").hidden = Boolean(exported);
document.getElementById("theme").addEventListener("click", () => {
  const { style } = document.documentElement;
  const isDark = style.colorScheme ? style.colorScheme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  style.colorScheme = isDark ? "light" : "dark";
});
addEventListener("hashchange", route);
route();
