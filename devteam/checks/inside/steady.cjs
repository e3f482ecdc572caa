// Makes a Node.js process repeatable for a comparison, as devteam_steady.py does for Python.
const fs = require("fs");

const NOON = 1718366400000; // 12:00 UTC on 14 June 2024.

exports.stopTheClock = () => {
  globalThis.Date = new Proxy(Date, {
    construct: (Real, given, target) => Reflect.construct(Real, given.length ? given : [NOON], target),
  });
  Date.now = () => NOON;
};

exports.seedChance = (seed) => {
  let state = (Number(seed) * 1103515245 + 12345) % 2147483647;
  exports.hasDrawn = false;
  Math.random = () => {
    exports.hasDrawn = true;
    return (state = (state * 48271) % 2147483647) / 2147483647;
  };
};

// A process that an input starts writes each line at once, since a server is ended without warning.
if (process.env.DEVTEAM_WATCH) {
  const watch = JSON.parse(process.env.DEVTEAM_WATCH), seen = new Set();
  exports.stopTheClock();
  exports.seedChance(watch.seed);
  globalThis.__devteam = (file, line, isTopLevel) => {
    const entry = `${JSON.stringify([file, line])}\n`;
    if (seen.has(entry) || (isTopLevel && !fs.realpathSync(process.argv[1] ?? ".").endsWith(file))) return;
    seen.add(entry);
    fs.appendFileSync(watch.lines, entry);
  };
}
