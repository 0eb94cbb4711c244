import { execFileSync } from 'node:child_process';
import { mkdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { buffer } from 'node:stream/consumers';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { repeatTarget } from '../../cli/shared/target.ts';
import { shellWord } from '../../cli/shared/terminal.ts';
import { closeServer, listenOnLoopback } from '../../infra/local/listen.ts';
import { bearer, createKeysTable } from '../support/auth.ts';
import { bundledCli, startNode } from '../support/cli.ts';
import { connect } from '../support/clients.ts';
import { temporaryFolder, useFixture } from '../support/stack.ts';

const ESCAPE = '\x1b';
const folder = temporaryFolder();
const keys = {};
const stack = useFixture('operated', {
  dataDir: join(folder, '.longrun'),
  async adjust(settings) {
    const table = await createKeysTable(settings.local.dynamodb);
    for (const name of ['alice', 'bob', 'carol']) keys[name] = (await table.create(name, [])).key;
    return { ...settings, auth: [{ type: 'apiKeys', table: table.table }] };
  },
});
let main;
beforeAll(async () => {
  main = await bundledCli();
});
afterAll(() => rmSync(folder, { recursive: true, force: true, maxRetries: 5 }));

const start = (args, { env = {}, ...options } = {}) =>
  startNode([main, ...args], { cwd: folder, env: { LONGRUN_TOKEN: keys.alice, ...env }, ...options });
const longrun = (args, options?) => start(args, options).done;
const as = (name) => connect(stack.url, { headers: bearer(keys[name]) });
async function serve(listener, onTestFinished) {
  const server = createServer(listener);
  onTestFinished(() => closeServer(server));
  return listenOnLoopback(server);
}

describe.concurrent('call', () => {
  test('types pairs by the schema, lays them over a file, and keeps JSON exact but harmless', async () => {
    const input = `\ufeff${JSON.stringify({ text: `a${ESCAPE}[2J\u009b\u202e`, count: 1 })}`;
    const { code, stdout } = await longrun(['call', 'echo', 'count=2', '--args-file', '-'], { input });
    expect([code, JSON.parse(stdout)]).toEqual([0, { text: `a${ESCAPE}[2J\u009b\u202e`, count: 2 }]);
    expect(stdout).toMatch(/^[\n -~]*$/);
  });

  test('does not follow a result that only looks like a status', async () => {
    const { stdout } = await longrun(['call', 'lookalike', '--json']);
    const result = { job_id: 'job_0000000000000000', status: 'processing' };
    expect(JSON.parse(stdout)).toEqual({ tool: 'lookalike', status: 'completed', result });
  });

  test("prints a quick failure's structured content", async () => {
    const { stdout } = await longrun(['call', 'decline', '--json']);
    expect(JSON.parse(stdout)).toMatchObject({ status: 'failed', error: { message: 'No.' }, result: { code: 'E42' } });
  });

  test('follows a job through a gateway that fails now and then, and gives a long result whole', async (context) => {
    let checks = 0;
    const url = await serve(async (request, response) => {
      const body = await buffer(request);
      if (request.method !== 'POST') return response.writeHead(405).end();
      if (body.includes('check_job_status') && ++checks < 3) {
        return checks === 1 ? response.writeHead(503).end() : response.destroy();
      }
      const headers = { ...bearer(keys.alice), 'content-type': 'application/json' };
      const reply = await fetch(stack.url, { method: 'POST', headers, body });
      response.writeHead(reply.status, { 'content-type': 'application/json' }).end(await reply.text());
    }, context.onTestFinished);
    const args = ['call', 'repeat', 'text=007', 'times=900', 'asList=true', '--json', '--url', url];
    const { code, stdout, stderr } = await longrun(args);
    expect(JSON.parse(stdout)).toMatchObject({ status: 'completed', result: Array(900).fill('007') });
    expect([code, checks > 2, stderr.includes(ESCAPE)]).toEqual([0, true, false]);
  });

  test('ends quietly when its reader closes the pipe', async () => {
    const { child, done } = start(['call', 'repeat', '{"text": "line\\n", "times": 200000}']);
    child.stdout.once('data', () => child.stdout.destroy());
    const { code, stdout, stderr } = await done;
    expect([code, stdout.slice(0, 10)]).toEqual([0, 'line\nline\n']);
    expect(stderr).not.toMatch(/EPIPE|Error/);
  });

  test('a failed job is code 3, with its updates and its words as text on standard error', async () => {
    const { code, stdout, stderr } = await longrun(['call', 'refuse', `text=no${ESCAPE}]0;x\x07`]);
    expect([code, stdout]).toEqual([3, '']);
    expect(stderr).toContain('Failed (tool_error): no\\u001b]0;x\\u0007');
    expect(stderr.match(/^Update .{15}/gm)).toEqual(['Update "one": "no\\u001', 'Update "two": "no\\u001']);
  });

  test('Ctrl-C leaves the job going, and says how to come back', async ({ expect }) => {
    const { child, printed, done } = start(['call', 'sleeper', '--url', stack.url]);
    await expect.poll(() => printed.stderr).toMatch(/Following job_/);
    child.kill('SIGINT');
    const { code, stderr } = await done;
    const [, job_id] = /check_job_status job_id=(\w+)/.exec(stderr);
    const { status } = await (await as('alice')).status('check_job_status', { job_id, wait_seconds: 0 });
    expect([code, status]).toEqual([130, 'processing']);
    expect(stderr).toContain(`job_id=${job_id} --url ${stack.url}\n`);
  });

  test.each([
    [['call', 'nope'], {}, 1, /no tool named nope\. The tools are: echo, /],
    [['call', 'echo'], { LONGRUN_TOKEN: '' }, 1, /HTTP 401: This request has no credential.*LONGRUN_TOKEN/s],
    [['call', 'echo', '--data-dir', 'else where'], {}, 1, /No local server is running from else where/],
    [['jobs', 'show', 'job_0000000000000000'], {}, 1, /has no job job_0000000000000000/],
    [['jobs', 'show', `${ESCAPE}[2J`], {}, 2, /'\\u001b\[2J' is invalid.*A job id is/],
    [['connect', 'chatgpt'], {}, 1, /cannot reach http:\/\/127\.0\.0\.1/],
  ])('%j is refused', async (args, env, code, message) => {
    expect(await longrun(args, { env })).toEqual({ code, stdout: '', stderr: expect.stringMatching(message) });
  });
});

describe.concurrent('jobs', () => {
  test("a question is code 4, and the timeline has it all but the callback's token", async () => {
    const carol = await as('carol');
    const id = (await longrun(['call', 'saga', '--detach', '--token', keys.carol])).stdout.trim();
    const hook = (await carol.follow(id, ({ progress }) => progress)).progress.message;
    await fetch(hook, { method: 'POST', body: 'hi', headers: { 'x-signature': 'senders-secret' } });
    const options = ['--token', keys.carol, '--data-dir', '.longrun'];
    const asked = await longrun(['call', 'check_job_status', `job_id=${id}`, ...options]);
    const suggested = `job_id=${id} question_id=sure answer=JSON --data-dir .longrun\n`;
    expect(asked).toMatchObject({ code: 4, stderr: expect.stringContaining(suggested) });

    const shown = await Promise.all(
      [
        ['show', id],
        ['show', id, '--json'],
        ['list', '--caller', 'carol'],
      ].map((args) => longrun(['jobs', ...args])),
    );
    const [drawn, json, listed] = shown.map(({ stdout }) => stdout);
    for (const secret of [hook.split('/').at(-1), 'senders-secret', ESCAPE]) {
      expect(drawn + json + listed).not.toContain(secret);
    }
    expect(drawn).toMatch(
      /█.* attempt 1: failed.*\n +tool_error: Error: first try \\u001b\[2J\n +at .*operated\.ts:\d+/,
    );
    expect(listed).toMatch(new RegExp(`^JOB .*\n${id} +waiting +saga +carol .*attempt 2, asks: Sure\\?\n$`));
    expect(JSON.parse(json).timeline).toMatchObject([
      { type: 'called' },
      { type: 'attempt', name: '1', outcome: 'failed', error: { code: 'tool_error' } },
      { type: 'step', name: 'submit', value_preview: expect.stringContaining('"token":"[hidden]"') },
      { type: 'attempt', name: '2', ongoing: true },
      { type: 'sleep', name: 'nap', ended_at: expect.any(String) },
      { type: 'callback', name: 'hook', outcome: 'delivered' },
      { type: 'file', name: 'out.txt', outcome: '5 bytes' },
      { type: 'ask', name: 'sure', ongoing: true },
    ]);

    const answer = ['call', 'answer_job', `job_id=${id}`, 'question_id=sure', 'answer={"yes":true}'];
    const answered = await longrun([...answer, '--token', keys.carol]);
    expect([answered.code, JSON.parse(answered.stdout)]).toEqual([0, { yes: true }]);
    expect(answered.stderr).toMatch(/File out\.txt \(5 bytes\): http/);
    expect(await longrun(['jobs', 'cancel', id])).toMatchObject({ code: 3, stderr: expect.stringMatching(/too late/) });
  });

  test('lists across callers, newest first, and a watch reports a cancel', async ({ expect, onTestFinished }) => {
    const callers = [await as('alice'), await as('bob')];
    const ids = [];
    for (let index = 0; index < 4; index++) ids.unshift((await callers[index % 2].status('sleeper')).job_id);
    const unfinished = ['--tool', 'sleeper', '--status', 'queued', 'running', 'waiting', '--json'];
    const listed = JSON.parse((await longrun(['jobs', 'list', ...unfinished])).stdout);
    expect(listed.filter(({ job_id }) => ids.includes(job_id))).toMatchObject(
      ids.map((job_id, index) => ({ job_id, caller: index % 2 ? 'alice' : 'bob' })),
    );

    const watch = start(['jobs', 'list', '--watch', '--json', '--caller', 'bob', '--limit', '1']);
    onTestFinished(() => watch.child.kill('SIGKILL'));
    await expect.poll(() => watch.printed.stdout).toContain(ids[0]);
    expect(await longrun(['jobs', 'cancel', ids[0]])).toMatchObject({ code: 0, stdout: `${ids[0]} is cancelled.\n` });
    await expect.poll(() => watch.printed.stdout).toContain('"cancelled"');
    watch.child.kill('SIGINT');
    const { code, stdout } = await watch.done;
    expect([
      code,
      new Set(
        stdout
          .trim()
          .split('\n')
          .map((line) => JSON.parse(line).job_id),
      ),
    ]).toEqual([0, new Set([ids[0]])]);
    expect((await callers[1].follow(ids[0])).status).toBe('cancelled');
  });

  test("signs for a deployment's region with the given profile, and explains a refusal", async (context) => {
    const signatures = [];
    const endpoint = await serve((request, response) => {
      signatures.push(request.headers.authorization);
      response.writeHead(400).end(JSON.stringify({ __type: 'AccessDeniedException', message: 'not for you' }));
    }, context.onTestFinished);
    const cwd = join(folder, 'cdk app');
    mkdirSync(cwd);
    const { local: _local, ...settings } = stack.settings;
    const outputs = {
      Prod: { McpUrl: 'https://mcp.example.com/mcp', Operator: JSON.stringify({ region: 'eu-west-1', settings }) },
    };
    writeFileSync(join(cwd, 'cdk.json'), '{"outputsFile": "out.json"}');
    writeFileSync(join(cwd, 'out.json'), JSON.stringify(outputs));
    writeFileSync(join(cwd, 'credentials'), '[ops]\naws_access_key_id = opskey\naws_secret_access_key = dummy\n');
    const env = { AWS_ENDPOINT_URL: endpoint, AWS_SHARED_CREDENTIALS_FILE: join(cwd, 'credentials') };
    const { code, stderr } = await longrun(['jobs', 'list', '--deployed', '--profile', 'ops'], { cwd, env });
    expect(signatures).toEqual([expect.stringMatching(/Credential=opskey\/\d+\/eu-west-1\/dynamodb/)]);
    expect([code, stderr]).toEqual([
      1,
      expect.stringMatching(/^The jobs of Prod .* eu-west-1\) could not be reached: not for you/),
    ]);

    const connected = await longrun(['connect', 'cursor', '--deployed'], { cwd });
    expect(JSON.parse(connected.stdout)).toEqual({ mcpServers: { longrun: { url: 'https://mcp.example.com/mcp' } } });
    expect(connected.stderr).toMatch(/Sign in.*ClientId output/s);
  });
});

describe.concurrent('doctor, --version and suggested commands', () => {
  test('doctor passes a real server, with warnings, and a refused key is code 3', async () => {
    const [good, bad] = await Promise.all([
      longrun(['doctor', '--json']),
      longrun(['doctor', stack.url, '--token', 'wrong']),
    ]);
    expect(JSON.parse(good.stdout).findings.map(({ status, check }) => `${status} ${check}`)).toEqual([
      'ok reach',
      'ok challenge',
      'warning metadata',
      'ok credential',
      'ok 2025 era',
      'ok 2026 era',
      'ok stream',
      'warning schemas',
    ]);
    expect([good.code, bad.code]).toEqual([0, 3]);
    expect(bad.stdout).toMatch(/fault +credential .*\n +Fix: Make a key/);
  });

  test('--version is the package version', async () => {
    const { version } = JSON.parse(readFileSync('package.json', 'utf8'));
    expect(await longrun(['--version'])).toEqual({ code: 0, stdout: `${version}\n`, stderr: '' });
  });

  test('a suggested command chooses the same server, and a shell reads its words back unchanged', () => {
    expect(repeatTarget({ deployed: true, server: 'Prod/Server', outputsFile: 'C:\\my app\\out.json' })).toBe(
      ' --deployed --server Prod/Server --outputs-file "C:\\my app\\out.json"',
    );
    const words = ['sure', 'a b', 'cost $5', '`echo x`', `it's "fine"`, 'a\\', 'a\\\\b', ''];
    const read = execFileSync('sh', ['-c', `printf '%s\\n' ${words.map(shellWord).join(' ')}`], { encoding: 'utf8' });
    expect(read).toBe(`${words.join('\n')}\n`);
  });
});
