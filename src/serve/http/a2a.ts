// The A2A face. A message is a request in the bead's dock and a task is one that is pending, so nothing is kept here.
import { randomUUID } from 'node:crypto';
import { text } from 'node:stream/consumers';
import { AgentCard, Message, Task, TaskState } from '@a2a-js/sdk';
import { ContentTypeNotSupportedError } from '@a2a-js/sdk/errors';
import {
  AgentEvent,
  type AgentExecutor,
  DefaultRequestHandler,
  type ExecutionEventBus,
  InMemoryTaskStore,
  JsonRpcTransportHandler,
  type RequestContext,
  ServerCallContext,
} from '@a2a-js/sdk/server';
import { viewOf } from '../../bead/response.js';
import { isJsonObject, type JsonObject, parseJsonObject } from '../../bead/text.js';
import { ignoring } from '../../store/errors.js';
import { join } from '../../store/paths.js';
import { hashOf } from '../../tokens/hash.js';
import { preferredWaitMs } from './bodies.js';
import { cardOf } from './cards.js';
import { sendJson } from './replies.js';
import { A2A_PATH, originOf, urlPathOf } from './urls.js';
import type { Visit } from './visit.js';

const PROTOCOL_VERSION = '1.0';
const QUESTIONS = {
  id: 'ask',
  name: 'Ask',
  description: 'Answers a question from its notes.',
  tags: ['notes'],
};

async function agentCardOf(visit: Visit, bead: string): Promise<AgentCard> {
  const { name = 'bead', description = 'A bead.', version = '1', skills } = (await cardOf(visit, bead)) ?? {};
  const declared = Array.isArray(skills) ? skills.filter((skill) => isJsonObject(skill) && skill.id) : [];
  const url = originOf(visit.request) + urlPathOf(join(A2A_PATH, bead));
  return AgentCard.fromJSON({
    name,
    description,
    version,
    supportedInterfaces: [{ url, protocolBinding: 'JSONRPC', protocolVersion: PROTOCOL_VERSION }],
    capabilities: { streaming: false, pushNotifications: false },
    securitySchemes: { token: { httpAuthSecurityScheme: { scheme: 'Bearer', bearerFormat: 'JWT' } } },
    securityRequirements: [{ schemes: { token: { list: [] } } }],
    defaultInputModes: ['text/plain', 'application/json'],
    defaultOutputModes: ['text/plain'],
    skills: declared.length > 0 ? declared : [QUESTIONS],
  });
}

export async function sendAgentCard(visit: Visit, bead: string): Promise<void> {
  sendJson(visit.response, AgentCard.toJSON(await agentCardOf(visit, bead)));
}

export async function answerA2a(visit: Visit, bead: string): Promise<void> {
  await visit.desk.call('requireWrite', join(bead, 'request/a2a'));
  const agent = new BeadAgent(visit, bead);
  const handler = new DefaultRequestHandler(await agentCardOf(visit, bead), agent, agent);
  const context = new ServerCallContext({ requestedVersion: PROTOCOL_VERSION });
  const reply = await new JsonRpcTransportHandler(handler).handle(await text(visit.request), context);
  if (!(Symbol.asyncIterator in reply)) return sendJson(visit.response, reply);
  // The card declares no streaming, so the stream's first step is the refusal.
  const error = await reply
    .next()
    .catch((refusal: unknown) => JsonRpcTransportHandler.mapToJSONRPCError(refusal));
  sendJson(visit.response, { jsonrpc: '2.0', id: null, error });
}

/** Lives for one call. A task from an earlier call is found in the docks. */
class BeadAgent extends InMemoryTaskStore implements AgentExecutor {
  constructor(
    private readonly visit: Visit,
    private readonly bead: string,
  ) {
    super();
  }

  async execute(
    { request, userMessage, taskId, contextId }: RequestContext,
    bus: ExecutionEventBus,
  ): Promise<void> {
    const waitMs = request.configuration?.returnImmediately ? 0 : preferredWaitMs(this.visit.request);
    const question = { bead: this.bead, key: taskId };
    const outcome = await this.visit.desk.call('ask', question, bodyOf(userMessage, contextId), waitMs);
    const answer = 'json' in outcome ? parseJsonObject(outcome.json, 'The answer') : undefined;
    if (answer && answer.status !== 'error')
      bus.publish(AgentEvent.message(Message.fromJSON(messageOf(answer, contextId))));
    else bus.publish(AgentEvent.task(taskOf(taskId, contextId, answer)));
    bus.finished();
  }

  async cancelTask(taskId: string): Promise<void> {
    await this.visit.desk.call('withdraw', { bead: this.bead, key: taskId });
  }

  /** The SDK cancels a task from an earlier call by saving it as cancelled. */
  override async save(task: Task, context: ServerCallContext): Promise<void> {
    if (task.status?.state === TaskState.TASK_STATE_CANCELED) await this.cancelTask(task.id);
    return super.save(task, context);
  }

  override async load(taskId: string, context: ServerCallContext): Promise<Task | undefined> {
    const fromDocks = async (): Promise<Task> => {
      const json = await this.visit.desk.call('answerTo', { bead: this.bead, key: taskId }, 0);
      return taskOf(taskId, taskId, json === undefined ? undefined : parseJsonObject(json, 'The answer'));
    };
    return (await super.load(taskId, context)) ?? fromDocks().catch(ignoring('ENOENT'));
  }
}

/** A data part is the request itself, as JSON. Text is a question, and one context is one chat. */
function bodyOf({ parts }: Message, contextId: string): string {
  const contents = parts.map(({ content }) => content);
  const data = contents.find((content) => content?.$case === 'data');
  if (data) return JSON.stringify(data.value);
  if (contents.some((content) => content?.$case !== 'text'))
    throw new ContentTypeNotSupportedError('A bead takes text or data. Put files in its uploads/.');
  const question = contents.map((content) => content?.value as string).join('\n');
  if (question.trim().toLowerCase() === 'ping') return question;
  return JSON.stringify({ op: 'ask', text: question, chat: `a2a-${hashOf(contextId).slice(0, 16)}` });
}

function messageOf(answer: JsonObject, contextId: string): JsonObject {
  const { status, sources, model, text: said } = answer;
  const parts = [{ text: typeof said === 'string' ? said : viewOf(answer) }];
  return {
    messageId: randomUUID(),
    contextId,
    role: 'ROLE_AGENT',
    parts,
    metadata: { status, sources, model },
  };
}

function taskOf(id: string, contextId: string, answer: JsonObject | undefined): Task {
  if (!answer) return Task.fromJSON({ id, contextId, status: { state: 'TASK_STATE_WORKING' } });
  const message = messageOf(answer, contextId);
  if (answer.status === 'error')
    return Task.fromJSON({ id, contextId, status: { state: 'TASK_STATE_FAILED', message } });
  const artifacts = [{ artifactId: 'answer', parts: message.parts }];
  return Task.fromJSON({ id, contextId, status: { state: 'TASK_STATE_COMPLETED', message }, artifacts });
}
