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
import steady from "./steady.cjs";

const LONGEST = 20000, MOST_ITEMS = 50, IMPORT_SECONDS = 15, MEMORY_MB = 512, DRAWS = 6;
const SHORTEST_LIMIT = 0.3; // It is the time on the clock, which other work on the machine stretches.
const ENDINGS = [".ts", ".tsx", ".js", ".mjs", ".json", "/index.ts", "/index.js"];
const BY_THE_ENGINE = /^(Reference|Syntax|URI)Error|^RangeError: (Invalid|Maximum)|^TypeError: .*(Cannot |is not |of undefined|of null)|Cannot find/;
const INPUTS_FILE = ".devteam-inputs-";
const TYPESCRIPT = /\.[cm]?tsx?$/;
const HAS_HOOKS = Boolean(module.registerHooks); // Without them, before Node.js 22.15, TypeScript is loaded as CommonJS.
const require = module.createRequire(path.resolve("input.js"));
const [planFile, seed] = isMainThread ? process.argv.slice(2) : workerData.arguments;
const plan = JSON.parse(fs.readFileSync(planFile, "utf8"));

// The project's own compiler knows the most, such as which imports are only types. It is slow to load, so its results are kept.
function withoutTypes(source, fileName) {
  const stripped = () => module.stripTypeScriptTypes(source, { mode: "transform" });
  if (HAS_HOOKS && path.basename(fileName).startsWith(INPUTS_FILE)) return workerData.stripped ?? stripped();
  const kept = path.join(os.tmpdir(), `devteam-${crypto.createHash("sha256").update(fileName + source).digest("hex")}`);
  if (!fs.existsSync(kept)) {
    let compiler;
    try { compiler = require("typescript"); } catch {}
    const compilerOptions = { module: HAS_HOOKS ? "esnext" : "commonjs", target: "es2020", jsx: "react-jsx", esModuleInterop: true, experimentalDecorators: true };
    fs.writeFileSync(kept, compiler?.transpileModule?.(source, { fileName, compilerOptions }).outputText ?? stripped());
  }
  return fs.readFileSync(kept, "utf8");
}

// A file that is compiled alone cannot tell that a name which it imports or passes on is only a type. So each type gets a value.
function withTypesAsValues(code, source) {
  const types = new Set([...source.matchAll(/^export (?:declare )?(?:type|interface) ([\w$]+)/gm)].map((match) => match[1]));
  const lacking = [...types].filter((name) => !new RegExp(`^export [^=(;]*\\b${name}\\b`, "m").test(code));
  return `${code}\nconst devteamType = undefined; export { ${lacking.map((name) => `devteamType as ${name}`).join(", ")} };`;
}

// Finds files as bundlers and test runners do: without a suffix, by a folder, or by the name of the compiled file.
function resolveLikeABundler() {
  for (const suffix of HAS_HOOKS ? [] : [".ts", ".tsx", ".cts"]) {
    require.extensions[suffix] = (loaded, file) => loaded._compile(withoutTypes(fs.readFileSync(file, "utf8"), file), file);
  }
  if (!HAS_HOOKS) {
    const resolve = module._resolveFilename;
    module._resolveFilename = (specifier, ...rest) => {
      try { return resolve(specifier, ...rest); } catch { return resolve(specifier.replace(/\.js$/, ".ts"), ...rest); }
    };
  }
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
      const file = fileURLToPath(url), source = fs.readFileSync(file, "utf8");
      return { format: "module", shortCircuit: true, source: withTypesAsValues(withoutTypes(source, file), source) };
    },
  });
}

async function described(value) {
  value = await value;
  if (value instanceof Error) return `${value.name}: ${value.message}`;
  if (typeof value === "function") return "<function>";
  if (typeof Response === "function" && value instanceof Response) return `${value.status} ${await value.text()}`;
  if (value?.headers && typeof value.status === "number" && typeof value.text === "string") return `${value.status} ${value.text}`;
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

function moduleOf(preamble, bodies, suffix) {
  const functions = bodies.map((body) => `async (_show_) => {\n${body}\n}`).join(",\n");
  return `${preamble}\n;${suffix === ".cjs" ? "module.exports =" : "export default"} [${functions}];`;
}

// A worker that runs one input would spend most of its time on loading the code that strips types.
function strippedAhead([preamble, body, suffix]) {
  try {
    return HAS_HOOKS && suffix === ".mts" ? module.stripTypeScriptTypes(moduleOf(preamble, [body], suffix), { mode: "transform" }) : undefined;
  } catch {} // The worker then meets the same error, and reports it.
}

// All inputs with one preamble share a module, which lies in the project's folder so that their imports hold.
async function load(preamble, bodies, suffix) {
  const isRequired = suffix === ".mts" && !HAS_HOOKS;
  const file = path.resolve(`${INPUTS_FILE}${process.hrtime.bigint()}${isRequired ? ".ts" : suffix}`);
  fs.writeFileSync(file, moduleOf(preamble, bodies, suffix));
  try {
    return (isRequired ? require(file) : await import(pathToFileURL(file))).default;
  } catch (error) {
    if (bodies.length === 1) return [() => { throw error; }];
    const each = [];
    for (const body of bodies) each.push(...(await load(preamble, [body], suffix)));
    return each;
  } finally {
    fs.rmSync(file);
  }
}

async function observe(input, seed) {
  const shown = [], lines = {}, printed = [], aspects = {};
  globalThis.__devteam = (file, line, isTopLevel) => void (isTopLevel || (lines[file] ??= new Set()).add(line));
  process.stdout.write = process.stderr.write = (text) => printed.push(String(text)) > 0;
  steady.seedChance(seed);
  const began = performance.now();
  try {
    await input((value) => shown.push(value));
    aspects.result = (await Promise.all(shown.map(described))).join("; ");
  } catch (error) {
    aspects.result = `raises ${error?.name ?? typeof error}`;
    aspects.message = typeof error?.message === "string" ? error.message : "";
    if (!BY_THE_ENGINE.test(`${error?.name}: ${error?.message}`)) aspects.refused = "on purpose";
  }
  if (printed.length) aspects.output = JSON.stringify(printed.join(""));
  for (const name in aspects) aspects[name] = Buffer.from(aspects[name].slice(0, LONGEST)).toString();
  const ran = Object.fromEntries(Object.entries(lines).map(([file, rows]) => [file, [...rows]]));
  return [aspects, ran, (performance.now() - began) / 1000];
}

async function work() {
  for (const event of ["uncaughtException", "unhandledRejection"]) process.on(event, () => {});
  resolveLikeABundler();
  steady.stopTheClock();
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
      const line = [number, ...(await observe(inputs[at], seed))];
      // A choice among few values could come out alike under the few seeds of the repeats.
      let isSteady = true;
      for (let draw = 0, draws = plan.alone && steady.hasDrawn ? DRAWS : 0; draw < draws; draw++) {
        isSteady &&= util.isDeepStrictEqual((await observe(inputs[at], 100 * seed + draw))[0], line[1]);
      }
      if (isSteady) parentPort.postMessage({ line });
    }
  }
  process.exit();
}

// Resolves with the inputs that are left once a worker has ended. The time to load the code is not counted.
function runInWorker(numbers, clock) {
  const options = { stdout: true, stderr: true, resourceLimits: { maxOldGenerationSizeMb: MEMORY_MB } };
  const stripped = numbers.length === 1 ? strippedAhead(plan.inputs[numbers[0]]) : undefined;
  const worker = new Worker(new URL(import.meta.url), { ...options, workerData: { numbers, stripped, arguments: [planFile, seed] } });
  const left = new Set(numbers);
  const limit = Math.max(plan.limit, SHORTEST_LIMIT);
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
      if (!loading) print([running, { result: "does not end" }, {}, limit]);
      clock.left -= limit;
      worker.terminate();
    }, 1000 * (loading ? IMPORT_SECONDS : limit));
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
  process.stdout.write(`${JSON.stringify([-1, {}, {}, plan.seconds - clock.left])}\n`);
} else {
  await work();
}
