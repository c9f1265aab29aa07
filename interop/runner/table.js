/** The part of docs/compatibility.md that a run writes. */

import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { ROOT } from "../../scripts/project.js";

const DOC = "docs/compatibility.md";
const SECTION = /(?<=<!-- results: .* -->\n\n)[\s\S]*(?=<!-- end of results -->)/;

/** Padded as the formatter pads it. */
function table([heading, ...rows]) {
  const widths = heading.map((_, column) => Math.max(...[heading, ...rows].map((row) => row[column].length)));
  const line = (row) => `| ${row.map((cell, column) => cell.padEnd(widths[column])).join(" | ")} |\n`;
  return `${[heading, widths.map((width) => "-".repeat(width)), ...rows].map(line).join("")}\n`;
}

function excuses(sdks, scenarios) {
  return scenarios.flatMap(({ feature, noApi = {} }) =>
    [...new Set(Object.values(noApi))].map((reason) => {
      const names = sdks.filter(({ language }) => noApi[language] === reason).map(({ name }) => name.split(",")[0]);
      return [feature, [...new Set(names)].join(", "), reason];
    }),
  );
}

export function renderResults(sdks, versions, results) {
  const { scenarios } = results;
  const outcomes = scenarios.map((scenario) => [
    scenario.feature,
    ...sdks.map((sdk) => results.outcome(sdk, scenario)),
  ]);
  return [
    [["SDK", "Package"], ...sdks.map((sdk) => [sdk.name, versions.get(sdk)])],
    [["Feature", ...sdks.map(({ name }) => name)], ...outcomes],
    [["No API for", "In", "Reason"], ...excuses(sdks, scenarios)],
  ]
    .map(table)
    .join("");
}

export function checkDoc(rendered, { rewrite }) {
  const text = readFileSync(join(ROOT, DOC), "utf8");
  if (!SECTION.test(text)) throw new Error(`${DOC} has lost the comments around its results.`);
  const updated = text.replace(SECTION, () => rendered);
  if (rewrite) writeFileSync(join(ROOT, DOC), updated);
  else if (updated !== text)
    throw new Error(`${DOC} differs from this run. Rewrite it: npm run test:interop -- --write`);
}
