// A reporter for Mocha. It writes the same lines as the pytest plugin, and must load on old versions of Node.js.
const fs = require("fs");

const report = process.env.DEVTEAM_MOCHA_REPORT;
const record = (entry) => fs.appendFileSync(report, `${JSON.stringify(entry)}\n`);

module.exports = function Reporter(runner) {
  const result = (outcome) => (test, error) => {
    const id = `${test.file || test.parent.file || ""}::${test.titlePath().join(" > ")}`;
    const text = String((error && error.stack) || error || "").slice(0, 3000);
    record({ event: "result", id, outcome: test.type === "hook" ? "not_run" : outcome, is_final: true, text });
  };
  record({ event: "start" });
  record({ event: "collected", ids: [] });
  runner.on("pass", result("passed")).on("fail", result("failed")).on("pending", result("skipped"));
  runner.on("end", () => record({ event: "end" }));
};
