/** One view of the two kinds of schema that an author can give: a Standard Schema, or plain JSON Schema. */
import type { StandardSchemaV1, StandardSchemaWithJSON } from '@modelcontextprotocol/server';
import { CfWorkerJsonSchemaValidator } from '@modelcontextprotocol/server/validators/cf-worker';
import type { FromSchema, JSONSchema } from 'json-schema-to-ts';
import { messageOf } from './errors.ts';
import { describeErrors, describeIssues } from './problems.ts';

export type JsonSchema = Record<string, unknown>;
export type Schema = StandardSchemaWithJSON | Readonly<JsonSchema>;

type FromJsonSchema<S> = S extends JSONSchema
  ? FromSchema<S, { keepDefaultedPropertiesOptional: true }>
  : Record<string, unknown>;
/** What a schema gives, after its defaults and transforms. */
export type Parsed<S> = S extends StandardSchemaV1 ? StandardSchemaV1.InferOutput<S> : FromJsonSchema<S>;
/** What a schema takes. */
export type Unparsed<S> = S extends StandardSchemaV1 ? StandardSchemaV1.InferInput<S> : FromJsonSchema<S>;

export type Checked<T = unknown> = { value: T; problem?: undefined } | { problem: string };

export interface CompiledSchema {
  /** As it is listed. */
  json: JsonSchema;
  /** As it is checked, if that differs. */
  rules?: JsonSchema;
  /** Whether a key that the schema does not list is dropped only where `additionalProperties` is `false`. */
  keepsUnlisted?: boolean;
  parse(value: unknown): Promise<Checked>;
}

/** Gives the rules to check in place of those of one subschema. */
type Loosen = (rules: JsonSchema, written: JsonSchema) => JsonSchema;

const DIALECTS = /^https?:\/\/json-schema\.org\/draft(\/2020-12|\/2019-09|-0[67])\/schema#?$/;
const TYPES = ['object', 'array', 'string', 'number', 'integer', 'boolean', 'null'];
const SCHEMA_LISTS = ['allOf', 'anyOf', 'oneOf', 'prefixItems'];
const SCHEMA_MAPS = ['properties', 'patternProperties', 'dependentSchemas', 'dependencies'];
const ONE_SCHEMA = /^(not|if|then|else|items|contains|propertyNames|(additional|unevaluated)(Items|Properties))$/;
const NUMBERS = /^((min|max)(imum|Length|Items|Properties|Contains)|exclusiveM(in|ax)imum|multipleOf)$/;
const OTHER_RULES = /^(type|const|enum|required|format|uniqueItems|dependentRequired|\$(dynamic|recursive)\w+)$/;

export function isObject(value: unknown): value is Record<string, unknown> {
  return typeof value === 'object' && value !== null && !Array.isArray(value);
}

/** `side` says whether the JSON Schema describes values before the schema has parsed them, or after. */
export function compileSchema(schema: unknown, side: 'input' | 'output', label: string): CompiledSchema {
  if (Object(schema)['~standard']) return compileStandard(schema as StandardSchemaWithJSON, side, label);
  if (!isObject(schema)) throw new TypeError(`${label} must be a zod schema or a JSON Schema.`);
  if (Object.values(schema).some((member) => Object(member)['~standard'])) {
    throw new TypeError(`${label} is a plain object of schemas. Wrap it: z.object({ … }).`);
  }
  return compileJsonSchema(schema, label);
}

/** With `loosen`, a rule that cannot be checked is skipped. Without it, the schema is refused. */
export function compileJsonSchema(schema: JsonSchema, label: string, loosen?: Loosen): CompiledSchema {
  let rules: JsonSchema;
  let validate: ReturnType<CfWorkerJsonSchemaValidator['getValidator']>;
  try {
    rules = rulesOf(JSON.parse(JSON.stringify(schema)), loosen);
    validate = new CfWorkerJsonSchemaValidator().getValidator(rules);
  } catch (error) {
    throw new TypeError(`${label} cannot be used: ${messageOf(error)}`);
  }
  return {
    json: schema,
    rules,
    async parse(value) {
      try {
        const { valid, errorMessage } = validate(bareCopy(value));
        return valid ? { value } : { problem: describeErrors(errorMessage) };
      } catch (error) {
        // The validator passes all of an object's findings as one call's arguments.
        if (error instanceof RangeError) return { problem: 'too many members are wrong, or nest too deep, to name.' };
        throw error;
      }
    },
  };
}

/**
 * The validator finds a fault in a schema only when a value reaches it, and takes an annotation for a subschema.
 * So it gets a copy that has only rules, each known to be sound, with what they refer to gathered in `$defs`.
 */
function rulesOf(root: JsonSchema, loosen?: Loosen): JsonSchema {
  const { $schema } = root;
  if (typeof $schema === 'string' && !DIALECTS.test($schema)) {
    throw new Error(`$schema is ${$schema}, and must be JSON Schema 2020-12, 2019-09, draft-07 or draft-06.`);
  }
  const referred = new Map<unknown, [index: number, place: string]>();
  let follow: ((node: JsonSchema) => unknown) | undefined;

  function refer(node: JsonSchema, place: string): string {
    follow ??= references(root);
    const target = follow(node);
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
  if (keyword === 'pattern') return readPattern(value) === undefined && "a regular expression in JavaScript's syntax";
  if (ONE_SCHEMA.test(keyword)) return !isSchema(value) && !(keyword === 'items' && Array.isArray(value)) && 'a schema';
  if (SCHEMA_MAPS.includes(keyword) && !isObject(value)) return 'an object';
  const patterns = keyword === 'patternProperties' ? Object.keys(Object(value)) : [];
  return (
    patterns.some((key) => readPattern(key) === undefined) && "keyed by regular expressions in JavaScript's syntax"
  );
}

/** Gives what a subschema's `$ref` leads to: by a pointer, an anchor or an id. */
function references(root: JsonSchema): (node: JsonSchema) => unknown {
  const start = 'https://schema.invalid/';
  const named = new Map<string, unknown>([[start, root]]);
  const bases = new Map<unknown, string>();
  const absolute = (uri: unknown, base?: string): string =>
    typeof uri === 'string' && URL.canParse(uri, base) ? new URL(uri, base).href.replace(/#$/, '') : '';

  function visit(node: unknown, outer: string): void {
    if (typeof node !== 'object' || node === null) return;
    const { $id, id, $anchor } = node as JsonSchema;
    const name = absolute($id ?? id, outer);
    const base = name && !name.includes('#') && ($id || node === root) ? name : outer;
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

/**
 * Gives a pattern that compiles with the `u` flag, as the validator needs, or `undefined`. The flag refuses the `\-`,
 * `[\w-.]` and bare `}` that other engines take.
 */
export function readPattern(pattern: unknown): string | undefined {
  if (typeof pattern !== 'string') return undefined;
  if (compiles(pattern)) return pattern;
  // `[[:alpha:]]` and `[^]]` would compile once mended, and mean something else.
  if (/\[:\w+:\]|(?<!\\)\[\^?\]/.test(pattern)) return undefined;
  const mended = pattern
    .replace(/\\[pu]\{[^}]*\}|\\.|\[(?:\\.|[^\]\\])*\]|\{(?:\d+,?\d*|,\d+)\}|([{}\]])/gis, (written, bare?: string) =>
      bare ? `\\${bare}` : written,
    )
    .replace(/(\\[dsw])-|\\(.)/gis, (written, set?: string, escaped = '') => {
      if (set) return `${set}\\x2d`;
      return /[ -/:-@[-`{-~]/.test(escaped) ? `\\x${escaped.charCodeAt(0).toString(16)}` : written;
    });
  return compiles(mended) ? mended : undefined;
}

function compiles(pattern: string): boolean {
  try {
    return Boolean(new RegExp(pattern, 'u'));
  } catch {
    return false;
  }
}

function compileStandard(schema: StandardSchemaWithJSON, side: 'input' | 'output', label: string): CompiledSchema {
  const standard = schema['~standard'];
  if (!standard.jsonSchema) {
    throw new TypeError(
      `${label} cannot give a JSON Schema. Use zod 4.2 or later (not zod/mini), or plain JSON Schema.`,
    );
  }
  let json: JsonSchema;
  try {
    json = standard.jsonSchema[side]({ target: 'draft-2020-12' });
  } catch (error) {
    throw new TypeError(`${label} cannot be written as JSON Schema: ${messageOf(error)}`);
  }
  return {
    json,
    async parse(value) {
      const result = await standard.validate(value);
      if (!result.issues) return { value: result.value };
      return { problem: describeIssues(result.issues) };
    },
  };
}

/** The validator takes an inherited `constructor` for a field, and throws on half a surrogate pair in a key. */
function bareCopy(value: unknown): unknown {
  if (Array.isArray(value)) return value.map(bareCopy);
  if (!isObject(value)) return value;
  const copy: Record<string, unknown> = Object.create(null);
  for (const [key, member] of Object.entries(value)) copy[key.toWellFormed()] = bareCopy(member);
  return copy;
}
