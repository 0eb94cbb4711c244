/** Limits: a vendor that refuses what is over its allowance, a long line, and the time to pass a slot on. */
import { createServer } from 'node:http';
import { setTimeout as delay } from 'node:timers/promises';
import { fileURLToPath } from 'node:url';
import pLimit from 'p-limit';
import { closeServer, listenOnLoopback } from '../../infra/local/listen.ts';
import type { LocalStack, StackOptions } from '../../infra/local/stack.ts';
import { awsPorts } from '../../lambdas/adapters/aws/ports.ts';
import { resetLimit, setLimit } from '../../lambdas/operator/limits.ts';
import { MINUTE } from '../../lambdas/shared/units.ts';
import { callTool, connect } from '../support/client.ts';
import { throughProxy } from '../support/proxy.ts';
import { figure, report, timed } from '../support/report.ts';
import type { Rig } from '../support/rig.ts';

const entry = fileURLToPath(new URL('../limits-server.ts', import.meta.url));
const ALLOWED = { atOnce: 3, aMinute: 60 };
const VENDOR_TIME = 200;
/** The SDK's client gives all its requests one abort signal, and Node warns when that has 1,500 listeners. */
const CALLS_PER_CLIENT = 1000;

interface Served {
  stack: LocalStack;
  lines: string[];
  completed(count: number): Promise<void>;
}

async function serve(rig: Rig, options: Partial<StackOptions> = {}): Promise<Served> {
  const lines: string[] = [];
  let done = 0;
  let failure: string | undefined;
  function onOutput(line: string): void {
    if (line.includes('"event":"completed"')) done++;
    else if (line.includes('"event":"failed"')) failure = line;
    else if (line.includes('"Held."')) lines.push(line);
  }
  const stack = await rig.stack({ entry, onOutput, ...options });
  async function completed(count: number): Promise<void> {
    while (done < count && !failure) await delay(20);
    if (failure) throw new Error(`A job failed: ${failure}`);
  }
  return { stack, lines, completed };
}

async function callMany({ url }: LocalStack, tool: string, count: number, prefix = 'first'): Promise<void> {
  for (let made = 0; made < count; made += CALLS_PER_CLIENT) {
    const client = await connect(`${url}?max_wait=25`);
    const queries = Array.from({ length: Math.min(CALLS_PER_CLIENT, count - made) }, (_, n) => `${prefix}-${made + n}`);
    await pLimit(4).map(queries, (query) => callTool(client, tool, { query }));
    await client.close();
  }
}

function reportOne(measure: string, unit: string, value: number, limit: number): void {
  report(measure, unit, { ours: [value], baseline: [] }, { limit });
}

/** One caller makes 200 jobs, and then another makes one. */
export async function limitedVendor(rig: Rig): Promise<void> {
  const served: { at: number; path?: string }[] = [];
  let [atOnce, refused] = [0, 0];
  const vendor = createServer(async (request, response) => {
    const recent = served.filter(({ at }) => at > Date.now() - MINUTE);
    if (atOnce >= ALLOWED.atOnce || recent.length >= ALLOWED.aMinute) {
      refused++;
      return response.writeHead(429).end();
    }
    served.push({ at: Date.now(), path: request.url });
    atOnce++;
    await delay(VENDOR_TIME);
    atOnce--;
    return response.end();
  });
  rig.afterRow(() => closeServer(vendor));
  const env = { ...process.env, BENCH_VENDOR: await listenOnLoopback(vendor) };
  const { stack, completed } = await serve(rig, { env });
  await callMany(stack, 'vendor', 200);
  const servedBefore = served.length;
  const reply = await fetch(stack.url, {
    method: 'POST',
    headers: { 'content-type': 'application/json', 'longrun-caller': 'second' },
    body: JSON.stringify({
      jsonrpc: '2.0',
      id: 1,
      method: 'tools/call',
      params: { name: 'vendor', arguments: { query: 'second' } },
    }),
  });
  await reply.text();
  await completed(201);

  reportOne('Refusals of 201 jobs, by a vendor that allows 3 at once and 60 a minute', 'refusals', refused, 0);
  // Three windows' worth of calls, against the three minutes that they need at the least.
  const took = (served[3 * ALLOWED.aMinute]?.at ?? Number.NaN) - (served[0]?.at ?? 0);
  reportOne('Its allowance left unused', '%', 100 * (1 - (3 * MINUTE) / took), 10);
  const turn = served.findIndex(({ path }) => path === '/second') + 1 - servedBefore;
  reportOne("The turn on which a second caller's job is served", 'turns', turn, 5);
}

export async function freedSlot(rig: Rig): Promise<void> {
  const { stack, lines, completed } = await serve(rig);
  await callMany(stack, 'one', 41);
  await completed(41);
  const held: { began: number; ended: number }[] = lines.map((line) => JSON.parse(line).data);
  const gaps = held.slice(1).map(({ began }, index) => began - (held[index]?.ended ?? Number.NaN));
  report(
    "From one job's last line to the next one's first, in one slot",
    'ms',
    { ours: gaps, baseline: [] },
    { limit: 1000 },
  );
}

/** BENCH_LINE sets the length of the longer line. */
export async function longLine(rig: Rig): Promise<void> {
  let [messages, requests, made] = [0, 0, 0];
  function onCall(operation: string): void {
    requests++;
    if (operation === 'SendMessage') messages++;
  }
  const adjust: StackOptions['adjust'] = (settings) => throughProxy(rig, settings, { onCall });
  const { stack, completed } = await serve(rig, { adjust });
  const operator = awsPorts(await adjust(stack.settings));

  /** The limit is closed while the jobs are made, so that all of them are in its line at once. */
  async function drain(count: number): Promise<{ messages: number; requests: number; aSecond: number }> {
    await setLimit(operator, 'ten', 0);
    [messages, requests] = [0, 0];
    await callMany(stack, 'ten', count, `line-${made}`);
    made += count;
    console.error(`${count} jobs are in the line.`);
    const took = await timed(() => resetLimit(operator, 'ten').then(() => completed(made)));
    return { messages: messages / count, requests: requests / count, aSecond: count / (took / 1000) };
  }

  const jobs = Number(process.env.BENCH_LINE ?? 10_000);
  const [short, long] = [await drain(Math.ceil(jobs / 10)), await drain(jobs)];
  reportOne(`Messages a job, for ${jobs} jobs on 10 slots`, 'messages', long.messages, 3);
  const perJob = { ours: [long.requests], baseline: [short.requests] };
  report(`AWS requests a job, against a line of ${Math.ceil(jobs / 10)}`, 'requests', perJob, { atMost: 1.1 });
  console.log(`| Starts a second on that one limit | ${figure(long.aSecond)} | ${figure(short.aSecond)} | | |`);
}
