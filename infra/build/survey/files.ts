/** Turns mentioned and named paths into the files to ship, and keeps secrets and build output out. */
import { existsSync, readFileSync, statSync } from 'node:fs';
import { basename, dirname, isAbsolute, join, resolve } from 'node:path';
import ignore from 'ignore';
import { escapePath, globSync } from 'tinyglobby';
import { IMPORTED, UNKNOWN } from '../mentions/evaluate.ts';
import { folderAbove, foldersAbove, isInside, pathFrom } from '../packages.ts';
import { isForDevelopment } from './development.ts';

const PRIVATE_NAME = /^(\.env(\..*|rc)?|.*\.env|\.git|\.longrun|cdk\.out|\.npmrc|\.netrc|\.aws|\.ssh)$/;
/** A pattern at the top of a project passes over these, because that is where keys are left. */
const SECRET_NAME =
  /secret|credential|password|service.?account|(^|[/._-])(keys?|tokens?)\b|\.(pem|p12|pfx|tfstate)$|id_rsa/i;
const NEVER_LISTED = ['**/node_modules/**', '**/.git/**', '**/cdk.out/**', '**/.longrun/**'];
/** The start of the first part of a path that is not spelt out. */
const WILDCARD = new RegExp(`[${UNKNOWN}*{]`);

interface Found {
  files: string[];
  /** The folders that were listed. A new file in one would be shipped too. */
  folders: string[];
}

const NOTHING: Found = { files: [], folders: [] };

/** Whether anything on the way from `base` to `path` is secret, or is not part of the server. */
export function isPrivate(base: string, path: string): boolean {
  return [path, ...foldersAbove(path)]
    .filter((each) => !isInside(each, base))
    .some((each) => PRIVATE_NAME.test(basename(each)) || isWorkFolder(each));
}

/** A data folder of `longrun dev`, or a folder of CDK's output, under any name. */
function isWorkFolder(folder: string): boolean {
  const has = (name: string): boolean => existsSync(join(folder, name));
  return (
    (has('id') && ['table', 'blobs', 'running.json'].some(has)) ||
    (has('cdk.out') && has('manifest.json') && !has('package.json'))
  );
}

/** The files in `folder` that match, or that are in a folder that matches. */
export function matchingFiles(folder: string, pattern: string, { dot = false } = {}): string[] {
  return list(folder, [pattern, `${pattern}/**`], { dot });
}

function list(
  folder: string,
  patterns: string[],
  options: { dot?: boolean; onlyDirectories?: boolean } = {},
): string[] {
  return globSync(patterns, { ...options, cwd: folder, absolute: true, ignore: NEVER_LISTED, expandDirectories: false })
    .map((path) => resolve(path))
    .filter((path) => !isPrivate(folder, path));
}

/** Returns the files and folders that a path mentioned in `file` could refer to. */
export function mentionedFiles(mention: string, file: string): Found {
  const project = folderAbove(file, 'package.json') ?? dirname(file);
  const path = mention.replace(new RegExp(`^${IMPORTED}/(?=\\w)`), '').replaceAll(IMPORTED, UNKNOWN);
  // A path with an unknown start could be anywhere.
  if (path.startsWith(UNKNOWN)) return NOTHING;
  const bases = isAbsolute(path) ? [''] : [process.cwd(), dirname(file), ...(path === mention ? [] : [project])];
  const found = [...new Set(bases)].map((base) => expand(resolve(base, path), file, project));
  return { files: found.flatMap(({ files }) => files), folders: found.flatMap(({ folders }) => folders) };
}

function expand(path: string, file: string, project: string): Found {
  // The project's own path may hold what looks like a wildcard.
  const base = foldersAbove(file).find((folder) => isInside(folder, path)) ?? '';
  const wildcard = path.slice(base.length).search(WILDCARD);
  const isExact = wildcard < 0 || existsSync(path);
  const start = isExact ? path : dirname(`${path.slice(0, base.length + wildcard)}x`);
  if (!existsSync(start) || !isInProject(start, file) || isPrivate(dirname(file), start)) return NOTHING;
  if (statSync(start).isFile()) return isExact ? { files: [start], folders: [] } : NOTHING;
  const rest = pathFrom(start, path);
  const isWhole = rest.replaceAll(UNKNOWN, '').replace(/[*/]/g, '') === '';
  const isTop = isInside(start, project) || isInside(start, process.cwd());
  const holdsCode = isTop || isInside(start, file) || basename(start) === 'node_modules';
  // Skips a path that could match anything in the project, because it would ship the whole project.
  if (holdsCode && (isWhole || (isTop && !isNarrow(rest)))) return NOTHING;
  const isGlob = /[*{]/.test(rest);
  const parts = rest.split(UNKNOWN).map((part) => (isGlob ? part : escapePath(part)));
  const pattern = isWhole ? '**' : parts.join(UNKNOWN).replace(new RegExp(`${UNKNOWN}+`, 'g'), '*');
  // An unknown part may hold slashes, and a match may be a folder.
  const deeper = isTop ? [] : [`${pattern}/**`, ...(rest.startsWith(UNKNOWN) ? [`**/${pattern}`] : [])];
  const patterns = [pattern, ...deeper].flatMap((each) => [each, each.replace(/\.([cm]?)js$/, '.$1ts')]);
  const matches = list(start, patterns, { dot: isWhole }).filter((each) => !isForDevelopment(each));
  if (holdsCode) return { files: isTop ? withoutSecrets(start, matches) : matches, folders: [] };
  const inner = isWhole ? list(start, ['**'], { onlyDirectories: true }) : [];
  return { files: matches, folders: [start, ...inner, ...matches.map(dirname)] };
}

/** Whether a pattern keeps to files of one type in one folder, or of one name. A glob is the author's own choice. */
function isNarrow(pattern: string): boolean {
  return (
    !pattern.includes(UNKNOWN) ||
    (/\.\w+$/.test(pattern) && !(/^\W.*\//.test(pattern) && basename(pattern).includes(UNKNOWN)))
  );
}

function withoutSecrets(folder: string, files: string[]): string[] {
  return withoutIgnored(folder, files).filter((file) => !SECRET_NAME.test(pathFrom(folder, file)));
}

/** Leaves out the files that the folder's `.gitignore` lists. */
export function withoutIgnored(folder: string, files: string[]): string[] {
  const rules = join(folder, '.gitignore');
  const untracked = ignore().add(existsSync(rules) ? readFileSync(rules, 'utf8') : '');
  return files.filter((file) => !isInside(folder, file) || !untracked.ignores(pathFrom(folder, file)));
}

/** Whether the path is in the project. System files such as `/etc/hosts` are never shipped. */
function isInProject(path: string, file: string): boolean {
  const projects = foldersAbove(file).filter((each) =>
    ['package.json', '.git'].some((mark) => existsSync(join(each, mark))),
  );
  return [dirname(file), process.cwd(), ...projects].some(
    (folder) => folder !== dirname(folder) && isInside(folder, path),
  );
}
