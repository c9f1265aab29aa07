import { homedir } from "node:os";
import { join } from "node:path";

/** Where `.ci/run install` puts what comes from conda-forge. */
const PREFIX = join(homedir(), ".cache", "busway-tools");

export const HELM = join(PREFIX, "bin", "helm");
export const TOFU = join(PREFIX, "bin", "tofu");
/** A mirror of providers, as OpenTofu's `filesystem_mirror` reads one. It holds azurerm. */
export const TOFU_PROVIDERS = join(PREFIX, "plugins");
