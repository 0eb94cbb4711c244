/** What of a plain JSON Schema is checked. */
import { isObject, type JsonSchema } from './json.ts';
import { readPattern } from './patterns.ts';
import { references } from './references.ts';

/** Gives the rules to check in place of those of one subschema. */
export type Loosen = (rules: JsonSchema, written: JsonSchema) => JsonSchema;

const DIALECTS = /^https?:\/\/json-schema\.org\/draft(\/2020-12|\/2019-09|-0[67])\/schema#?$/;
const SYNTAX = 'that JavaScript takes with the u flag';
const TYPES = ['object', 'array', 'string', 'number', 'integer', 'boolean', 'null'];
const SCHEMA_LISTS = ['allOf', 'anyOf', 'oneOf', 'prefixItems'];
const SCHEMA_MAPS = ['properties', 'patternProperties', 'dependentSchemas', 'dependencies'];
const ONE_SCHEMA = /^(not|if|then|else|items|contains|propertyNames|(additional|unevaluated)(Items|Properties))$/;
const NUMBERS = /^((min|max)(imum|Length|Items|Properties|Contains)|exclusiveM(in|ax)imum|multipleOf)$/;
const OTHER_RULES = /^(type|const|enum|required|format|uniqueItems|dependentRequired|\$(dynamic|recursive)\w+)$/;

/**
 * The validator finds a fault in a schema only when a value reaches it, and takes an annotation for a subschema.
 * So it gets a copy that has only rules, each known to be sound, with what they refer to gathered in `$defs`.
 */
export function rulesOf(root: JsonSchema, loosen?: Loosen): JsonSchema {
  const { $schema } = root;
  if (typeof $schema === 'string' && !DIALECTS.test($schema)) {
    throw new Error(`$schema is ${$schema}, and must be JSON Schema 2020-12, 2019-09, draft-07 or draft-06.`);
  }
  const referred = new Map<unknown, [index: number, place: string]>();
  let follow: ((node: JsonSchema) => unknown) | undefined;

  function refer(node: JsonSchema, place: string): string | undefined {
    follow ??= references(root);
    const target = follow(node);
    // Such as one to the meta-schema, for an argument that is a schema itself.
    if (!isSchema(target) && loosen && /^https?:/.test(String(node.$ref))) return undefined;
    if (!isSchema(target)) throw new Error(`${place} is ${JSON.stringify(node.$ref)}, which is not in the schema.`);
    if (!referred.has(target)) referred.set(target, [referred.size, String(node.$ref)]);
    return `#/$defs/${referred.get(target)?.[0]}`;
  }

  function copyRule(node: JsonSchema, keyword: string, place: string): unknown {
    const value = node[keyword];
    const expected = expectation(keyword, value);
    if (expected && loosen) return undefined;
    if (expected) throw new Error(`${place} must be ${expected}.`);
    if (keyword === '$ref') return refer(node, place);
    if (keyword === 'pattern') return readPattern(value);
    if (SCHEMA_LISTS.includes(keyword) || ONE_SCHEMA.test(keyword)) return copy(value, place);
    if (!SCHEMA_MAPS.includes(keyword)) return NUMBERS.test(keyword) || OTHER_RULES.test(keyword) ? value : undefined;
    return Object.fromEntries(
      Object.entries(value as JsonSchema).map(([key, member]) => [
        keyword === 'patternProperties' ? readPattern(key) : key,
        keyword === 'dependencies' && Array.isArray(member) ? member : copy(member, `${place}/${key}`),
      ]),
    );
  }

  function copy(node: unknown, place: string): unknown {
    if (Array.isArray(node)) return node.map((item, index) => copy(item, `${place}/${index}`));
    if (!isObject(node)) {
      if (isSchema(node) || loosen) return node !== false;
      throw new Error(`${place} must be a schema.`);
    }
    const copied = Object.keys(node).map((keyword) => [keyword, copyRule(node, keyword, `${place}/${keyword}`)]);
    const rules = Object.fromEntries(copied.filter(([, rule]) => rule !== undefined));
    return loosen ? loosen(rules, node) : rules;
  }

  const rules = copy(root, '#') as JsonSchema;
  // The loop also reaches the targets that it adds.
  const $defs: JsonSchema = {};
  for (const [target, [index, place]] of referred) $defs[index] = copy(target, place);
  return { ...rules, $schema, $defs };
}

function isSchema(value: unknown): boolean {
  return isObject(value) || typeof value === 'boolean';
}

/** What the keyword's value must be, if it is something else. */
function expectation(keyword: string, value: unknown): string | false {
  if (keyword === 'type') {
    return ![value].flat().every((name) => TYPES.includes(name as string)) && `among ${TYPES.join(', ')}`;
  }
  if (keyword === 'required') return !Array.isArray(value) && "a list of an object's required fields";
  if (keyword === 'enum' || SCHEMA_LISTS.includes(keyword)) return !Array.isArray(value) && 'a list';
  if (NUMBERS.test(keyword)) return typeof value !== 'number' && 'a number';
  if (keyword === 'pattern') return readPattern(value) === undefined && `a regular expression ${SYNTAX}`;
  if (ONE_SCHEMA.test(keyword)) return !isSchema(value) && !(keyword === 'items' && Array.isArray(value)) && 'a schema';
  if (SCHEMA_MAPS.includes(keyword) && !isObject(value)) return 'an object';
  const patterns = keyword === 'patternProperties' ? Object.keys(Object(value)) : [];
  return patterns.some((key) => readPattern(key) === undefined) && `keyed by regular expressions ${SYNTAX}`;
}
