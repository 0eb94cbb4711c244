/** What a tool may return, and the one form in which the rest of the server handles it. */
import type { CallToolResult, ContentBlock } from '@modelcontextprotocol/server';
import { type Failure, messageOf, permanentFailure } from './errors.ts';
import { isObject } from './json.ts';
import type { CompiledSchema } from './schema.ts';

const BRAND: unique symbol = Symbol.for('mcp-longrun.result');
const MAX_RESULT_MIB = 32;
/** Checked by hand, as the SDK's schemas would add the SDK and its cold start to every runner. */
const BLOCK_STRINGS: Record<string, string[]> = {
  text: ['text'],
  image: ['data', 'mimeType'],
  audio: ['data', 'mimeType'],
  resource_link: ['uri', 'name'],
  resource: [],
};
const isString = (value: unknown): boolean => typeof value === 'string';
/** A client checks these too, and refuses the whole reply for one that is wrong. */
const OPTIONAL_FIELDS: Record<string, [expected: string, fits: (value: unknown) => boolean]> = {
  title: ['a string', isString],
  description: ['a string', isString],
  mimeType: ['a string', isString],
  size: ['a number', Number.isFinite],
  isError: ['true or false', (value) => typeof value === 'boolean'],
  _meta: ['an object', isObject],
  annotations: ['an object', isObject],
  priority: ['a number from 0 to 1', (value) => typeof value === 'number' && value >= 0 && value <= 1],
  audience: [
    "a list of 'user' and 'assistant'",
    (value) => Array.isArray(value) && value.every((role) => role === 'user' || role === 'assistant'),
  ],
  lastModified: [
    'a time such as 2026-01-31T12:00:00Z',
    (value) => typeof value === 'string' && /^\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(\.\d+)?(Z|[+-]\d\d:\d\d)$/.test(value),
  ],
};

export interface ToolResultFields<Structured = unknown> {
  content: ContentBlock[];
  structuredContent?: Structured;
  isError?: boolean;
  _meta?: Record<string, unknown>;
}

export interface ToolResult<Structured = unknown> {
  readonly [BRAND]: ToolResultFields<Structured>;
}

/** A full MCP result, for images, audio, resources or `isError`. */
export function toolResult<Structured = never>(fields: ToolResultFields<Structured>): ToolResult<Structured> {
  return { [BRAND]: fields };
}

/** A returned value as text, which is how it is stored and paged. */
export interface Returned {
  kind: 'text' | 'json';
  body: string;
  /** For a `toolResult`: the JSON of the whole, and of its blocks other than text. */
  reply?: string;
  blocks?: string;
  /** For a `toolResult` with `isError`: its text. */
  errorText?: string;
}

/** A value that cannot be stored will be the same next time, so its failure is permanent. */
export async function encodeReturned(value: unknown, output?: CompiledSchema): Promise<Returned | Failure> {
  try {
    const fields: ToolResultFields | undefined = Object(value)[BRAND];
    const returned = fields ? await encodeReply(fields, output) : encodeValue(await conform(value, output));
    // Beside structured content, the text is in neither the body nor the blocks, yet is stored.
    const spareText = fields && returned.kind === 'json' ? textOf(fields) : '';
    const bytes = Buffer.byteLength(returned.body) + Buffer.byteLength((returned.blocks ?? '') + spareText);
    if (bytes <= MAX_RESULT_MIB * 2 ** 20) return returned;
    const message = `The result is ${bytes} bytes, over the limit of ${MAX_RESULT_MIB} MiB. Store it with job.file().`;
    return permanentFailure('limit_exceeded', message);
  } catch (error) {
    return permanentFailure('tool_error', `The tool's result cannot be used: ${messageOf(error)}`);
  }
}

async function conform(value: unknown, output?: CompiledSchema): Promise<unknown> {
  if (!output) return value;
  const checked = await output.parse(value === undefined ? null : JSON.parse(toJson(value)));
  if (checked.problem !== undefined) throw new Error(`it does not match the output schema. ${checked.problem}`);
  return checked.value;
}

function encodeValue(value: unknown): Returned {
  return typeof value === 'string' ? { kind: 'text', body: value } : { kind: 'json', body: toJson(value ?? null) };
}

async function encodeReply(fields: ToolResultFields, output?: CompiledSchema): Promise<Returned> {
  const { content, isError } = fields;
  if (!Array.isArray(content)) throw new Error('toolResult needs `content`, an array of blocks.');
  content.forEach(checkBlock);
  checkOptionalFields(fields, 'toolResult');
  const structuredContent = isError ? fields.structuredContent : await conform(fields.structuredContent, output);
  if (structuredContent !== undefined && !isObject(structuredContent)) {
    throw new Error('`structuredContent` must be an object.');
  }
  const text = textOf({ content });
  const blocks = content.filter((block) => block.type !== 'text');
  return {
    ...encodeValue(structuredContent ?? text),
    reply: toJson({ ...fields, structuredContent }),
    blocks: blocks.length > 0 ? toJson(blocks) : undefined,
    errorText: isError ? text || 'The tool reported an error.' : undefined,
  };
}

export function textOf({ content }: Pick<CallToolResult, 'content'>): string {
  return content.flatMap((block) => (block.type === 'text' ? block.text : [])).join('\n');
}

function checkOptionalFields(holder: unknown, label: string): void {
  for (const [field, [expected, fits]] of Object.entries(OPTIONAL_FIELDS)) {
    const value = Object(holder)[field];
    if (value !== undefined && !fits(value)) throw new Error(`${label}.${field} must be ${expected}.`);
  }
}

/** A malformed block, once stored, would make every read of the job fail. */
function checkBlock(block: unknown, index: number): void {
  const { type, resource, data, annotations } = Object(block);
  const needed = Object.hasOwn(BLOCK_STRINGS, type) ? BLOCK_STRINGS[type] : undefined;
  if (!needed) throw new Error(`content[${index}] needs a type, one of ${Object.keys(BLOCK_STRINGS).join(', ')}.`);
  const missing = needed.find((field) => typeof Object(block)[field] !== 'string');
  if (missing) throw new Error(`content[${index}].${missing} must be a string.`);
  if (
    type === 'resource' &&
    (typeof resource?.uri !== 'string' || typeof (resource.text ?? resource.blob) !== 'string')
  ) {
    throw new Error(`content[${index}].resource needs a uri, and text or blob.`);
  }
  checkOptionalFields(block, `content[${index}]`);
  checkOptionalFields(resource, `content[${index}].resource`);
  checkOptionalFields(annotations, `content[${index}].annotations`);
  try {
    atob(needed.includes('data') ? data : (resource?.blob ?? ''));
  } catch {
    throw new Error(`content[${index}] must hold its bytes as base64.`);
  }
}

export function toJson(value: unknown): string {
  let json: string | undefined;
  try {
    json = JSON.stringify(value);
  } catch (error) {
    throw new Error(`it is not JSON (${messageOf(error).split('\n')[0]}).`);
  }
  if (json === undefined) throw new Error(`it is not JSON (it is a ${typeof value}).`);
  return json;
}

/** The result as an ordinary MCP server would have sent it. */
export function ownReply({ kind, body, reply }: Pick<Returned, 'kind' | 'body' | 'reply'>): CallToolResult {
  if (reply !== undefined) return JSON.parse(reply);
  const structured = kind === 'json' && body.startsWith('{');
  return { content: [{ type: 'text', text: body }], ...(structured && { structuredContent: JSON.parse(body) }) };
}
