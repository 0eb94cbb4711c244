import { nextMove } from '../../../examples/strands-agent/script.ts';

export interface Turn {
  said: string;
  calls: string[];
}

export type Headers = Record<string, string>;

/** The text in whatever a framework hands its model as a tool's reply. */
export function shownText(shown: unknown): string {
  if (typeof shown === 'string') return shown;
  if (Array.isArray(shown)) return shown.map(shownText).join('\n');
  const { text, value, content }: Record<string, unknown> = typeof shown === 'object' ? { ...shown } : {};
  const inner = text ?? value ?? content;
  return inner === undefined ? JSON.stringify(shown) : shownText(inner);
}

/** The agent loop, for a client that has none of its own. */
export async function follow(
  prompt: string,
  tools: { name: string }[],
  callTool: (name: string, input: Record<string, unknown>) => Promise<unknown>,
): Promise<Turn> {
  const names = tools.map(({ name }) => name);
  const calls: string[] = [];
  const replies: string[] = [];
  while (calls.length < 10) {
    const move = nextMove(prompt, names, replies);
    if ('say' in move) return { said: move.say, calls };
    calls.push(move.call);
    replies.push(shownText(await callTool(move.call, move.input)));
  }
  throw new Error('The model was still calling tools after 10 turns.');
}
