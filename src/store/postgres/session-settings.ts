import { DEADLINE_MS } from "./connections/connection.ts";
import type { Parameters } from "./url/parameters.ts";

/** What Busway's statements rely on, so that no URL can change it. */
const FIXED_SETTINGS = {
  default_transaction_isolation: "'read committed'",
  client_min_messages: "warning",
  statement_timeout: DEADLINE_MS,
  idle_in_transaction_session_timeout: DEADLINE_MS,
  lock_timeout: 2000,
  // Tables swing between empty and huge faster than their statistics do, so plans must not depend on those.
  enable_seqscan: "off",
  jit: "off",
};

/** To find the first rows of a backlog that it takes for small, the planner would read and sort them all. */
const MESSAGING_SETTINGS = { enable_sort: "off" };

export function sessionSettingsSql(schema: string, parameters: Parameters): string {
  const own = schema === "busway_messaging" ? MESSAGING_SETTINGS : {};
  const settings = { search_path: schema, ...FIXED_SETTINGS, ...own, ...keepaliveSettings(parameters) };
  return Object.entries(settings)
    .map(([name, value]) => `SET ${name} = ${value}`)
    .join("; ");
}

/** Those that the URL gives to no effect. */
export function overriddenSettings(parameters: Parameters): string[] {
  return ["search_path", ...Object.keys({ ...FIXED_SETTINGS, ...MESSAGING_SETTINGS })].filter(
    (name) => name in parameters || isInOptions(name, parameters),
  );
}

/** By its own defaults, a server would keep the sessions of a node that has vanished for over two hours. */
function keepaliveSettings(parameters: Parameters): Record<string, number> {
  const { keepalives = 1, keepalives_idle = 10, keepalives_interval = 5, keepalives_count = 4 } = parameters;
  const isOn = Number(keepalives) !== 0;
  const timeoutMs = parameters.tcp_user_timeout;
  const settings = {
    ...(isOn && {
      tcp_keepalives_idle: keepalives_idle,
      tcp_keepalives_interval: keepalives_interval,
      tcp_keepalives_count: keepalives_count,
    }),
    ...(timeoutMs !== undefined && { tcp_user_timeout: timeoutMs }),
  };
  return Object.fromEntries(
    Object.entries(settings)
      .filter(([name]) => !isInOptions(name, parameters))
      .map(([name, value]) => [name, Math.max(Number(value), 0)]),
  );
}

function isInOptions(setting: string, { options = "" }: Parameters): boolean {
  return new RegExp(`(?:\\b|-c)${setting.replaceAll("_", "[_-]")}=`, "i").test(options);
}
