// A run's page: the verdict, then everything else as it stood at the slider's position.
const PAGE_SIZE = 150;

function chainDiagram(run, events) {
  const steps = events.filter((event) => event.kind === "step");
  const worldNodes = () => [...new Set(run.events.filter((event) => event.kind === "step").map((event) => event.node))];
  const chain = run.world ? worldNodes().map((node) => ({ node, phase: node })) : run.chain;
  const leaves = (nodes) => nodes.flatMap((node) => (node.steps ? leaves(node.steps) : node));
  const all = leaves(chain);
  // Reviews and interactive runs number their nodes differently, and are matched by phase.
  const nodeOf = (step) => all.find((n) => n.node === step.node && (run.world || n.phase === step.phase)) ?? all.find((n) => n.phase === step.phase);
  const visited = new Set(steps.map(nodeOf));
  const current = events.at(-1)?.kind !== "finished" && steps.length > 0 && nodeOf(steps.at(-1));
  const draw = (nodes) =>
    h("ol", { class: "chain" }, nodes.map((node) => {
      const when = node.when && `if ${spaced(node.when)}`;
      if (node.steps) return h("li", { class: "loop" }, h("small", {}, "↻ ", [when, spaced(node.label)].filter(Boolean).join(": ")), draw(node.steps));
      const attributes = { class: visited.has(node) && "visited", "aria-current": node === current && "step" };
      return h("li", attributes, spaced(node.phase), node.partner && h("small", {}, ` with ${node.partner}`), when && h("small", {}, ` ${when}`), node.role && role(node.role));
    }));
  return draw(chain);
}

function spendingTable(events) {
  const row = (name, calls) => [
    name,
    count(calls.length),
    count(calls.reduce((sum, call) => sum + call.prompt_tokens + call.completion_tokens, 0)),
    money(calls.some((call) => call.cost === null) ? null : calls.reduce((sum, call) => sum + call.cost, 0)),
  ];
  const calls = events.filter((event) => event.kind === "call");
  const roles = [...Map.groupBy(calls, (call) => call.role)].map(([name, own]) => row(role(name), own));
  return table(["Role", "Calls", "Tokens", "Cost"], [row("All", calls), ...roles]);
}

async function runPage(name, leaving) {
  const run = await get("run", name);
  const [verdict, chain, spending, scene, moment] = [h("div"), h("div"), h("div", { style: "max-height: 22rem; overflow: auto" }), h("div"), h("output", { class: "soft" })];
  const timeline = h("div", { class: "timeline", tabindex: 0, role: "group", "aria-label": "Events" });
  const slider = h("input", { type: "range", min: 0, "aria-label": "Replay", oninput: () => show(true) });
  const who = h("select", { "aria-label": "Show one role", onchange: () => show(false) });
  const play = h("button", { type: "button", onclick: () => (player ? pause() : start()) }, "Play");
  const entries = new WeakMap(); // Kept, so that what the reader has opened stays open.
  let [shown, world, player] = [PAGE_SIZE, null, null];

  function show(scrollToEnd) {
    const events = run.events.slice(0, slider.valueAsNumber);
    const listed = events.filter((event) => belongs(run, event, who.value));
    const entry = (event) => entries.get(event) ?? entries.set(event, entryOf(run, event)).get(event);
    const earlier = h("button", { type: "button", onclick: () => ((shown += PAGE_SIZE), show(false), timeline.focus()) }, `Show earlier (${count(listed.length - shown)})`);
    const top = timeline.scrollTop;
    put(timeline, listed.length > shown && earlier, listed.slice(-shown).map(entry));
    timeline.scrollTop = scrollToEnd ? timeline.scrollHeight : top;
    put(chain, chainDiagram(run, events));
    put(spending, spendingTable(events));
    const when = run.world ? events.findLast((event) => event.kind === "step")?.phase : clock(events.at(-1)?.seconds ?? 0);
    put(moment, `${when ?? "start"} · event ${count(events.length)} of ${count(run.events.length)}`);
    world?.show(events);
  }

  function refresh(isLive) {
    const atEnd = !isLive || slider.value === slider.max;
    slider.max = run.events.length;
    if (atEnd) slider.value = slider.max;
    const roles = new Set(run.events.filter((event) => event.kind === "call").map((event) => event.role));
    if (who.length !== roles.size + 1) put(who, h("option", { value: "" }, "Everyone"), [...roles].map((key) => h("option", { selected: key === who.value }, key)));
    if (!world) put(scene, (world = worldView(run))?.element);
    scene.hidden = !world;
    show(isLive && atEnd);
  }

  function pause() {
    player = clearInterval(player);
    put(play, "Play");
  }

  function start() {
    if (slider.value === slider.max) slider.value = 0;
    put(play, "Pause");
    player = setInterval(() => {
      const next = run.events.findIndex((event, at) => at >= slider.valueAsNumber && belongs(run, event, who.value));
      slider.value = next < 0 ? slider.max : next + 1;
      show(true);
      if (slider.value === slider.max) pause();
    }, 600);
  }

  if (!exported && !leaving.aborted) {
    const stream = new EventSource(`/api/events?${new URLSearchParams({ name, offset: run.offset })}`);
    stream.onmessage = async (message) => {
      const news = JSON.parse(message.data);
      run.events.push(...news);
      if (news.some((event) => event.kind === "finished" || event.what === "talked")) {
        const { screenshot, tellings } = await get("run", name);
        Object.assign(run, { screenshot, tellings });
      }
      if (news.some((event) => ["finished", "checks", "dispute"].includes(event.kind)) || !verdict.querySelector(".running")) put(verdict, verdictCard(run));
      refresh(true);
    };
    leaving.addEventListener("abort", () => stream.close());
  }
  leaving.addEventListener("abort", pause);
  put(verdict, verdictCard(run));
  refresh(false);
  const links = h("div", { class: "row" }, who, run.world && h("a", { href: address("memory", name) }, "Their memories"));
  const side = h("div", { class: "stack" }, card("Chain", chain), card("Spending", spending));
  const spec = run.spec && folded(soft("The spec"), () => replyOf(run.spec));
  return [
    run.title,
    verdict,
    h("div", { class: "card row replay" }, play, slider, moment),
    scene,
    h("div", { class: "columns" }, side, card("Conversation", links, spec, timeline)),
  ];
}
