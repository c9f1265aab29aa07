/** Slow by nature, so `npm run test:slow` runs them. */
export const SLOW_FILES = [
  "test/audit/storage.test.ts",
  "test/auth/retired-secrets.test.ts",
  "test/bridge/kills.test.ts",
  "test/bridge/plain-target.test.ts",
  "test/bridge/running.test.ts",
  "test/console/audit.test.ts",
  "test/console/console.test.ts",
  "test/console/editing.test.ts",
  "test/console/finding-trouble.test.ts",
  "test/console/flow.test.ts",
  "test/console/import-plan.test.ts",
  "test/console/message-history.test.ts",
  "test/console/namespaces.test.ts",
  "test/console/outages.test.ts",
  "test/console/outcomes.test.ts",
  "test/console/people.test.ts",
  "test/console/phone.test.ts",
  "test/console/sessions-and-imports.test.ts",
  "test/console/set-aside.test.ts",
  "test/deploy/chart-nodes.test.ts",
  "test/deploy/monitoring.test.ts",
  "test/faults/cut-off.test.ts",
  "test/faults/simulation.test.ts",
  "test/store/carrying-data.test.ts",
  "test/store/connecting/outages.test.ts",
];

export const PATIENCE = {
  testTimeout: 60_000,
  hookTimeout: 120_000,
  expect: { poll: { timeout: 20_000, interval: 25 } },
};
