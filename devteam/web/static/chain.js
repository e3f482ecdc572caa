// A run's chain of steps, and what its roles have spent.
function chainDiagram(run, events) {
  const steps = events.filter((event) => event.kind === "step");
  // A world has no team file, so its diagram is the nodes that it went through.
  const worldNodes = () => [...new Set(run.events.filter((event) => event.kind === "step").map((event) => event.node))];
  const chain = run.world ? worldNodes().map((node) => ({ key: node, phase: node })) : run.chain;
  const leaves = (nodes) => nodes.flatMap((node) => (node.steps ? leaves(node.steps) : node));
  const byKey = new Map(leaves(chain).map((node) => [node.key, node]));
  const nodeOf = (step) => byKey.get(run.world ? step.node : step.key);
  const visited = new Set(steps.map(nodeOf));
  // Within a parallel step, each branch has a current step of its own.
  const latest = steps.slice(Math.max(steps.findLastIndex((step) => !step.branch), 0));
  const current = events.at(-1)?.kind === "finished" ? [] : [...Map.groupBy(latest, (step) => step.branch).values()].map((own) => nodeOf(own.at(-1)));
  const draw = (nodes, isParallel) =>
    h("ol", { class: isParallel ? "chain parallel" : "chain" }, nodes.map((node) => {
      const when = node.when && `if ${spaced(node.when)}`;
      if (node.steps) return h("li", { class: "loop" }, h("small", {}, node.is_parallel ? "∥ " : "↻ ", [when, spaced(node.label)].filter(Boolean).join(": ")), draw(node.steps, node.is_parallel));
      const attributes = { class: visited.has(node) && "visited", "aria-current": current.includes(node) && "step" };
      return h("li", attributes, spaced(node.phase), node.partner && h("small", {}, ` with ${node.partner}`), when && h("small", {}, ` ${when}`), node.role && role(node.role));
    }));
  return draw(chain, false);
}

function spendingTable(events) {
  const row = (name, calls) => [
    name,
    count(calls.filter((call) => call.kind === "call").length),
    count(calls.reduce((sum, call) => sum + call.prompt_tokens + call.completion_tokens, 0)),
    money(calls.some((call) => call.cost === null) ? null : calls.reduce((sum, call) => sum + call.cost, 0)),
  ];
  const calls = events.filter((event) => ["call", "wasted"].includes(event.kind));
  const roles = [...Map.groupBy(calls, (call) => call.role)].map(([name, own]) => row(role(name), own));
  return table(["Role", "Calls", "Tokens", "Cost"], [row("All", calls), ...roles]);
}
