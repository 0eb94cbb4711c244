import { execFile } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { promisify } from 'node:util';

/** Resident megabytes of a process and all of its descendants. Pages that they share are counted for each. */
export async function residentMb(pid: number | undefined): Promise<number> {
  const { stdout } = await promisify(execFile)('ps', ['-A', '-o', 'pid=,ppid=,rss=']);
  const table = stdout
    .trim()
    .split('\n')
    .map((line) => line.trim().split(/\s+/).map(Number));
  const total = (root?: number): number =>
    table.reduce((sum, [id, parent, kib = 0]) => sum + (id === root ? kib / 1024 : parent === root ? total(id) : 0), 0);
  return total(pid);
}

/** The most that one process has ever held. Linux only. */
export function peakMb(pid: number | undefined): number {
  return Number(/VmHWM:\s*(\d+)/.exec(readFileSync(`/proc/${pid}/status`, 'utf8'))?.[1]) / 1024;
}

/** Node sizes its heap from the machine's memory, and so must be told when it has less, as Lambda's runtime tells it. */
export function sizedFor(megabytes: number): { env: NodeJS.ProcessEnv } {
  const flags = `--max-old-space-size=${Math.floor(megabytes * 0.9)} --max-semi-space-size=${Math.floor(megabytes * 0.05)}`;
  return { env: { NODE_OPTIONS: flags, AWS_LAMBDA_FUNCTION_MEMORY_SIZE: String(megabytes) } };
}
