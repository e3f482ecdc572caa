// What a person needs in order to merge: the diff with its marks, what else changed, and the questions.
const MARKS = {
  tested: "Bugs were planted in the line, and a test failed on each one that was tried.",
  uncaught: "A bug was planted in the line, and no test failed.",
  unreached: "No input of the comparison ran the line, or no test loads its file. No bug in it was caught.",
};
const LABELS = { regression: ["bad", "regression"], side_effect: ["warn", "side effect"], requested: ["good", "requested"] };
const MOST_OPEN_DIFFERENCES = 3;

function legendOf({ files, strength, compared }) {
  const lines = files.flatMap((file) => file.lines);
  const planted = strength?.total ? `The tests caught ${strength.caught} of ${counted(strength.total, "planted bug")}.` : "No planted bugs are on record for this version.";
  const notes = [
    planted,
    strength?.total > 0 && strength.total < strength.possible && `${strength.possible - strength.total} more were not tried.`,
    strength?.caught > 0 && !strength.caught_at?.length && "This run did not record in which lines, so none is marked as tested.",
    ...(strength?.notes ?? []),
    compared ? reachOf(compared) : "No comparison is on record for this version.",
  ];
  const entries = markCounts(lines).map(([mark, number]) => [h("dt", { class: mark }, number > 0 && `${number} `, mark), h("dd", {}, MARKS[mark])]);
  const rest = [h("dt", {}, "no mark"), h("dd", {}, "None of these is known. Tests, comments and imports get no planted bugs, nor does every line of code.")];
  return [h("p", {}, withCode(notes.filter(Boolean).join(" "))), h("dl", { class: "legend", "aria-label": "Legend" }, entries, rest)];
}

function reachOf({ inputs, lines_changed, lines_reached, untraced }) {
  const reach = lines_changed ? `reached ${lines_reached} of ${counted(lines_changed, "changed line")} of code` : "ran";
  return `${counted(inputs, "input")} of the comparison ${reach}.` + (untraced.length ? ` It is not known what they reach of ${untraced.join(", ")}.` : "");
}

function filesOf({ files, more }) {
  const rest = more.length > 0 && folded(soft(`${counted(more.length, "more file")}, not shown`), () => h("pre", {}, more.join("\n")));
  return files.length ? [diffOf(files), rest] : h("p", { class: "soft" }, "No file differs.");
}

const atCommit = (title, commit) => [`${title}, at commit `, h("code", {}, commit.slice(0, 7))];

function changeCards(run, result, { diff, fix, revision }) {
  const isReview = run.command === "review";
  const title = isReview ? "The reviewed change" : result.verdict === "failed" ? "The work that failed" : revision ? "The whole change" : "The change";
  const waits = result.verdict === "failed" && !isReview && result.branch;
  return [
    card(atCommit(title, diff.commit), waits && h("p", { class: "warn" }, "It was not merged, and waits on the branch ", h("code", {}, result.branch), "."), legendOf(diff), filesOf(diff)),
    fix && card(atCommit("The fix", fix.commit), fix.compared && h("p", {}, reachOf(fix.compared)), filesOf(fix)),
    revision && card("This revision alone", filesOf(revision)),
  ];
}

function differenceRow(difference, isOpen) {
  const [style, mark] = LABELS[difference.label] ?? ["warn", "differs"];
  const place = [difference.path, difference.line].filter(Boolean).join(":");
  const summary = [h("span", { class: `mark ${style}` }, mark), soft(place), " ", difference.reason ? withCode(difference.reason) : h("code", {}, revealed(difference.input.split("\n").at(-1)))];
  const isInSummary = !difference.reason && !difference.input.includes("\n");
  const body = () => [!isInSummary && labelled("Input", difference.input), contrast(["Before", difference.before], ["After", difference.after]), folded(soft("The whole snippet"), () => h("pre", {}, difference.snippet))];
  return folded(summary, body, isOpen);
}

function differencesCard({ differences, compared }, isFixed) {
  const groupOf = (one) => (!one.is_promised ? "unpromised" : one.label === "requested" ? "requested" : "others");
  const { others = [], requested = [], unpromised = [] } = Object.groupBy(differences, groupOf);
  const aside = (own, what) => own.length > 0 && folded(soft(`${counted(own.length, "difference")} ${what}`), () => own.map((one) => differenceRow(one, false)));
  const hasCompared = compared?.lines_reached || (compared?.inputs && !compared.lines_changed) || differences.length;
  const nothing = hasCompared ? "No other difference was found." : "Nothing was compared, so this is not known.";
  const ranked = others.toSorted((a, b) => (b.label === "regression") - (a.label === "regression"));
  const notes = [hasCompared && compared && reachOf(compared), isFixed && compared && "They ran on the code with the fix.", differences.some((one) => one.label) && "A model chose the labels."];
  return card(
    "What else changed",
    !others.length && h("p", {}, nothing),
    h("div", { class: "checks plain" }, ranked.map((one, at) => differenceRow(one, at < MOST_OPEN_DIFFERENCES)), aside(requested, "that the change is meant to make"), aside(unpromised, "on inputs that the code does not promise to take")),
    h("p", { class: "soft" }, notes.filter(Boolean).join(" ")),
  );
}

function questionsCard({ questions }) {
  const entry = ({ text, input, options, chosen }) => {
    const sides = options.map((option) => [option === chosen ? "Chosen" : "Not chosen", option]);
    return [h("p", {}, h("b", {}, withCode(text))), labelled("Input", input), contrast(...sides), !options.includes(chosen) && labelled("Chosen", chosen)];
  };
  return questions.length > 0 && card("Questions", h("p", { class: "soft" }, withCode("Only you can settle these points. `devteam revise` takes another answer.")), questions.map(entry));
}

const accountCard = ({ account }) =>
  Boolean(account) && card("The programmer's account", h("p", {}, withCode(account)), h("p", { class: "soft" }, "These are a model's words, and nothing has checked them."));

const learnedCard = ({ learned }) =>
  learned.length > 0 && card("Learned", learned.map((one) => [h("p", {}, soft(`${one.kind} `), withCode(one.text)), one.check && labelled("A model-written command that checks it", one.check)]));
