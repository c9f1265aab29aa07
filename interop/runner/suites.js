import { nservicebus } from "../nservicebus/suite.js";
import { wcf } from "../wcf/suite.js";
import { example, xunitExample } from "./dotnet-clients.js";

/**
 * Programs with checks of their own, beside the SDKs' scenarios. Each has:
 *
 * - `id`, for `--sdk`, and `name`;
 * - `fixedPorts`, which its server listens on beside a free one;
 * - `install()`, which throws `NotInstalled` if this machine cannot;
 * - `run(server, record)`, which calls `record(what, fault)` for each check. A null fault is a pass.
 */
export const SUITES = [example, xunitExample, nservicebus, wcf];
