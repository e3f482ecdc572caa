// Runs the inputs of a comparison on this version of the code, and prints a line of JSON for each, as run_inputs.py does.
// Inputs run in worker threads, so that one which never ends loses no other.
import crypto from "node:crypto";
import fs from "node:fs";
import module from "node:module";
import os from "node:os";
import path from "node:path";
import { fileURLToPath, pathToFileURL } from "node:url";
import util from "node:util";
import { Worker, isMainThread, parentPort, workerData } from "node:worker_threads";

const NOON = 1718366400000; // The clock stands at 12:00 UTC on 14 June 2024.
const LONGEST = 20000, MOST_ITEMS = 50, IMPORT_SECONDS = 15, MEMORY_MB = 512;
const ENDINGS = [".ts", ".tsx", ".js", ".mjs", ".json", "/index.ts", "/index.js"];
const INPUTS_FILE = ".devteam-inputs-";
const TYPESCRIPT = /\.[cm]?tsx?$/;
const require = module.createRequire(path.resolve("input.js"));
const [planFile, seed] = isMainThread ? process.argv.slice(2) : workerData.arguments;
const plan = JSON.parse(fs.readFileSync(planFile, "utf8"));

// The project's own compiler knows the most, such as which imports are only types. It is slow to load, so its results are kept.
function withoutTypes(source, fileName) {
  const stripped = () => module.stripTypeScriptTypes(source, { mode: "transform" });
  if (path.basename(fileName).startsWith(INPUTS_FILE)) return stripped();
  const kept = path.join(os.tmpdir(), `devteam-${crypto.createHash("sha256").update(fileName + source).digest("hex")}`);
  if (!fs.existsSync(kept)) {
    let compiler;
    try { compiler = require("typescript"); } catch {}
    const compilerOptions = { module: "esnext", target: "es2022", jsx: "react-jsx", experimentalDecorators: true };
    fs.writeFileSync(kept, compiler?.transpileModule?.(source, { fileName, compilerOptions }).outputText ?? stripped());
  }
  return fs.readFileSync(kept, "utf8");
}

// Finds files as bundlers and test runners do: without a suffix, by a folder, or by the name of the compiled file.
function resolveLikeABundler() {
  module.registerHooks?.({
    resolve(specifier, context, next) {
      try {
        return next(specifier, context);
      } catch (error) {
        const base = specifier.replace(/\/$/, "");
        const others = [...ENDINGS.map((ending) => base + ending), base.replace(/js$/, "ts")];
        for (const other of specifier.startsWith(".") ? others : []) {
          try { return next(other, context); } catch {}
        }
        if (!specifier.startsWith(".")) throw error;
        return next(module.createRequire(context.parentURL).resolve(specifier), context);
      }
    },
    load(url, context, next) {
      if (!url.startsWith("file:") || !TYPESCRIPT.test(url)) return next(url, context);
      const file = fileURLToPath(url);
      return { format: "module", shortCircuit: true, source: withoutTypes(fs.readFileSync(file, "utf8"), file) };
    },
  });
}

function stopTheClock() {
  globalThis.Date = new Proxy(Date, {
    construct: (Real, given, target) => Reflect.construct(Real, given.length ? given : [NOON], target),
  });
  Date.now = () => NOON;
}

function seedChance() {
  let state = Number(seed) * 7919 + 1;
  Math.random = () => (state = (state * 48271) % 2147483647) / 2147483647;
}

async function described(value) {
  value = await value;
  if (value instanceof Error) return `${value.name}: ${value.message}`;
  if (typeof value === "function") return "<function>";
  if (typeof Response === "function" && value instanceof Response) return `${value.status} ${await value.text()}`;
  if (typeof value?.next === "function" && value[Symbol.iterator]) {
    const items = [];
    for (const item of value) if (items.push(item) >= MOST_ITEMS) break;
    return `an iterator over ${await described(items)}`;
  }
  const text = util.inspect(value, { depth: 6, breakLength: Infinity, compact: true, maxStringLength: LONGEST });
  // An object can also inherit from something that its text does not show.
  const parent = value && typeof value === "object" && Object.getPrototypeOf(value);
  const inherited = parent && !Object.hasOwn(parent, "constructor") ? ` inheriting ${util.inspect(parent)}` : "";
  return text.replace(/\n\s+at .*/g, "") + inherited;
}

// All inputs with one preamble share a module, which lies in the project's folder so that their imports hold.
async function load(preamble, bodies, suffix) {
  const file = path.resolve(`${INPUTS_FILE}${process.hrtime.bigint()}${suffix}`);
  const functions = bodies.map((body) => `async (_show_) => {\n${body}\n}`).join(",\n");
  fs.writeFileSync(file, `${preamble}\n;${suffix === ".cjs" ? "module.exports =" : "export default"} [${functions}];`);
  try {
    return (await import(pathToFileURL(file))).default;
  } catch (error) {
    if (bodies.length === 1) return [() => { throw error; }];
    const each = [];
    for (const body of bodies) each.push(...(await load(preamble, [body], suffix)));
    return each;
  } finally {
    fs.rmSync(file);
  }
}

async function observe(input) {
  const shown = [], lines = {}, printed = [], aspects = {};
  globalThis.__devteam = (file, line) => void (lines[file] ??= new Set()).add(line);
  process.stdout.write = process.stderr.write = (text) => printed.push(String(text)) > 0;
  seedChance();
  const began = performance.now();
  try {
    await input((value) => shown.push(value));
    aspects.result = (await Promise.all(shown.map(described))).join("; ");
  } catch (error) {
    aspects.result = `raises ${error?.name ?? typeof error}`;
  }
  if (printed.length) aspects.output = JSON.stringify(printed.join(""));
  for (const name in aspects) aspects[name] = Buffer.from(aspects[name].slice(0, LONGEST)).toString();
  const ran = Object.fromEntries(Object.entries(lines).map(([file, rows]) => [file, [...rows]]));
  return [aspects, ran, (performance.now() - began) / 1000];
}

async function work() {
  for (const event of ["uncaughtException", "unhandledRejection"]) process.on(event, () => {});
  resolveLikeABundler();
  stopTheClock();
  const groups = new Map();
  for (const number of workerData.numbers) {
    const key = plan.inputs[number][0] + plan.inputs[number][2];
    groups.set(key, groups.get(key) ?? []).get(key).push(number);
  }
  for (const numbers of groups.values()) {
    const [preamble, , suffix] = plan.inputs[numbers[0]];
    parentPort.postMessage({ loading: numbers });
    const inputs = await load(preamble, numbers.map((number) => plan.inputs[number][1]), suffix);
    for (const [at, number] of numbers.entries()) {
      parentPort.postMessage({ running: number });
      parentPort.postMessage({ line: [number, ...(await observe(inputs[at]))] });
    }
  }
  process.exit();
}

// Resolves with the inputs that are left once a worker has ended. The time to load the code is not counted.
function runInWorker(numbers, clock) {
  const options = { stdout: true, stderr: true, resourceLimits: { maxOldGenerationSizeMb: MEMORY_MB } };
  const worker = new Worker(new URL(import.meta.url), { ...options, workerData: { numbers, arguments: [planFile, seed] } });
  const left = new Set(numbers);
  let timer, current = numbers;
  const print = (line) => left.delete(line[0]) && process.stdout.write(`${JSON.stringify(line)}\n`);
  worker.on("message", ({ loading, running, line }) => {
    clearTimeout(timer);
    if (line) {
      print(line);
      clock.left -= line[3] + 0.0005;
      return clock.left > 0 || worker.terminate();
    }
    current = loading ?? [running];
    timer = setTimeout(() => {
      if (!loading) print([running, { result: "does not end" }, {}, plan.limit]);
      clock.left -= plan.limit;
      worker.terminate();
    }, 1000 * (loading ? IMPORT_SECONDS : plan.limit));
  });
  return new Promise((resolve) => {
    worker.on("error", () => {}).on("exit", () => {
      clearTimeout(timer);
      resolve([...left].filter((number) => !current.includes(number)));
    });
  });
}

if (isMainThread) {
  const numbers = [...plan.inputs.keys()], clock = { left: plan.seconds };
  for (let left of plan.alone ? numbers.map((number) => [number]) : [numbers]) {
    while (left.length && clock.left > 0) left = await runInWorker(left, clock);
  }
} else {
  await work();
}
