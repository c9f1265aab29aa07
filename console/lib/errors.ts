import { ApiError } from "../../src/api/client.ts";
import { SETTING_ROWS } from "../../src/model/setting-table.ts";

export function isRefusal(error: unknown, code: string): boolean {
  return error instanceof ApiError && error.code === code;
}

export function describeError(error: unknown): string {
  // This is how every browser's fetch says that there was no answer.
  if (error instanceof TypeError) return "The server did not answer. Check that it is running.";
  if (error instanceof ApiError && error.setting !== undefined) {
    const { name, allowed } = error.setting;
    return `“${SETTING_ROWS.find(({ key }) => key === name)?.field?.label ?? name}” must be ${allowed}.`;
  }
  return error instanceof Error ? error.message : String(error);
}
