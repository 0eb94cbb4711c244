/** Finds the files that a template, a stylesheet or a schema includes. */
import { readFileSync } from 'node:fs';
import { basename, dirname, extname, join } from 'node:path';
import { foldersAbove, isInside, projectOf } from '../packages.ts';

const TEMPLATE =
  /\.(njk|nunjucks|nunj|j2|jinja2?|twig|ejs|eta|liquid|hbs|handlebars|mustache|html?|md|txt|tm?pl|mjml)$/;
const SASS = /\.s[ac]ss$/;

/** The files of a language, and how it includes another. A second group matches if the rest of the name is computed. */
const SYNTAXES: [files: RegExp, include: RegExp][] = [
  [
    TEMPLATE,
    /(?:\{%|<%)[^%]*?\b(?:include|extends|import|from|render|layout)[\s(]+["'`]?([\w./-]+)(["'`]\s*[+~]|\$\{)?/g,
  ],
  [TEMPLATE, /\{\{~?#?>\s*["']?([\w./-]+)/g],
  [TEMPLATE, /<mj-include\b[^>]*?\bpath=["']([\w./-]+)/g],
  [/\.(pug|jade)$/, /^\s*(?:include|extends)(?::\S+)? +([\w./-]+)/gm],
  [/\.(s[ac]ss|less|css|styl)$/, /@(?:use|forward|import|require)\s+(?:url\()?["']([\w./-]+)/g],
  [/\.(proto|graphql|gql)$/, /\bimport\b[\w\s,*]{0,200}["']([\w./-]+)/g],
  [/\.(xsd|xslt?|wsdl)$/, /<(?:\w+:)?(?:include|import)\b[^>]*?\b(?:schemaLocation|location|href)=["']([\w./-]+)/g],
  [/\.(json|ya?ml)$/, /\$ref["']?: *["']?([\w./-]+)/g],
];

/** Returns the paths that the includes may mean. One starts at its file, or at a folder above it, such as that of the views. */
export function includedPaths(file: string): string[] {
  const patterns = SYNTAXES.flatMap(([files, include]) => (files.test(file) ? include : []));
  if (patterns.length === 0) return [];
  const text = readFileSync(file, 'utf8');
  const project = projectOf(file);
  const folders = foldersAbove(file).filter((folder) => isInside(project, folder));
  const names = patterns
    .flatMap((pattern) => [...text.matchAll(pattern)])
    .flatMap(([, name = '', computed]) => (computed ? `${name}*` : fileNames(name, file)));
  return [...new Set(names)].flatMap((name) => folders.map((folder) => join(folder, name)));
}

/** A name may leave out the extension. In Sass it may also leave out a partial's underscore, or a folder's index. */
function fileNames(name: string, includer: string): string[] {
  const extension = extname(includer);
  const whole = extname(name) ? name : name + extension;
  if (!SASS.test(includer)) return [whole];
  return [whole, join(name, `index${extension}`)].flatMap((each) => [each, join(dirname(each), `_${basename(each)}`)]);
}
