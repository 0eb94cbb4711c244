/** Signs what a client carries from one round of a call to the next, with a key that nobody has to manage. */
import { createRequestStateCodec, ProtocolError, ProtocolErrorCode } from '@modelcontextprotocol/server';
import { canonicalJson } from '../jobs/canonical-json.ts';
import { randomToken, sha256 } from '../jobs/ids.ts';
import type { Ports } from '../jobs/ports.ts';
import { DAY, HOUR, SECOND } from '../jobs/time.ts';

const LIFETIME = HOUR;

/** `call` is whatever the state must not be moved away from: the caller, the tool and the arguments. */
export async function sealState(ports: Ports, call: unknown, state: unknown): Promise<string> {
  const day = Math.floor(ports.clock.now() / DAY);
  const secret = (await readSecret(ports, day)) ?? (await createSecret(ports, day));
  return `${day}.${await codec(secret, call).mint(state)}`;
}

export async function openState(ports: Ports, call: unknown, sealed: string): Promise<unknown> {
  const [, day, signed = ''] = /^(\d{1,6})\.(.*)$/s.exec(sealed) ?? [];
  const secret = day && (await readSecret(ports, Number(day)));
  const refuse = (): never => {
    const message =
      'The requestState was altered, is over an hour old or belongs to another call. Call the tool again without it.';
    throw new ProtocolError(ProtocolErrorCode.InvalidParams, message, { reason: 'invalid_request_state' });
  };
  // The codec reads its second argument only to bind a state, which the key does here.
  return secret
    ? codec(secret, call)
        .verify(signed, undefined as never)
        .catch(refuse)
    : refuse();
}

function codec(secret: string, call: unknown): ReturnType<typeof createRequestStateCodec> {
  return createRequestStateCodec({ key: sha256(canonicalJson([secret, call])), ttlSeconds: LIFETIME / SECOND });
}

/** Each day has a random secret, kept as a pointer: the table's one kind of item that needs no job. */
function secretKey(day: number): string {
  return `state-secret/${day}`;
}

async function readSecret({ store }: Ports, day: number): Promise<string | undefined> {
  return (await store.getPointer(secretKey(day)))?.jobId;
}

async function createSecret(ports: Ports, day: number): Promise<string> {
  const secret = randomToken(ports.random, 52);
  const pointer = { jobId: secret, createdAt: ports.clock.now(), expiresAt: (day + 1) * DAY + LIFETIME };
  const standing = (await ports.store.putPointer(secretKey(day), pointer)) ? secret : await readSecret(ports, day);
  if (!standing) throw new Error("The day's secret was neither written nor found.");
  return standing;
}
