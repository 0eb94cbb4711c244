/**
 * Finds the files and packages that a source file uses without importing them. Any text that names a file counts. A
 * bare word, a folder or a pattern counts where it is plainly a path, because it could ship much by accident.
 */
import { dirname, isAbsolute, resolve } from 'node:path';
import type { AnyNode } from 'acorn';
import { fullAncestor } from 'acorn-walk';
import { buildsPath, calleeName, evaluate, IMPORTED, META, UNKNOWN } from './evaluate.ts';
import { calledBodies, meanings } from './meanings.ts';
import { wrappedPrograms } from './programs.ts';
import { dottedName, type Expression, keyName, type Scope } from './scope.ts';

export interface Mentions {
  /** Absolute or relative, and perhaps globs or with parts that are unknown. */
  paths: string[];
  /** Texts that look like a file's name, but are stored under a key that does not suggest a path. */
  guesses: string[];
  /** What is given to a `require`, or to a library that loads a module by its name. */
  modules: string[];
  /** Every other text that is passed or stored, which may be the name of a dependency. */
  texts: string[];
  /** Where an `import` or a `require` stands that the bundler cannot follow. */
  computed: { start: number; keyword: 'import' | 'require' }[];
}

/** Calls whose argument is surely a path that is read. */
const READS =
  /^(readFile|readdir|opendir|createReadStream|open|l?stat|access|exists|copyFile|cp|configure|static|\w+Loader|Worker|fork)(Sync)?$/;
const STARTS = /^(Worker|fork)$/;
/** These match the name of a call, or of the package that it comes from. */
const GLOBS = /glob(?!al)/i;
const FINDS_CONFIG = /(cosmi|lil)config|^rc\b/;
const RUNS = /exec(?!ut)|spawn|child_process|shelljs|\bzx\b/i;
/** Calls and options whose value may look like the path of a file, though they do not read it. */
const IGNORES =
  /^((write|append|mkdir|mkdtemp|rm|unlink)\w*|createWriteStream|createRequire|__name|file|step|log|includes|has|test|startsWith|endsWith|\w*Error)$/;
const IGNORED_OPTION = /ignore|exclude|deny|block(ed|list)|forbid|skip|^(description|title)$/i;
const PATH_OPTION = /file|path|dir|root|folder|font|template|script|target|pattern|glob/i;
const FOLDER_OPTION = /^(?!out|tmp|temp(?!l)|cache|dest|data|log|upload)\w*(dir|directory|folder|root|views|cwd)$/i;
const MODULE_OPTION = /^(target|client|driver|dialect|module|transport)$/;
const FILE_NAME = /\.([a-z]\w{0,9}|\{[\w,]+\})$/i;
/** A relative path in a SQLite connection string, such as `file:catalog.db?mode=ro`. */
const DATABASE_URL = /^(?:file|sqlite):(?:\/\/)?([\w.][^?]*)/;
/** What a library fills in, as i18next does `{{lng}}`. */
const PLACEHOLDER = /\{\{\w+\}\}|[%$]?\{\w+\}/g;
const VALUES =
  /^(Literal|TemplateLiteral|Identifier|(Binary|Logical|Conditional|Member|Call|New|Await|Chain)Expression)$/;
const COMBINES = /^(TemplateLiteral|(Binary|Logical|Conditional|Member|Await|Chain)Expression)$/;
/** How many of the author's functions a value is followed through, and how many calls in one file. */
const MAX_NESTED_CALLS = 3;
const MAX_CALLS = 1000;

export function findMentions(top: Scope): Mentions {
  const found: Mentions = { paths: [], guesses: [], modules: [], texts: [], computed: [] };
  let calls = 0;

  function visit({ node: start, scope }: Expression, depth: number): void {
    fullAncestor(start, (node, _state, ancestors) => {
      if (depth === 0) noteComputed(found, node, scope);
      for (const { modules, paths } of wrappedPrograms({ node, scope })) {
        found.modules.push(...modules);
        found.paths.push(...paths);
      }
      // An item of a list is used as the list is.
      const parent = ancestors.slice(0, -1).findLast(({ type }) => type !== 'ArrayExpression');
      if (parent && isJudged(node, parent, parent !== ancestors.at(-2))) {
        const values = evaluate(node, scope).filter((each) => each.length > 1 && each.length < 1024);
        for (const value of values) noteValue(found, value, node, { node: parent, scope });
      }
      if (node.type !== 'CallExpression' || depth === MAX_NESTED_CALLS || calls > MAX_CALLS) return;
      if (calleeName(node) === '__name') return;
      const bodies = calledBodies({ node, scope });
      const isText = (each: AnyNode): boolean => evaluate(each, scope).some((value) => value !== UNKNOWN);
      if (bodies.length === 0 || !node.arguments.some(isText)) return;
      calls += bodies.length;
      for (const body of bodies) visit(body, depth + 1);
    });
  }

  visit({ node: top.program, scope: top }, 0);
  return found;
}

/** A value is judged where it is used, and as a whole, so that `join(data, 'a.csv')` does not ship all of `data`. */
function isJudged(node: AnyNode, parent: AnyNode, isInList: boolean): boolean {
  if (!VALUES.test(node.type) || buildsPath(parent)) return false;
  if (/^(Import|ExportNamed|ExportAll)Declaration$/.test(parent.type)) return false;
  return isInList || !(COMBINES.test(parent.type) || parent.type === 'VariableDeclarator');
}

function noteValue(found: Mentions, text: string, node: AnyNode, user: Expression): void {
  const { node: parent, scope } = user;
  const callee = calleeName(parent);
  const option = optionName(parent);
  const isModule = loadsModule(parent, scope);
  if (!isModule && (/^(import|require)$/.test(callee) || IGNORES.test(callee) || IGNORED_OPTION.test(option))) return;
  if ('callee' in parent && parent.callee === node) return;
  (isModule || MODULE_OPTION.test(option) ? found.modules : found.texts).push(text);
  const origin = originOf(user);
  const add = (path: string): void => {
    const folders = workingFolders(user);
    found.paths.push(...(folders.length > 0 ? folders.map((folder) => resolve(folder, path)) : [path]));
  };
  const value = (DATABASE_URL.exec(text)?.[1] ?? text).replace(PLACEHOLDER, '*');
  if (FINDS_CONFIG.test(origin)) for (const name of [`.${value}rc`, `.${value}rc.*`, `${value}.config.*`]) add(name);
  if (RUNS.test(origin) && !STARTS.test(callee)) {
    for (const word of value.split(/[\s"'=<;|&()]+/)) if (isPath(word, false) || /\w\/\w/.test(word)) add(word);
  }
  if (value.includes('\n')) return;
  if (value === scope.file) {
    if (STARTS.test(callee)) add(value);
  } else if (value === dirname(scope.file) && callee.startsWith('readdir')) {
    add(`${value}/*.${scope.file.split('.').at(-1)}`);
  } else if (READS.test(callee) || GLOBS.test(origin) || FOLDER_OPTION.test(option)) add(value);
  else if (isPath(value, PATH_OPTION.test(option))) {
    const isGuess = parent.type === 'Property' && !PATH_OPTION.test(option) && /^\w/.test(value) && value === text;
    if (isGuess && !isAbsolute(value)) found.guesses.push(value);
    else add(value);
  }
}

/** Whether a text is a path by its looks alone. One such as `uploads/${id}.pdf` may well be a key in a bucket. */
function isPath(text: string, isPathOption: boolean): boolean {
  if (isAbsolute(text) || text.startsWith(IMPORTED) || /^\.\.?\//.test(text)) return true;
  if (!text.includes(UNKNOWN) && !text.includes('*'))
    return FILE_NAME.test(text) || (isPathOption && /\w\/\w/.test(text));
  return /^[\w.-]+\//.test(text) && (isPathOption || (FILE_NAME.test(text) && !text.includes(UNKNOWN)));
}

/** The name under which a value is stored. */
function optionName(parent: AnyNode): string {
  if (parent.type === 'Property' || parent.type === 'PropertyDefinition') return keyName(parent.key);
  if (parent.type === 'VariableDeclarator') return dottedName(parent.id);
  return parent.type === 'AssignmentExpression' ? (dottedName(parent.left).split('.').at(-1) ?? '') : '';
}

/** The name of what a call calls, and of the package that it comes from, also through `promisify`. */
function originOf({ node, scope }: Expression): string {
  if (node.type !== 'CallExpression' && node.type !== 'NewExpression') return '';
  const origins = meanings({ node: node.callee, scope }).map((each) => {
    if (typeof each !== 'object') return each;
    return each.node.type === 'CallExpression' ? each.node.arguments.map(dottedName).join() : '';
  });
  return [dottedName(node.callee), ...origins].join(' ');
}

/** The known values of a call's `cwd` option. */
function workingFolders({ node, scope }: Expression): string[] {
  const options = node.type === 'CallExpression' ? node.arguments.slice(1) : [];
  return options
    .flatMap((each) => meanings({ node: each, scope }, ['cwd']))
    .flatMap((each) => (typeof each === 'object' ? evaluate(each.node, each.scope) : []));
}

function loadsModule(call: AnyNode, scope: Scope): boolean {
  if (call.type === 'ImportExpression') return !isBundled(call.source, scope);
  if (call.type !== 'CallExpression') return false;
  const isCreatedRequire = (node: AnyNode): boolean =>
    meanings({ node, scope }).some((each) => typeof each === 'object' && calleeName(each.node) === 'createRequire');
  const { callee, arguments: args } = call;
  if (isCreatedRequire(callee)) return true;
  if (dottedName(callee) === 'require') return !isBundled(args[0], scope);
  if (callee.type !== 'MemberExpression' || calleeName(call) !== 'resolve') return false;
  return ['require', META].includes(dottedName(callee.object)) || isCreatedRequire(callee.object);
}

function noteComputed({ computed }: Mentions, node: AnyNode, scope: Scope): void {
  const isRequire =
    node.type === 'CallExpression' && /^require\b/.test(dottedName(node.callee)) && !scope.names.has('require');
  if ((isRequire || node.type === 'ImportExpression') && loadsModule(node, scope)) {
    computed.push({ start: node.start, keyword: isRequire ? 'require' : 'import' });
  }
}

/**
 * Whether esbuild bundles this import. It follows a literal, and includes every match of a relative path with a
 * computed part.
 */
function isBundled(specifier: AnyNode | undefined, scope: Scope): boolean {
  if (specifier?.type === 'Literal') return true;
  if (specifier?.type !== 'TemplateLiteral' && specifier?.type !== 'BinaryExpression') return false;
  const [pattern = ''] = evaluate(specifier, { ...scope, names: new Map() });
  // A computed path with no extension or with `.js` is excluded, because esbuild would not match it to a `.ts` file.
  return !pattern.includes(UNKNOWN) || /^\.\.?\/.*\.(?!m?js$)\w+$/.test(pattern);
}
