import { isIP } from "node:net";
import { type Command, InvalidArgumentError } from "commander";
import type { ServerOptions } from "../server/options.ts";
import { repeatable } from "./flags.ts";

export interface ProxyFlags {
  readonly trustedProxy?: readonly string[];
  readonly proxyHeaderOptional?: boolean;
}

export function addProxyFlags(command: Command): Command {
  return command
    .option(
      "--trusted-proxy <address[/bits]>",
      "a load balancer that names its clients by the PROXY protocol, version 1 or 2; repeatable",
      repeatable(parseNetwork),
    )
    .option("--proxy-header-optional", "admit a trusted proxy without its header, while that is being switched on");
}

function parseNetwork(text: string): string {
  const [, address = "", bits = 0] = /^([^/]+)(?:\/(\d{1,3}))?$/.exec(text) ?? [];
  const family = isIP(address);
  if (family !== 0 && Number(bits) <= (family === 4 ? 32 : 128)) return text;
  throw new InvalidArgumentError("It must be an IP address, or a network such as 10.0.0.0/24.");
}

export function proxiesOf({ trustedProxy, proxyHeaderOptional = false }: ProxyFlags): ServerOptions["proxies"] {
  if (trustedProxy !== undefined) return { trusted: trustedProxy, headerIsOptional: proxyHeaderOptional };
  if (proxyHeaderOptional) throw new Error("--proxy-header-optional needs --trusted-proxy.");
  return undefined;
}
