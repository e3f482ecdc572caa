// What came of a run: its files, its requirements, and its report.
const MOST_OPEN_ROWS = 20;

function deliveryCard(run, result, { files, more, screenshot }) {
  const survivors = Map.groupBy(result.strength?.survivors ?? [], (bug) => bug.path);
  const row = (file, at) => {
    const bugs = survivors.get(file.path) ?? [];
    const remark = result.strength?.never_loaded.includes(file.path) ? "no test runs it" : bugs.length > 0 && `planted bugs not caught: ${bugs.length}`;
    return folded([h("code", {}, file.path), remark && h("span", { class: "warn" }, ` ${remark}`)], () => sourceOf(file, bugs), run.command === "build" && at === 0);
  };
  const facts = [["Folder", h("code", {}, run.folder)], ["Run it with", result.run_command && h("code", {}, result.run_command)], ["Packages", result.packages.join(", ")]];
  return card(
    atCommit(result.verdict === "failed" ? "The work that failed" : "Delivered", result.commit),
    factList(facts),
    screenshot && h("img", { src: screenshot, alt: "The app's window" }),
    h("div", { class: "checks" }, files.map(row), more > 0 && soft(`${count(more)} more files`)),
  );
}

function requirementsCard({ requirements, checks, disputed }) {
  const row = (requirement) => {
    const own = checks.filter((check) => requirement.checks.includes(check.id));
    const mark = h("span", { class: `mark ${!own.length ? "warn" : own.every((check) => check.passed) ? "good" : "bad"}` }, own.length ? `${own.length} test${own.length > 1 ? "s" : ""}` : "no test");
    const origin = h("p", { class: "soft" }, requirement.quote ? withCode(`The spec says: “${requirement.quote}”`) : "The designer decided this.");
    return folded([mark, soft(`${requirement.id} `), withCode(requirement.text)], () => [origin, own.map((check) => checkRow(check, disputed, false))]);
  };
  return requirements.length > 0 && card("Requirements", h("div", { class: "checks" }, requirements.map(row)));
}

// A link within a report leads to a row, which may be folded away.
function rowLink({ text, address: target }) {
  const reveal = () => {
    const row = document.getElementById(target.slice(1));
    for (let fold = row?.closest("details"); fold; fold = fold.parentElement.closest("details")) fold.open = true;
    document.querySelector("tr.target")?.classList.remove("target");
    row?.classList.add("target");
    row?.scrollIntoView({ block: "center" });
  };
  return h("button", { type: "button", class: "link", onclick: reveal }, text);
}

function reportCards(page, linkOf = rowLink, mostOpenRows = MOST_OPEN_ROWS) {
  const cell = (value) => (Array.isArray(value) ? value.map(cell) : value.address ? linkOf(value) : withCode(String(value)));
  const rowsOf = (part) => {
    const rows = table(part.columns, part.rows.map((row) => row.map(cell)), part.anchors);
    return part.rows.length > mostOpenRows ? h("details", {}, h("summary", {}, `${count(part.rows.length)} rows`), rows) : rows;
  };
  return page.parts.map((part) =>
    card(
      withCode(part.heading),
      part.text && h("p", { class: "soft" }, withCode(part.text)),
      part.image && h("img", { class: "plot", src: part.image, alt: part.heading }),
      part.verbatim && h("p", { class: "prose" }, withCode(part.verbatim)),
      part.rows.length > 0 ? rowsOf(part) : part.columns.length > 0 && soft("None."),
    ),
  );
}

// A report starts with its findings. The other parts are folded, so that the replay stays near.
function reportOf(run, { page }) {
  const cards = reportCards(page);
  const open = { rehearsal: 3, market: 2 }[run.world] ?? 1;
  const headings = page.parts.slice(open).map((part) => part.heading);
  return [cards.slice(0, open), headings.length > 0 && h("details", {}, h("summary", {}, "The rest of the report ", soft(headings.join(" · "))), h("div", { class: "stack" }, cards.slice(open)))];
}

// On a change's page the diff comes before the tests, apart from those that fail.
async function outcomeOf(run) {
  const [result, trial] = [resultOf(run), await get("trial", run.name).catch(() => ({}))];
  const [checks, disputes] = checksOf(run);
  const isChange = ["change", "revise", "review"].includes(run.command);
  const leading = checks.filter((check) => !isChange || !(check.passed || check.failed_before));
  const delivery = result?.commit && (await get("delivery", run.name).catch((error) => error));
  const code = delivery && (delivery instanceof Error ? complaint(delivery) : delivery.diff ? changeCards(run, result, delivery) : deliveryCard(run, result, delivery));
  return [
    verdictCard(run, trial, leading, disputes),
    result?.report && (await get("report", run.name).then((report) => reportOf(run, report), complaint)),
    code,
    isChange && delivery && differencesCard(result, Boolean(delivery.fix)),
    result && [questionsCard(result), accountCard(result), learnedCard(result)],
    checks.length > leading.length && card("Tests", checkList(checks, disputes, false)),
    result && requirementsCard(result),
  ];
}
