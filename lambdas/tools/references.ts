/** Follows the references within a JSON Schema. */
import type { JsonSchema } from './json.ts';

/** Gives what a subschema's `$ref` leads to: by a pointer, an anchor or an id. */
export function references(root: JsonSchema): (node: JsonSchema) => unknown {
  const start = 'https://schema.invalid/';
  const named = new Map<string, unknown>([[start, root]]);
  const bases = new Map<unknown, string>();
  const absolute = (uri: unknown, base?: string): string =>
    typeof uri === 'string' && URL.canParse(uri, base) ? new URL(uri, base).href.replace(/#$/, '') : '';

  function visit(node: unknown, outer: string): void {
    if (typeof node !== 'object' || node === null) return;
    const { $id, id, $anchor } = node as JsonSchema;
    const name = absolute($id ?? (node === root ? id : undefined), outer);
    const base = name && !name.includes('#') ? name : outer;
    for (const each of [name, $anchor ? absolute(`#${$anchor}`, base) : '']) {
      if (each && !named.has(each)) named.set(each, node);
    }
    bases.set(node, base);
    for (const member of Object.values(node)) visit(member, base);
  }

  visit(root, start);
  return (node) => {
    const uri = absolute(node.$ref, bases.get(node));
    const [document = '', fragment = ''] = uri.split('#');
    return named.get(uri) ?? (fragment.startsWith('/') ? atPointer(named.get(document), fragment) : undefined);
  };
}

export function atPointer(root: unknown, pointer: string): unknown {
  const segments = decodeURIComponent(pointer).split('/').slice(1);
  const keys = segments.map((segment) => segment.replaceAll('~1', '/').replaceAll('~0', '~'));
  return keys.reduce<unknown>((node, key) => Object(node)[key], root);
}
