// A reporter for node:test. It writes the same lines as the pytest plugin.
import path from "node:path";
import { fileURLToPath } from "node:url";
import { inspect } from "node:util";

const line = (entry) => `${JSON.stringify(entry)}\n`;
const asPath = (file = "") => (file.startsWith("file:") ? fileURLToPath(file) : file);

export default async function* report(events) {
  const titles = [];
  const complaints = new Map();
  yield line({ event: "start" });
  yield line({ event: "collected", ids: [] });
  for await (const { type, data } of events) {
    const file = asPath(data.file);
    if (type === "test:stderr") {
      complaints.set(path.resolve(file), `${complaints.get(path.resolve(file)) ?? ""}${data.message}`.slice(-3000));
    } else if (type === "test:start") {
      titles.splice(data.nesting, Infinity, data.name);
    } else if (type === "test:pass" || type === "test:fail") {
      const error = data.details?.error;
      const cause = error?.cause ?? error;
      const text = error ? inspect(cause).slice(0, 3000) : "";
      if (data.nesting === 0 && path.resolve(data.name) === path.resolve(file || data.name) && /\.\w+$/.test(data.name)) {
        // A file stands for itself only if it crashed, or reported no test.
        const id = path.resolve(data.name);
        yield line({ event: "result", id, outcome: error ? "not_run" : "empty", text: complaints.get(id) || text });
        continue;
      }
      const isSuite = data.details?.type === "suite";
      if (error?.failureType === "subtestsFailed" && isSuite) continue;
      const skipped = data.skip !== undefined || data.todo !== undefined;
      if (isSuite && !error && !skipped) continue;
      const didNotRun = isSuite || ["cancelledByParent", "hookFailed"].includes(error?.failureType);
      yield line({
        event: "result",
        id: `${file}::${[...titles.slice(0, data.nesting), data.name].join(" > ")}`,
        outcome: skipped ? "skipped" : !error ? "passed" : didNotRun ? "not_run" : "failed",
        is_final: true,
        reason: [data.skip, data.todo].find((reason) => typeof reason === "string") ?? "",
        text,
      });
    }
  }
  yield line({ event: "end" });
}
