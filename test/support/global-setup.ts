// Tests that start real processes run what is in dist/.
export { ensureBuilt as setup } from "../../scripts/project.js";
