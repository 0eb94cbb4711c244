import { McpServer as McpServer1 } from '@modelcontextprotocol/sdk/server/mcp.js';
import { McpServer as McpServer2 } from '@modelcontextprotocol/server';
import { defineServer } from 'mcp-longrun';
import { testServer } from 'mcp-longrun/testing';
import { wrapServer } from 'mcp-longrun/wrap';
import { describe, expect, test } from 'vitest';
import * as z from 'zod';
import * as z3 from 'zod/v3';
import { exportedServer } from '../../lambdas/tools/define-server.ts';
import { textOf } from '../support/clients.ts';
import { front, rawCall } from './front.ts';

const said = (value) => ({ content: [{ type: 'text', text: JSON.stringify(value) }] });

describe.each([
  {
    title: '1.x, on zod 3',
    McpServer: McpServer1,
    inputSchema: { count: z3.number(), tags: z3.preprocess((tag) => [tag].flat(), z3.array(z3.string())).optional() },
    read: (extra) => ({ ...extra, notify: extra.sendNotification }),
  },
  {
    title: 'v2',
    McpServer: McpServer2,
    inputSchema: z.object({
      count: z.number(),
      tags: z.preprocess((tag) => [tag].flat(), z.array(z.string())).optional(),
    }),
    read: ({ mcpReq, http }) => ({ ...mcpReq, ...http }),
  },
])('an McpServer of $title', ({ McpServer, inputSchema, read }) => {
  const signals = [];
  function create() {
    const server = new McpServer({ name: 'own', version: '1' }, { instructions: 'Call whoami first.' });
    server.registerTool('echo', { inputSchema, annotations: { readOnlyHint: true } }, said);
    server.registerTool('whoami', {}, (context) => said(read(context).authInfo));
    server.registerTool('bigint', {}, () => ({ content: [], structuredContent: { id: 1n } }));
    server.registerTool('hang', {}, async (context) => {
      const { signal, notify, _meta } = read(context);
      await notify({ method: 'notifications/progress', params: { ..._meta, progress: 1, total: 4, message: 'Half' } });
      signals.push(signal);
      return new Promise(() => {});
    });
    return server;
  }
  const serve = async (options?) => defineServer({ name: 'a', version: '1', tools: await wrapServer(create, options) });

  test('judges its own arguments, and is given no rounded number', async () => {
    const api = front(await wrapServer(create));
    const client = await api.client2025();
    const echo = (args) => client.callTool({ name: 'echo', arguments: args });
    expect(JSON.parse(textOf(await echo({ count: '5', tags: 'one' })))).toEqual({ count: 5, tags: ['one'] });
    expect(await echo({ count: 'many' })).toMatchObject({ isError: true });
    expect(await rawCall(api.fetch, api.url, 'echo', '{"count":812345678901234567}')).toContain('would become');
  });

  test('keeps a long id that is sent as text', async () => {
    const tools = await wrapServer(() => {
      const server = new McpServer({ name: 'own', version: '1' });
      const id = z.preprocess((digits) => (digits === '812345678901234567' ? 1 : 0), z.number());
      server.registerTool('find', { inputSchema: { id } }, said);
      return server;
    });
    const client = await front(tools).client2025();
    expect(textOf(await client.callTool({ name: 'find', arguments: { id: '812345678901234567' } }))).toBe('{"id":1}');
  });

  test("gives its instructions, unless the author's replace them", async () => {
    const tools = await wrapServer(create);
    const given = async (options?) => (await front(tools, options).client2025()).getInstructions();
    expect(await given()).toMatch(/^Call whoami first\.\n\nA slow tool/);
    expect(await given({ instructions: 'Ours.' })).toMatch(/^Ours\.\n\nA slow tool/);
  });

  test('has the defaults and overrides of any upstream', async () => {
    const { tools } = await serve({ overrides: { whoami: { mode: 'direct', name: 'me' }, bigint: false } });
    expect([...tools.values()].map(({ name, mode, retry }) => [name, mode, retry.attempts])).toEqual([
      ['echo', 'job', 3],
      ['me', 'direct', 1],
      ['hang', 'job', 1],
    ]);
    await expect(serve({ overrides: { ehco: false } })).rejects.toThrow('"ehco", and the server has no such tool');
  });

  test('learns the caller, even if one server is shared', async () => {
    const shared = create();
    const tools = await wrapServer(() => shared);
    const server = testServer(defineServer({ name: 'a', version: '1', tools }), { patience: '1m' });
    const ask = async (id) => (await server.call('whoami', {}, { caller: { id, scopes: ['read'] } })).result();
    expect((await Promise.all(['ann', 'bob'].map(ask))).map((json) => JSON.parse(json))).toMatchObject([
      { clientId: 'ann', scopes: ['read'], extra: { caller: { id: 'ann' } } },
      { clientId: 'bob' },
    ]);
  });

  test('reports progress, and hears a cancellation', async () => {
    const [job, reports] = [new AbortController(), []];
    const caller = { id: 'ann', scopes: [], claims: {} };
    const hang = (await serve()).tools.get('hang');
    const running = hang.run({}, { caller, signal: job.signal, progress: (report) => reports.push(report) });
    await expect
      .poll(() => [reports, signals.length], { interval: 5 })
      .toEqual([[{ done: 1, total: 4, message: 'Half' }], 1]);
    job.abort(new Error('The job was cancelled.'));
    await expect(running).rejects.toThrow('The job was cancelled.');
    expect(signals[0].reason).toContain('The job was cancelled.');
  });

  test('fails on a result that is not JSON', async () => {
    const job = await testServer(await serve(), { patience: '1m' }).call('bigint');
    await expect(job.result()).rejects.toThrow('a result that is not JSON');
  });

  test('is pointed to wrapServer if it is exported or passed as it is', async () => {
    for (const module of [{ default: create() }, { server: create() }, { default: create }]) {
      expect(() => exportedServer(module)).toThrow('await wrapServer(createServer)');
    }
    await expect(wrapServer(create())).rejects.toThrow('takes a function that makes the McpServer');
    await expect(wrapServer(() => ({ server: create() }))).rejects.toThrow('must return the McpServer itself');
    expect(() => defineServer({ name: 'a', version: '1', tools: wrapServer(create) })).toThrow('Add `await`');
  });
});
