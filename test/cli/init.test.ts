import { mkdirSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { dirname, join, resolve } from 'node:path';
import { afterAll, expect, test, vi } from 'vitest';
import { initCommand } from '../../cli/commands/init/command.ts';
import { installedFrom } from '../../cli/commands/init/source.ts';
import { temporaryFolder } from '../support/stack.ts';

// `npm run test:package` installs and runs what this writes.
const parent = temporaryFolder();
afterAll(() => rmSync(parent, { recursive: true }));

function folderWith(name, files = {}) {
  const folder = join(parent, name);
  for (const [file, content] of Object.entries(files)) {
    mkdirSync(dirname(join(folder, file)), { recursive: true });
    writeFileSync(join(folder, file), typeof content === 'string' ? content : JSON.stringify(content));
  }
  return folder;
}

function init(folder, ...flags) {
  const log = vi.spyOn(console, 'log').mockImplementation(() => {});
  try {
    initCommand().parse([folder, ...flags], { from: 'user' });
    const read = (name) => [name, readFileSync(join(folder, name), 'utf8')];
    const files = Object.fromEntries(readdirSync(folder).map(read));
    return { files, manifest: JSON.parse(files['package.json']), output: log.mock.calls.join('\n') };
  } finally {
    log.mockRestore();
  }
}

test('fills a new folder, and a second run changes nothing', () => {
  const folder = folderWith('2 Café reports');
  const { files, manifest } = init(folder);
  expect(Object.keys(files).sort().join(' ')).toBe(
    '.gitignore cdk-app.ts cdk.json package.json server.test.ts server.ts tsconfig.json',
  );
  expect(manifest).toMatchObject({ name: '2-cafe-reports', type: 'module', scripts: { dev: 'longrun dev' } });
  expect(resolve(folder, manifest.dependencies['mcp-longrun'].replace('file:', ''))).toBe(process.cwd());
  expect(files['cdk-app.ts']).toContain("'Mcp2CafeReports'");
  expect(init(folder).files).toEqual(files);
});

test("replaces npm's placeholder test, and keeps the manifest's layout", () => {
  const scripts = { test: 'echo "Error: no test specified" && exit 1' };
  const text = `\ufeff${JSON.stringify({ name: '@acme/app', scripts }, null, '\t').replaceAll('\n', '\r\n')}`;
  const { files, manifest } = init(folderWith('placeholder', { 'package.json': text }), '--from', 'github:acme/fork');
  expect(manifest.scripts.test).toBe('node --import tsx --test server.test.ts');
  expect(manifest.dependencies['mcp-longrun']).toBe('github:acme/fork');
  expect(manifest).not.toHaveProperty('type');
  expect(files['package.json']).toMatch(/^{\r\n\t"name"/);
});

test('overwrites nothing in a project that has its own server, tests and CDK app', () => {
  const own = { 'server.ts': 'listen()', 'cdk.json': '{"app":"a"}', 'tsconfig.json': '{}', '.gitignore': '.env\n' };
  const before = {
    scripts: { dev: 'vite', test: 'jest' },
    dependencies: { zod: '^3.23.8', typescript: '5' },
    devDependencies: { 'mcp-longrun': 'file:vendor/a.tgz' },
  };
  const folder = folderWith('busy', { ...own, 'package.json': before });
  expect(() => init(folder)).toThrow(/`--entry server.ts`.*`--entry longrun-server.ts`/);
  expect(readdirSync(folder)).toHaveLength(5);
  const { files, manifest, output } = init(folder, '--entry', 'longrun-server.ts');
  expect(init(folder).files).toEqual(files);
  expect(files).toMatchObject(own);
  expect(manifest).toMatchObject(before);
  expect(manifest.dependencies).toEqual(before.dependencies);
  expect(manifest.devDependencies).not.toHaveProperty('typescript');
  expect(manifest.scripts['test:server']).toContain('longrun-server.check.ts');
  expect(files['longrun-server.check.ts']).toContain("from './longrun-server.js'");
  expect(files['cdk-app.ts']).toContain("entry: './longrun-server.ts'");
  for (const note of ['needs zod 4.2', 'cdk.json names another app', 'to .gitignore: node_modules .longrun']) {
    expect(output).toContain(note);
  }
});

test("does not test the example's tool on a server that lacks it", () => {
  const wrapped = init(folderWith('wrapped', { 'server.ts': 'wrapped', 'server.tools.json': {} }));
  const written = init(folderWith('written', { 'server.ts': 'written' }), '--entry', 'server.ts');
  for (const { files } of [wrapped, written]) expect(files['server.test.ts']).not.toContain('build_report');
});

test('says that a top-level await needs an ES module, and takes an .mts file', () => {
  const commonJs = (entry) => {
    const scripts = { test: 'echo "Error: no test specified" && exit 1' };
    return init(folderWith(entry, { [entry]: 'written', 'package.json': { scripts } }), '--entry', entry);
  };
  expect(commonJs('server.ts').output).toContain('top-level await');
  const { files, manifest, output } = commonJs('server.mts');
  expect(output).not.toContain('top-level await');
  expect(manifest.scripts).toMatchObject({ dev: 'longrun dev server.mts', test: expect.stringMatching(/test\.mts$/) });
  expect(files['server.test.mts']).toContain("from './server.mjs'");
  expect(files['cdk-app.ts']).toContain("entry: './server.mts'");
  expect(JSON.parse(files['tsconfig.json']).include).toEqual(['*.ts', '*.mts']);
});

test('says that it deploys the example, beside a server with another name', () => {
  const { output } = init(folderWith('mts', { 'server.mts': 'export default defineServer({ tools });' }));
  expect(output).toContain('server.ts is an example. To deploy a server of your own in its place');
  expect(init(folderWith('alone')).output).not.toContain('is an example');
});

test.for([
  ['.env.local\n!.env.example\n# .env', '.env'],
  ['.env*\n!.env', '.env'],
  ['.env/', '.env'],
  ['.ENV', '.env'],
  ['.[e]n?', undefined],
  ['.env*\n!.env.example', undefined],
])('reads the .gitignore %j line by line', ([lines, missing]) => {
  const gitignore = `/node_modules/\r\n**/.longrun\ncdk*\n${lines}\n`;
  const { output } = init(folderWith('ignoring', { '.gitignore': gitignore }));
  expect(/Add these to \.gitignore: (.*)/.exec(output)?.[1]).toBe(missing);
});

test.for(['{"name": }', '[]', '{"scripts": "test"}'])('refuses the manifest %s, and writes nothing', (text) => {
  const folder = folderWith('broken', { 'package.json': text });
  expect(() => init(folder)).toThrow(/^Cannot read .*package\.json\. \w/);
  expect(readdirSync(folder)).toEqual(['package.json']);
});

test('finds where this copy was installed from, or asks', () => {
  function source(recorded) {
    const cache = folderWith('cache', { 'package.json': { dependencies: { 'mcp-longrun': recorded } } });
    return installedFrom(join(parent, 'deep', 'app'), join(cache, 'node_modules', 'mcp-longrun'));
  }
  expect(source('file:../my files/a.tgz')).toBe('file:../../my files/a.tgz');
  expect(source('git+https://example.com/a.git#v1')).toBe('git+https://example.com/a.git#v1');
  expect(() => source(undefined)).toThrow('longrun init --from SOURCE');
});
