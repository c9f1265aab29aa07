/** For tests that are refused hundreds of times. `refusal-brake.test.ts` is about the waiting that they skip. */

import { afterAll, beforeAll, vi } from "vitest";
import { RefusalBrake } from "../../src/auth/refusal-brake.ts";

export function withoutBrake() {
  let restore = () => {};
  beforeAll(() => {
    restore = vi.spyOn(RefusalBrake.prototype, "hold").mockResolvedValue().mockRestore;
  });
  afterAll(() => restore());
}
