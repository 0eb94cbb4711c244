/** Which files the code of a project asks for. How they behave once shipped is in test/aws/shipping.test.ts. */
import { rmSync } from 'node:fs';
import { join, relative } from 'node:path';
import { afterAll, expect, test } from 'vitest';
import { survey } from '../../infra/build/survey/survey.ts';
import { temporaryFolder } from '../support/stack.ts';
import { installed, writeProject } from './project.ts';

const top = temporaryFolder();
const before = process.cwd();
afterAll(() => {
  process.chdir(before);
  rmSync(top, { recursive: true, force: true });
});

const empty = (paths) => Object.fromEntries(paths.split(' ').map((path) => [path, '']));
writeProject(top, {
  'package.json': { type: 'module', dependencies: { 'js-yaml': '4' } },
  '.gitignore': 'mine.json',
  'app.ts': "import { App } from 'aws-cdk-lib';",
  'lib/index.ts': "export * from './paths.ts'; export { default as old } from './old.cjs';",
  'lib/paths.ts': `import { join } from 'node:path'; import { exec } from 'node:child_process';
    export const ROOT = join(import.meta.dirname, '..'), NAME = 'report', API = 'https://example.com';
    export const dirs = { top: ROOT, here: import.meta.dirname };
    export const near = (...parts) => join(import.meta.dirname, ...parts);
    export function load(name) { return fs.readFileSync(join(dirs.here, name)); }
    export const list = (folder) => fs.readdirSync(folder), shell = (command) => exec(command);`,
  'lib/old.cjs': 'module.exports = { home: __dirname };',
  'lib/settings.json': { prompt: 'docs/a.md' },
  'plugins/a.ts': '',
  'plugins/a.test.ts': "import { testServer } from 'mcp-longrun/testing';",
  'plugins/b.spec.js': "import 'absent';\ntest('b', () => {});",
  'steps/a.ts': '',
  'steps/README.md': '# Steps',
  'steps/a.test.ts': "import 'vitest'; use('docs/a.md');",
  'lib/run-test.ts': "import 'node:test'; use('docs/a.md');",
  'views/page.njk': '{% extends "layout.njk" %}',
  'views/layout.njk': "{%- include './parts/head.njk' %}",
  'views/mail.ejs': "<%- include('parts/foot', { a }) %>",
  ...empty('views/parts/head.njk views/parts/foot.ejs docs/a.md docs/deep/b.md docs/c.txt lib/near.md run/a.py'),
  ...empty('locales/en/app.json locales/notes.txt config/default.yml uploads/a.pdf secrets/db.json'),
  'mail/a.mjml': '<mj-include path="./head.mjml" />',
  'styles/main.scss': "@use 'vars'; @forward 'parts'; @use 'sass:math';",
  'api/a.proto': 'syntax = "proto3"; import public "common.proto";',
  'api/a.yaml': "a: { $ref: './b.yaml#/B' }\nb: { $ref: '#/a' }",
  'api/a.xsd': '<xs:include schemaLocation="b.xsd"/>',
  ...empty('mail/head.mjml styles/_vars.scss styles/parts/_index.scss api/common.proto api/b.yaml api/b.xsd'),
  ...empty('catalog.db .acmerc.json .otherrc .prettierrc notes/.draft.md notes/.env notes/a.md'),
  ...empty('en.json credentials.json mine.json'),
  ...Object.assign(
    ...['aws-cdk-lib', 'fast-glob', 'config', 'js-yaml', 'foreign', 'cosmiconfig', 'prettier', 'y18n'].map((name) =>
      installed(`node_modules/${name}`, ''),
    ),
  ),
});

const HEAD = `import fs from 'node:fs'; import { join } from 'node:path'; import { execSync } from 'node:child_process';
  import find from 'fast-glob'; import { BASE } from 'foreign'; import * as lib from './lib/index.ts';
  import { API, dirs, list, load, NAME, near, old, ROOT, shell } from './lib/index.ts';
  import settings from './lib/settings.json';`;

/** `#{` stands for the `${` of a template literal. */
test.each([
  ['use(`#{ROOT}/docs/a.md`)', 'docs/a.md'],
  ['use(`#{ROOT}/docs/#{x}.txt`)', 'docs/c.txt'],
  ['use(`#{ROOT}/#{x}.json`)', 'en.json package.json'],
  ['use(`#{ROOT}/#{x}/#{y}.json`, `#{ROOT}/#{x}s`, `#{ROOT}/#{x}`)', ''],
  ['use(`#{NAME}s`, `#{NAME}.ts`, `#{API}/#{x}.json`, `#{BASE}s`, `#{BASE}/#{x}.ts`, `#{BASE}.json`)', ''],
  ["use(join(BASE, 'docs/a.md'))", 'docs/a.md'],
  ['import(`./plugins/#{x}.js`)', 'plugins/a.ts'],
  ['import(`./plugins/#{x}`)', 'plugins/a.ts'],
  ['import(`./steps/#{x}`)', 'steps/README.md steps/a.ts'],
  ["import('./lib/run-test.js')", 'docs/a.md'],
  ["fs.readdirSync(join(ROOT, 'plugins'))", 'plugins/a.ts'],
  ["find.sync(['docs/**/*.md'], { ignore: ['secrets/*.json'] })", 'docs/a.md docs/deep/b.md'],
  ["find('*.{md,txt}', { cwd: 'docs/deep' })", 'docs/deep/b.md'],
  ["find('**/*.py')", 'run/a.py'],
  ["use({ backend: { loadPath: 'locales/{{lng}}/{{ns}}.json' } })", 'locales/en/app.json'],
  ["use(join(ROOT, 'locales/{{lng}}/{{ns}}.json'))", 'locales/en/app.json'],
  ["import('config')", 'config/default.yml js-yaml'],
  ["export const all = [{ a: 'docs/a.md' }, ['docs/c.txt']]", 'docs/a.md docs/c.txt'],
  ["['a', 'b'].map((name) => fs.readFileSync(`docs/#{name}.md`))", 'docs/a.md'],
  ['execSync(`python3 run/a.py --in=docs/c.txt #{x}`)', 'docs/c.txt run/a.py'],
  ["shell('python3 run/a.py')", 'run/a.py'],
  ["use(join(dirs.here, 'near.md'))", 'lib/near.md'],
  ["use(join(lib.dirs.top, 'run', x))", 'run/a.py'],
  ["use(old.home + '/near.md')", 'lib/near.md'],
  ['use(settings.prompt)', 'docs/a.md'],
  ["use(near('..', 'run', x))", 'run/a.py'],
  ["load('near.md')", 'lib/near.md'],
  ["list('run')", 'run/a.py'],
  ["use('views/page.njk')", 'views/layout.njk views/page.njk views/parts/head.njk'],
  ["use('views/mail.ejs')", 'views/mail.ejs views/parts/foot.ejs'],
  ["use('mail/a.mjml')", 'mail/a.mjml mail/head.mjml'],
  ["use('styles/main.scss')", 'styles/_vars.scss styles/main.scss styles/parts/_index.scss'],
  ["use('api/a.proto')", 'api/a.proto api/common.proto'],
  ["use('api/a.yaml', 'api/a.xsd')", 'api/a.xsd api/a.yaml api/b.xsd api/b.yaml'],
  ["use({ url: 'file:catalog.db?mode=ro' })", 'catalog.db'],
  ["use('sqlite://./catalog.db')", 'catalog.db'],
  ["import { cosmiconfig } from 'cosmiconfig'; cosmiconfig('acme').search()", '.acmerc.json'],
  ["import('prettier')", '.prettierrc'],
  ["import('y18n')", 'locales/en/app.json locales/notes.txt'],
  ["fs.readdirSync('notes')", 'notes/.draft.md notes/a.md'],
  ["use({ attachment: 'mine.json', other: 'en.json' })", 'en.json'],
  ["const names = { own: 'mine.json' }; fs.readFileSync(names.own)", 'mine.json'],
  ["use({ keyFile: 'mine.json' })", 'mine.json'],
  ["use('docs', 'See docs/a.md', { Key: `uploads/#{x}.pdf` }, fs.writeFileSync('docs/c.txt', ''))", ''],
  ["{ const name = 'docs'; } { const name = 'run'; fs.readdirSync(name); }", 'run/a.py'],
])('%s ships "%s"', async (code, expected) => {
  process.chdir(top);
  writeProject(top, { 'server.ts': `${HEAD}\n${code.replaceAll('#{', '${')}` });
  expect(await shipped()).toBe(expected);
});

async function shipped() {
  const { files, named, modules } = await survey('server.ts');
  const all = [...files].map((file) => relative(top, file)).concat(named.map(({ name }) => name));
  return [...new Set(all.concat([...modules].map((file) => relative(top, file))))].sort().join(' ');
}

test("the CDK app's bundling counts without synth, for its own server only", async ({ onTestFinished }) => {
  process.chdir(top);
  onTestFinished(() => rmSync(join(top, 'cdk.json')));
  writeProject(top, {
    'server.ts': '',
    'cdk.json': { app: 'npx tsx infra/main.ts' },
    'infra/main.ts': "import './stack.js';",
    'infra/stack.ts': `import { LongrunServer } from 'mcp-longrun/cdk';
      const files = ['run'], bundling = { files: [...files, 'docs/c.txt', 'absent'], nodeModules: ['foreign'] };
      new LongrunServer(stack, 'One', { entry: 'server.ts', bundling });
      new LongrunServer(stack, 'Two', { entry: 'app.ts', bundling: { files: ['secrets'] } });`,
  });
  expect(await shipped()).toBe('docs/c.txt foreign run/a.py');
});
