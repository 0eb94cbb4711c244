/**
 * Each attempt uploads a file outside a step again. This reserves the file's earlier position in the replay order (see
 * line.ts), so that the new upload cannot lose a race that the first one won.
 */
import { headOf } from '../../../jobs/storage/journal.ts';
import { SECOND } from '../../../shared/units.ts';
import type { Place } from './line.ts';
import type { Replay } from './replay.ts';

/** The position is given up if the stream is silent for this long, because it may be waiting for a value that is held back. */
const STALL = 10 * SECOND;

export class EarlierPlace {
  readonly #replay: Replay;
  #place: Place | undefined;

  constructor(replay: Replay, name: string) {
    this.#replay = replay;
    let order = 0;
    for (const [key, json] of replay.request.journal) {
      if (/^file:[\d.]+\/(.*)/s.exec(key)?.[1] === name) order = Math.max(order, headOf(json).order);
    }
    if (order > 0) this.#place = replay.line.placeAt(order);
  }

  /** Absent if no earlier attempt stored the file, or the place was given up. */
  get place(): Place | undefined {
    return this.#place;
  }

  giveUp(): void {
    if (this.#place) void this.#replay.line.reach(this.#place);
    this.#place = undefined;
  }

  /** Passes a stream on, and gives the place up if the stream stalls. */
  watch<T>(stream: AsyncIterable<T>): AsyncIterable<T> {
    return this.#place ? this.#timed(stream) : stream;
  }

  async *#timed<T>(stream: AsyncIterable<T>): AsyncGenerator<T> {
    const startTimer = (): (() => void) => this.#replay.clock.after(STALL, () => this.giveUp());
    let cancel = startTimer();
    try {
      for await (const piece of stream) {
        cancel();
        yield piece;
        cancel = startTimer();
      }
    } finally {
      cancel();
    }
  }
}
