import { BaseChatModel, type BindToolsInput } from '@langchain/core/language_models/chat_models';
import { AIMessage, type BaseMessage } from '@langchain/core/messages';
import type { ChatResult } from '@langchain/core/outputs';
import { MCPAdapter } from '@langchain/mcp-adapters';
import { createAgent } from 'langchain';
import { nextMove } from '../../../examples/strands-agent/script.ts';
import { type Headers, shownText, type Turn } from './follow.ts';

class ScriptedModel extends BaseChatModel {
  readonly calls: string[] = [];
  names: string[] = [];

  _llmType(): string {
    return 'scripted';
  }

  override bindTools(tools: BindToolsInput[]): this {
    this.names = tools.flatMap((tool) => ('name' in tool ? tool.name : []));
    return this;
  }

  async _generate(messages: BaseMessage[]): Promise<ChatResult> {
    const shown = (type: string): string[] =>
      messages.filter((one) => one.type === type).map((one) => shownText(one.content));
    const move = nextMove(shown('human').join('\n'), this.names, shown('tool'));
    if ('say' in move) return { generations: [{ text: move.say, message: new AIMessage(move.say) }] };
    const call = { id: `call_${this.calls.push(move.call)}`, name: move.call, args: move.input };
    return { generations: [{ text: '', message: new AIMessage({ content: '', tool_calls: [call] }) }] };
  }
}

export async function ask(url: string, headers: Headers, prompt: string): Promise<Turn> {
  const model = new ScriptedModel({});
  const adapter = new MCPAdapter({ servers: { studio: { url, headers } } });
  const agent = createAgent({ model, tools: await adapter.listTools() });
  const { messages } = await agent
    .invoke({ messages: [{ role: 'user', content: prompt }] })
    .finally(() => adapter.close());
  return { said: shownText(messages.at(-1)?.content), calls: model.calls };
}
