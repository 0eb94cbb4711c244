/** Reads an upstream's schema so that nothing that the upstream allows is refused or dropped. It has the last word. */

import type { JsonSchema } from '../tools/json.ts';
import { type CompiledSchema, compileJsonSchema } from '../tools/schema.ts';

/** Marks a schema that may take more here than it does upstream. */
const LOOSENED = /"(format|nullable|pattern|patternProperties|\$ref)":/;

export function compileUpstreamSchema(schema: JsonSchema, label: string): CompiledSchema {
  if (schema.type !== 'object') throw new TypeError(`${label} must describe an object.`);
  return { ...compileJsonSchema(schema, label, loosen), keepsUnlisted: true };
}

function loosen({ format: _annotation, ...rules }: JsonSchema, written: JsonSchema): JsonSchema {
  // Without its patterns, there is no telling which keys are additional.
  if (written.patternProperties && !rules.patternProperties) rules.additionalProperties = true;
  // Under these three, a looser schema would refuse more.
  const isLoosened = (keyword: string): boolean => keyword in rules && LOOSENED.test(JSON.stringify(written[keyword]));
  if (isLoosened('not')) rules.not = undefined;
  if (isLoosened('if')) rules.if = rules.unevaluatedProperties = undefined;
  if (isLoosened('oneOf')) {
    rules.allOf = [rules.allOf ?? [], { anyOf: rules.oneOf }].flat();
    rules.oneOf = undefined;
  }
  return written.nullable === true ? { anyOf: [rules, { type: 'null' }] } : rules;
}
