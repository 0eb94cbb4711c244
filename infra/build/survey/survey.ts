/** Finds all that a server needs at run time: its code, the files that it reads or starts, and its packages. */
import { existsSync, realpathSync } from 'node:fs';
import { isBuiltin } from 'node:module';
import { join, sep } from 'node:path';
import { UserError } from '../../user-error.ts';
import { UNKNOWN } from '../mentions/evaluate.ts';
import { folderAbove, installedPackageOf, manifestAbove, packageFolder, packageName, projectOf } from '../packages.ts';
import { constructExtras } from './construct.ts';
import { type Extras, withNamedExtras } from './extras.ts';
import { mentionedFiles, withoutIgnored } from './files.ts';
import {
  followImports,
  type ImportGraph,
  OUR_PACKAGE,
  type PackageImport,
  requireResolve,
  type Wanted,
} from './imports.ts';
import { includedPaths } from './includes.ts';
import { CODE, compile, type Source, TYPESCRIPT } from './sources.ts';

/** What a package loads by convention, though no code names it. */
const CONVENTIONS: Map<string, { paths: string[]; packages?: string[] }> = new Map([
  ['config', { paths: ['config'], packages: ['js-yaml', 'yaml', 'toml', 'hjson', 'properties'] }],
  ['prettier', { paths: ['.prettierrc', '.prettierrc.*', 'prettier.config.*', '.editorconfig'] }],
  ['y18n', { paths: ['locales'] }],
]);

export interface Survey {
  /** The server file's real path. */
  entry: string;
  extras: Extras;
  /** The author's code, by its real path. */
  sources: Map<string, Source>;
  /** The imports of packages in that code, by `importKey`. */
  imports: Map<string, PackageImport>;
  /** The files in that code that a `require` loads. */
  required: Set<string>;
  /** Files to ship as they are. */
  files: Set<string>;
  /** The folders that were listed to find them. */
  folders: Set<string>;
  /** Those of the files that can be loaded as modules, and are compiled for it. */
  modules: Set<string>;
  /** Packages that are found by their name at run time. */
  named: Wanted[];
  /** Whether a file that is shipped as it is imports our package. */
  importsUs: boolean;
}

/** Synth gives the construct's extras. Without them, they are read from the CDK app. */
export async function survey(serverFile: string, given?: Partial<Extras>): Promise<Survey> {
  if (!existsSync(serverFile)) throw new UserError(`The server file ${serverFile} does not exist.`);
  const entry = realpathSync(serverFile);
  const extras = withNamedExtras(entry, given ?? (await constructExtras(entry)));
  const found: Survey = {
    entry,
    extras,
    sources: new Map(),
    imports: new Map(),
    required: new Set(),
    files: new Set(),
    folders: new Set(),
    modules: new Set(),
    named: [],
    importsUs: false,
  };
  for (const name of extras.packages) addPackage(found, name, entry);
  for (const file of extras.files) addFile(found, file);
  await addCode(found, await followImports(entry, extras));
  // The loop also visits the files that it adds.
  for (const file of found.files) {
    if (CODE.test(file)) await addModule(found, file);
    else addPaths(found, includedPaths(file), file);
  }
  return found;
}

async function addCode(found: Survey, graph: ImportGraph): Promise<void> {
  for (const each of graph.packages) {
    found.imports.set(each.key, each);
    const { paths = [], packages = [] } = CONVENTIONS.get(each.name) ?? {};
    const { dependencies = {} } = packages.length > 0 ? manifestAbove(each.importer) : {};
    addPaths(found, paths, each.importer);
    for (const name of packages) if (Object.hasOwn(dependencies, name)) addPackage(found, name, each.importer);
  }
  for (const file of graph.required) found.required.add(file);
  for (const source of await compile(graph, found.sources)) addMentions(found, source);
}

function addMentions(found: Survey, { file, mentions }: Source): void {
  const { dependencies = {} } = manifestAbove(file);
  const paths = new Set(mentions.paths);
  for (const specifier of new Set(mentions.modules)) {
    const name = packageName(specifier);
    if (name) addPackage(found, name, file);
    else if (!specifier.includes(UNKNOWN) && !isBuiltin(specifier))
      paths.add(requireResolve(specifier, file) ?? specifier);
  }
  for (const text of new Set(mentions.texts)) if (Object.hasOwn(dependencies, text)) addPackage(found, text, file);
  addPaths(found, paths, file);
  for (const guess of new Set(mentions.guesses)) {
    for (const each of withoutIgnored(projectOf(file), mentionedFiles(guess, file).files).sort()) addFile(found, each);
  }
}

function addPaths(found: Survey, paths: Iterable<string>, file: string): void {
  for (const path of paths) {
    const { files, folders } = mentionedFiles(path, file);
    for (const each of files.sort()) addFile(found, each);
    for (const each of folders) found.folders.add(each);
  }
}

/**
 * Adds a file to ship. A file in an installed package ships the whole package, and any other file in `node_modules` is
 * skipped.
 */
function addFile(found: Survey, file: string): void {
  const installed = installedPackageOf(file);
  if (installed) addPackage(found, installed.name, file);
  else if (!file.split(sep).includes('node_modules')) found.files.add(file);
}

function addPackage(found: Survey, name: string, importer: string): void {
  if (name === OUR_PACKAGE || isBuiltin(name)) return;
  const folder = packageFolder(name, importer);
  if (folder) found.named.push({ name, folder, importer });
}

/** A shipped file of code may be started or imported by its path, so it needs what it imports. */
async function addModule(found: Survey, file: string): Promise<void> {
  // One that does not compile is data, such as a script for a browser.
  const graph = await followImports(file, found.extras).catch(() => undefined);
  if (!graph) return;
  await addCode(found, graph);
  const isTypeScript = TYPESCRIPT.test(file);
  if (isTypeScript || graph.files.get(file)) found.modules.add(file);
  if (isTypeScript) return;
  // Node runs JavaScript as it is, when a library or `require` loads it.
  const scope = folderAbove(file, 'package.json');
  for (const each of [...graph.files.keys(), ...(scope ? [join(scope, 'package.json')] : [])].sort())
    addFile(found, each);
  found.named.push(...graph.packages.filter(({ folder }) => folder));
  found.importsUs ||= graph.importsUs;
}
