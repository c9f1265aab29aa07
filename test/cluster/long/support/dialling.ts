import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { PROGRAM } from "../../../../scripts/local-unit.js";
import { temporaryDirectory } from "../../../support/server.ts";

/** All nodes dial the same address, so the one node that is to use a proxy is started with its dialling changed. */
export function programThatDials(port: number, insteadOf: number, { detoursToo = false } = {}) {
  const file = join(temporaryDirectory(), "busway.mjs");
  const source = `
    import { syncBuiltinESMExports } from "node:module";
    import tls from "node:tls";
    const { connect } = tls;
    const isDetour = (options) => options.pskCallback?.().identity.startsWith("busway-onward:");
    const isChanged = (options) => (isDetour(options) ? ${detoursToo} : options.port === ${insteadOf});
    tls.connect = (options) => connect(isChanged(options) ? { ...options, port: ${port} } : options);
    syncBuiltinESMExports();
    await import(${JSON.stringify(pathToFileURL(PROGRAM).href)});`;
  writeFileSync(file, source);
  return file;
}
