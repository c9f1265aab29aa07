export function percentile(values, fraction) {
  const sorted = [...values].sort((a, b) => a - b);
  return sorted[Math.min(sorted.length - 1, Math.floor(sorted.length * fraction))];
}

export const median = (values) => percentile(values, 0.5);

/** Three significant digits, which is more than two runs agree on. */
export const figure = (value) => Number(value.toPrecision(3)).toLocaleString("en-US", { maximumFractionDigits: 3 });

/** The median, and the lowest and highest in brackets. */
export const spread = (values) =>
  `${figure(median(values))} (${figure(Math.min(...values))}–${figure(Math.max(...values))})`;

/** Prints a Markdown table, ready for the docs. */
export function table(title, rows) {
  const columns = Object.keys(rows[0]);
  const line = (cells) => `| ${cells.map((cell) => (typeof cell === "number" ? figure(cell) : cell)).join(" | ")} |`;
  const body = rows.map((row) => line(columns.map((column) => row[column] ?? "")));
  console.log([`\n### ${title}\n`, line(columns), line(columns.map(() => "---")), ...body].join("\n"));
}

/** Runs the contestants in turn, round after round, so that the machine's drift touches all alike. One round warms up. */
export async function alternate(contestants, rounds, measure) {
  const results = contestants.map(() => []);
  for (let round = 0; round <= rounds; round++) {
    for (const [position, contestant] of contestants.entries()) {
      const result = await measure(contestant);
      if (round > 0) results[position].push(result);
    }
  }
  return results;
}

/** Starts servers one after another, and stops them all when the work is over. */
export async function withServers(starters, work) {
  const servers = [];
  try {
    for (const start of starters) servers.push(await start());
    return await work(...servers);
  } finally {
    for (const server of servers) await server.stop();
  }
}
