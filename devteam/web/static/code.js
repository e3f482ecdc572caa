// Highlighted files and diffs.
const tokensOf = (line) => line.tokens.map(([kind, text]) => (kind ? h("span", { class: kind }, text) : text));

function listing(file, style, row) {
  if (!file.lines.length) return h("p", { class: "soft" }, "No text to show.");
  return [h("pre", { class: style }, file.lines.map(row)), file.more > 0 && soft(`${count(file.more)} more lines`)];
}

function diffOf(files) {
  const row = (line) => h("div", { "data-sign": line.sign === "@" ? "" : line.sign }, tokensOf(line));
  return files.map((file) => [files.length > 1 && h("code", {}, file.path), listing(file, "diff", row)]);
}

// Each planted bug that no check caught stands under its line.
function sourceOf(file, survivors) {
  const byLine = Map.groupBy(survivors, (bug) => bug.line);
  const row = (line, at) => [
    h("div", { "data-sign": at + 1, class: byLine.has(at + 1) && "unguarded" }, tokensOf(line)),
    byLine.get(at + 1)?.map((bug) => h("div", { class: "survivor warn" }, `No check fails if this changes: ${bug.change}`)),
  ];
  return listing(file, "diff numbered", row);
}
