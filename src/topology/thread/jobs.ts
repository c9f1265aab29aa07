/** Work that can take seconds without a pause. What goes in and comes out is plain data. */

import type { Config } from "../config.ts";
import { readTopology } from "../read.ts";
import { evaluateTemplate } from "../template/evaluate.ts";
import { evaluateOutputs } from "../template/outputs.ts";

async function read(file: string, bytes: Uint8Array): Promise<{ config: Config; warnings: string[] }> {
  const warnings: string[] = [];
  const buffer = Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length);
  return { config: await readTopology(file, buffer, (warning) => void warnings.push(warning)), warnings };
}

export const JOBS = { read, evaluateTemplate, evaluateOutputs };

export type Jobs = typeof JOBS;

export interface JobRequest {
  readonly job: keyof Jobs;
  readonly args: readonly unknown[];
}
